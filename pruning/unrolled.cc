#include "pruning/unrolled.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "graph/bodies.h"
#include "graph/builder.h"
#include "runtime/base/limits.h"

namespace pare {
namespace {

// Training keeps each result of each step, and its gradient, on each thread.
constexpr size_t kMostBytes = size_t{512} << 20;
constexpr int64_t kMostSteps = 200'000;

bool runs_bodies(const Node& node) { return !bodies_of(node).empty(); }

// Adds subgraphs to one builder, whose folding works out the counters and conditions.
class Inliner {
 public:
  Inliner(const Model& source, Builder& builder, std::vector<std::vector<TensorId>>& places)
      : source_(source), builder_(builder), places_(places) {}

  Wires add_graph(int32_t index, const Wires& arguments, int depth) {
    require(index >= 0 && index < std::ssize(source_.subgraphs) && depth <= limits::kNesting &&
                source_.subgraphs[index].inputs.size() == arguments.size(),
            "its subgraphs do not fit it");
    const Subgraph& graph = source_.subgraphs[index];
    Wires wires(graph.tensors.size());
    for (size_t i = 0; i < arguments.size(); ++i) wires[graph.inputs[i]] = arguments[i];
    const auto wires_of = [&](const std::vector<TensorId>& ids) {
      Wires found;
      for (const TensorId id : ids)
        found.push_back(id == kAbsent ? Wire() : wires[id] ? wires[id] : stored(index, id));
      return found;
    };
    for (const Node& node : graph.nodes) {
      builder_.set_name_hint(graph.name_of(node));
      const Wires results =
          with_context([&] { return graph.describe(node); },
                       [&] { return add_node(graph, node, wires_of(node.inputs), depth); });
      require(results.size() == node.outputs.size(), "its subgraphs do not fit it");
      for (size_t i = 0; i < results.size(); ++i) wires[node.outputs[i]] = results[i];
    }
    return wires_of(graph.outputs);
  }

 private:
  Wire stored(int32_t graph, TensorId id) {
    const Tensor& tensor = source_.subgraphs[graph].tensors[id];
    TensorId& place = places_[graph][id];
    if (place == kAbsent && shared_.contains(tensor.shared_number))
      place = shared_[tensor.shared_number];
    if (place == kAbsent) place = builder_.add_tensor(tensor).id();
    if (tensor.shared_number != 0) shared_[tensor.shared_number] = place;
    return {builder_, place};
  }

  static bool is_true(const Wires& condition) {
    const std::optional<double> known =
        condition.empty() ? std::nullopt : condition[0].uniform_value();
    require(known.has_value(), "its condition depends on the data");
    return *known != 0;
  }

  void spend(int64_t steps, size_t bytes) {
    steps_ += steps;
    bytes_ += bytes;
    require(steps_ <= kMostSteps && bytes_ <= kMostBytes, "it is too long to unroll");
  }

  Wires add_node(const Subgraph& graph, const Node& node, Wires operands, int depth) {
    if (node.op == Op::IF) {
      const auto& options = node.options.as<fb::IfOptions>();
      const int32_t branch = is_true(operands) ? options.then_graph() : options.else_graph();
      return add_graph(branch, Wires(operands.begin() + 1, operands.end()), depth + 1);
    }
    if (node.op == Op::WHILE) {
      const auto& options = node.options.as<fb::WhileOptions>();
      for (; is_true(add_graph(options.condition(), operands, depth + 1)); spend(1, 0))
        operands = add_graph(options.body(), operands, depth + 1);
      return operands;
    }
    require(!node.has_side_effects(), "it has side effects");
    std::vector<DataType> types;
    for (const TensorId id : node.outputs) types.push_back(graph.tensors[id].type);
    const Wires results = builder_.add_node(node, operands, types);
    for (const Wire result : results) spend(1, byte_count(result.type(), result.tensor().shape));
    return results;
  }

  const Model& source_;
  Builder& builder_;
  std::vector<std::vector<TensorId>>& places_;
  std::map<int32_t, TensorId> shared_;
  int64_t steps_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

Unrolled::Unrolled(const Model& source, const std::vector<Shape>& input_shapes) : model(source) {
  for (const Subgraph& graph : source.subgraphs)
    places_.emplace_back(graph.tensors.size(), kAbsent);
  if (std::ranges::none_of(source.main().nodes, runs_bodies)) {
    std::iota(places_[0].begin(), places_[0].end(), 0);
    return;
  }
  Builder builder;
  Wires inputs;
  for (const TensorId id : source.main().inputs) {
    const Tensor& input = source.main().tensors[id];
    inputs.push_back(builder.add_input(input.name, input.type, input_shapes[inputs.size()]));
  }
  try {
    builder.set_outputs(Inliner(source, builder, places_).add_graph(0, inputs, 0));
  } catch (const Error& error) {
    fail("it cannot be fine-tuned: {}. Leave out --steps", error.what());
  }
  model = {.subgraphs = {std::move(builder).finish()}};
}

std::vector<PrunableLayer> Unrolled::find(std::vector<PrunableLayer> layers) const {
  for (PrunableLayer& layer : layers) {
    layer.weights = places_[layer.graph][layer.weights];
    layer.graph = 0;
    require(layer.weights != kAbsent,
            "'{}' never runs, so it cannot be fine-tuned. Leave it out with --skip", layer.name);
  }
  return layers;
}

void Unrolled::store_in(Model& source) const {
  for (size_t graph = 0; graph < places_.size(); ++graph) {
    for (size_t id = 0; id < places_[graph].size(); ++id) {
      const TensorId place = places_[graph][id];
      if (place != kAbsent)
        source.subgraphs[graph].tensors[id].data = model.main().tensors[place].data;
    }
  }
}

}  // namespace pare
