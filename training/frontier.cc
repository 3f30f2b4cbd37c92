#include "training/frontier.h"

#include <numeric>

#include "runtime/api/backends.h"
#include "training/data/interpreter_pool.h"
#include "training/data/parallel.h"

namespace pare {
namespace {

bool is_about_variables(const Node& node) {
  return node.op == Op::VAR_HANDLE || node.op == Op::READ_VARIABLE ||
         node.op == Op::ASSIGN_VARIABLE;
}

// Copies nodes to another graph, with the tensors that they use.
class NodeCopier {
 public:
  NodeCopier(const Subgraph& from, Subgraph& to) : from_(from), to_(to) {}

  bool has(TensorId id) const { return ids_.contains(id); }
  TensorId copy_of(TensorId id) {
    if (id == kAbsent) return id;
    if (has(id)) return ids_.at(id);
    Tensor tensor = from_.tensors[id];
    if (tensor.extras) {
      auto extras = std::make_shared<TensorExtras>(*tensor.extras);
      extras->details.scales = copy_of(extras->details.scales);
      extras->details.zero_points = copy_of(extras->details.zero_points);
      tensor.extras = extras;
    }
    return ids_[id] = to_.add_tensor(std::move(tensor));
  }
  void add(Node node) {
    for (auto* ids : {&node.inputs, &node.outputs, &node.intermediates}) {
      for (TensorId& id : *ids) id = copy_of(id);
    }
    to_.nodes.push_back(std::move(node));
  }

 private:
  const Subgraph& from_;
  Subgraph& to_;
  std::map<TensorId, TensorId> ids_;
};

}  // namespace

Subgraph sized_for(const Model& model, const std::vector<Array>& inputs) {
  Subgraph graph = model.main();
  Interpreter interpreter = make_interpreter(model, {"reference"}, shapes_of(inputs));
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const Shape& shape = interpreter.graph().value(id).shape;
    if (is_static(shape)) graph.tensors[id].shape = shape;
  }
  return graph;
}

Stretches::Stretches(const Model& model)
    : model_(model),
      constants_(model.main()),
      producers_(model.main().producers()),
      last_readers_(producers_.size(), kAbsent) {
  const Subgraph& graph = model.main();
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (node.op == Op::CALL_ONCE) initializers_.push_back(node);
    for (const TensorId input : node.inputs) {
      if (input != kAbsent && !is_about_variables(node)) last_readers_[input] = id;
    }
  }
  for (const TensorId id : graph.outputs)
    last_readers_[id] = static_cast<NodeId>(graph.nodes.size());
}

bool Stretches::is_activation(TensorId id) const {
  if (id == kAbsent) return false;
  const Tensor& tensor = model_.main().tensors[id];
  return !tensor.is_constant() && !tensor.is_variable && !constants_.contains(id);
}

// What the nodes read from variables is among the part's inputs.
Stretches::Part Stretches::cut(NodeId begin, NodeId end) const {
  const Subgraph& whole = model_.main();
  Part part{{.subgraphs = {Subgraph{.nodes = initializers_}}}};
  part.model.subgraphs.insert(part.model.subgraphs.end(), model_.subgraphs.begin() + 1,
                              model_.subgraphs.end());
  Subgraph& graph = part.model.main();
  NodeCopier copier(whole, graph);
  const std::function<void(TensorId)> add_operand = [&](TensorId id) {
    if (id == kAbsent || copier.has(id)) return;
    if (is_activation(id)) {
      part.inputs.push_back(id);
      graph.inputs.push_back(copier.copy_of(id));
      // Inner tensors of other people's files do not always say which of their sizes change.
      graph.tensors[graph.inputs.back()].dynamic_axes = (1U << whole.tensors[id].shape.size()) - 1;
    } else if (!whole.tensors[id].is_constant() && constants_.contains(id)) {
      add_operand(whole.nodes[producers_[id]].inputs[0]);
      copier.add(whole.nodes[producers_[id]]);
    }
  };
  for (const Node& node : std::span(whole.nodes).subspan(begin, end - begin)) {
    if (is_about_variables(node) || node.op == Op::CALL_ONCE || constants_.unpacks(node)) continue;
    for (const TensorId id : node.inputs) add_operand(id);
    copier.add(node);
    for (const TensorId id : node.outputs) {
      if (last_readers_[id] < end) continue;
      part.outputs.push_back(id);
      graph.outputs.push_back(copier.copy_of(id));
    }
  }
  return part;
}

