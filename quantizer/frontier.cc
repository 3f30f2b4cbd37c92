#include "quantizer/frontier.h"

#include <set>

#include "runtime/api/backends.h"
#include "training/data/interpreter_pool.h"
#include "training/data/parallel.h"

namespace pare {
namespace {

bool is_activation(const Subgraph& graph, TensorId id) {
  return id != kAbsent && !graph.tensors[id].is_constant() && !graph.tensors[id].is_variable;
}

bool is_about_variables(const Node& node) {
  return node.op == Op::VAR_HANDLE || node.op == Op::READ_VARIABLE ||
         node.op == Op::ASSIGN_VARIABLE;
}

// Those nodes as a model. What they read from variables is among its inputs. Its outputs are the
// `wanted` tensors that they make.
Model segment_of(const Model& model, NodeId begin, NodeId end,
                 const std::vector<TensorId>& wanted) {
  Model segment{.subgraphs = model.subgraphs};
  Subgraph& graph = segment.main();
  graph.nodes = {graph.nodes.begin() + begin, graph.nodes.begin() + end};
  std::erase_if(graph.nodes, [](const Node& node) {
    return is_about_variables(node) || node.op == Op::CALL_ONCE;
  });
  // Tables must be filled, whichever nodes run.
  for (const Node& node : model.main().nodes) {
    if (node.op == Op::CALL_ONCE) graph.nodes.insert(graph.nodes.begin(), node);
  }
  graph.inputs.clear();
  graph.outputs.clear();
  std::set<TensorId> known;
  for (const Node& node : graph.nodes) {
    for (const TensorId id : node.inputs) {
      if (!is_activation(graph, id) || !known.insert(id).second) continue;
      graph.inputs.push_back(id);
      // Inner tensors of other people's files do not always say which of their sizes change.
      graph.tensors[id].dynamic_axes = (1U << graph.tensors[id].shape.size()) - 1;
    }
    for (const TensorId id : node.outputs) {
      known.insert(id);
      if (std::ranges::count(wanted, id) > 0) graph.outputs.push_back(id);
    }
  }
  return segment;
}

}  // namespace

Subgraph sized_for(const Model& model, const Samples& samples) {
  Subgraph graph = model.main();
  Interpreter interpreter = make_interpreter(model, {"reference"}, shapes_of(samples.inputs(0)));
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const Shape& shape = interpreter.graph().value(id).shape;
    if (is_static(shape)) graph.tensors[id].shape = shape;
  }
  return graph;
}

std::vector<TensorId> live_tensors(const Subgraph& graph, NodeId position) {
  std::set<TensorId> live(graph.outputs.begin(), graph.outputs.end());
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > position;) {
    if (is_about_variables(graph.nodes[id])) continue;
    for (const TensorId output : graph.nodes[id].outputs) live.erase(output);
    live.insert(graph.nodes[id].inputs.begin(), graph.nodes[id].inputs.end());
  }
  std::erase_if(live, [&](TensorId id) { return !is_activation(graph, id); });
  return {live.begin(), live.end()};
}

void run_nodes(const Model& model, NodeId begin, NodeId end, const std::vector<TensorId>& wanted,
               size_t count, int threads, const std::function<Activations(size_t)>& take,
               const std::function<void(size_t, Activations)>& give) {
  const Model segment = segment_of(model, begin, end, wanted);
  const Subgraph& graph = segment.main();
  InterpreterPool interpreters(segment, threads);
  parallel_for(count, threads, [&](size_t index, int worker) {
    Activations state = take(index);
    if (!graph.outputs.empty()) {
      std::vector<Array> inputs;
      for (const TensorId id : graph.inputs) inputs.push_back(state.at(id));
      const std::vector<Array> outputs = run_fitted(interpreters.of(worker, inputs), inputs);
      for (size_t i = 0; i < outputs.size(); ++i) state[graph.outputs[i]] = outputs[i];
    }
    std::erase_if(state,
                  [&](const auto& entry) { return std::ranges::count(wanted, entry.first) == 0; });
    give(index, std::move(state));
  });
}

Frontier::Frontier(const Model& model, Samples samples, int threads)
    : model_(model), samples_(std::move(samples)), threads_(threads) {}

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
    const std::vector<Array> inputs = samples_.inputs(i);
    const std::vector<Array> values = run_fitted(stream.of(0, inputs), inputs);
    for (size_t k = 0; k < reads.size(); ++k) all[i][reads[k]] = values[k];
  }
  return all;
}

void Frontier::advance(NodeId position, size_t count) {
  const Subgraph& graph = model_.main();
  const std::vector<TensorId> live = live_tensors(graph, position);
  const size_t old = std::min(states_.size(), count);
  states_.resize(count);
  run_nodes(
      model_, position_, position, live, old, threads_,
      [&](size_t i) { return std::move(states_[i]); },
      [&](size_t i, Activations state) { states_[i] = std::move(state); });
  const std::vector<Activations> reads = variables_read(count > old ? count : 0);
  const auto enter = [&](size_t i) {
    const std::vector<Array> inputs = samples_.inputs(old + i);
    Activations state = reads[old + i];
    for (size_t k = 0; k < inputs.size(); ++k)
      state[graph.inputs[k]] = fit_to_input(inputs[k], graph.tensors[graph.inputs[k]]);
    return state;
  };
  run_nodes(model_, 0, position, live, count - old, threads_, enter,
            [&](size_t i, Activations state) { states_[old + i] = std::move(state); });
  position_ = position;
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