void Stretches::run(NodeId begin, NodeId end, std::span<Activations> states, int threads) const {
  if (states.empty() || begin == end) return;
  const Part part = cut(begin, end);
  InterpreterPool interpreters(part.model, threads);
  parallel_for(states.size(), threads, [&](size_t index, int worker) {
    Activations& state = states[index];
    if (!part.outputs.empty()) {
      std::vector<Array> inputs;
      for (const TensorId id : part.inputs) inputs.push_back(state.at(id));
      const std::vector<Array> outputs = run_fitted(interpreters.of(worker, inputs), inputs);
      for (size_t i = 0; i < outputs.size(); ++i) state[part.outputs[i]] = outputs[i];
    }
    for (const TensorId id : part.inputs) {
      if (last_readers_[id] < end) state.erase(id);
    }
  });
}

std::vector<int64_t> Stretches::waiting_values(const Subgraph& sized) const {
  std::vector<int64_t> changes(sized.nodes.size() + 2);
  for (TensorId id = 0; id < std::ssize(producers_); ++id) {
    if (!waits(id)) continue;
    changes[producers_[id] + 1] += element_count(sized.tensors[id].shape);
    changes[last_readers_[id] + 1] -= element_count(sized.tensors[id].shape);
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

Frontier::Frontier(const Model& model, Source source, int threads)
    : model_(model), stretches_(model), source_(std::move(source)), threads_(threads) {}

Frontier::Frontier(const Model& model, const Samples& samples, int threads)
    : Frontier(
          model, [samples](size_t sample) { return samples.inputs(sample); }, threads) {}

std::vector<Activations> Frontier::variables_read(size_t count) const {
  std::vector<Activations> all(count);
  Model exposed = model_;
  std::vector<TensorId>& reads = exposed.main().outputs = {};
  for (const Node& node : model_.main().nodes) {
    if (node.op == Op::READ_VARIABLE) reads.push_back(node.outputs.at(0));
  }
  if (reads.empty()) return all;
  InterpreterPool stream(exposed, 1);
  for (size_t i = 0; i < count; ++i) {
    const std::vector<Array> inputs = source_(i);
    const std::vector<Array> values = run_fitted(stream.of(0, inputs), inputs);
    for (size_t k = 0; k < reads.size(); ++k) all[i][reads[k]] = values[k];
  }
  return all;
}

void Frontier::advance(NodeId position, size_t count) {
  const Subgraph& graph = model_.main();
  const size_t old = std::min(states_.size(), count);
  states_.resize(count);
  stretches_.run(position_, position, std::span(states_).first(old), threads_);
  position_ = position;
  if (count == old) return;
  const std::vector<Activations> reads = variables_read(count);
  // A few at a time, as their inputs may be far larger than what they become.
  constexpr size_t kJoiningAtOnce = 128;
  for (size_t first = old; first < count; first += kJoiningAtOnce) {
    const std::span joining =
        std::span(states_).subspan(first, std::min(kJoiningAtOnce, count - first));
    parallel_for(joining.size(), threads_, [&](size_t i, int) {
      const std::vector<Array> inputs = source_(first + i);
      joining[i] = reads[first + i];
      for (size_t k = 0; k < inputs.size(); ++k)
        joining[i][graph.inputs[k]] = fit_to_input(inputs[k], graph.tensors[graph.inputs[k]]);
    });
    stretches_.run(0, position, joining, threads_);
  }
}

Array Frontier::stored(size_t sample, TensorId id) const {
  const Tensor& tensor = model_.main().tensors[id];
  return tensor.is_constant() ? tensor.values() : states_[sample].at(id);
}

Array Frontier::real(size_t sample, TensorId id) const {
  const Array values = stored(sample, id);
  if (values.type == DataType::kFloat32) return values;
  return dequantize(values, model_.main().tensors[id].quantization);
}

}  // namespace pare
