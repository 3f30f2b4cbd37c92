#include "quantizer/layer_errors.h"

#include "training/data/metrics.h"
#include "training/data/progress.h"
#include "training/frontier.h"

namespace pare {
namespace {

bool computes(const Subgraph& graph, const Node& node) {
  if (node.outputs.size() != 1 || float_tensors(graph, node.outputs).empty()) return false;
  return node.op == Op::CONCATENATION || !find_rule(node.op)->shares_grid();
}

// Logits are clipped from below on purpose, where the softmax gives next to nothing.
std::vector<Grid> grids_of_logits(const Subgraph& graph, const Plan& plan) {
  std::vector<Grid> grids;
  for (const Node& node : graph.nodes) {
    if (node.op != Op::SOFTMAX) continue;
    if (const std::optional<Grid>& grid = plan.grids[node.inputs[0]]) grids.push_back(*grid);
  }
  return grids;
}

class ErrorMeter {
 public:
  ErrorMeter(const Model& source, const Emitted& emitted, const Samples& samples, int threads)
      : source_(source),
        emitted_(emitted),
        exact_(source, samples, threads),
        quantized_(emitted.model, samples, threads),
        count_(samples.size()),
        threads_(threads) {}

  LayerError measure(NodeId id, float floor, bool with_effect) {
    const Node& node = source_.main().nodes[id];
    const TensorId output = node.outputs[0];
    exact_.advance(id, count_);
    const std::vector<Array> alone = run_alone(id);
    exact_.advance(id + 1, count_);
    quantized_.advance(emitted_.nodes[id] + 1, count_);
    ErrorEnergy own;
    ErrorEnergy total;
    for (size_t i = 0; i < count_; ++i) {
      std::vector<float> expected = exact_.real(i, output).to_vector<float>();
      for (float& value : expected) value = std::max(value, floor);
      own.add(alone[i].as<float>(), expected);
      total.add(quantized_.real(i, output).as<float>(), expected);
    }
    return {id,
            source_.main().name_of(node),
            op_name(node),
            own.relative(),
            total.relative(),
            with_effect ? effect_of(id, alone) : 0};
  }

 private:
  // The quantized node's real output on the float model's operands.
  std::vector<Array> run_alone(NodeId id) const {
    const Node& node = source_.main().nodes[id];
    const NodeId twin = emitted_.nodes[id];
    const Subgraph& graph = emitted_.model.main();
    std::vector<Activations> states(count_);
    for (size_t i = 0; i < count_; ++i) {
      for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
        if (exact_.activations(i).contains(node.inputs[slot]))
          states[i][graph.nodes[twin].inputs[slot]] = exact_.stored(i, node.inputs[slot]);
      }
    }
    quantized_.stretches().run(twin, twin + 1, states, threads_);
    std::vector<Array> results;
    for (const Activations& state : states)
      results.push_back(
          dequantize(state.at(node.outputs[0]), graph.tensors[node.outputs[0]].quantization));
    return results;
  }

  // The outputs that the rest of the float model gives, with `replacements` for the node's own.
  std::vector<Activations> finish(NodeId id, const std::vector<Array>& replacements) const {
    const Subgraph& graph = source_.main();
    std::vector<Activations> states;
    for (size_t i = 0; i < count_; ++i) {
      states.push_back(exact_.activations(i));
      if (!replacements.empty()) states[i][graph.nodes[id].outputs[0]] = replacements[i];
    }
    exact_.stretches().run(id + 1, static_cast<NodeId>(graph.nodes.size()), states, threads_);
    for (Activations& state : states) {
      std::erase_if(state, [&](const auto& entry) {
        return std::ranges::count(graph.outputs, entry.first) == 0;
      });
    }
    return states;
  }

  double effect_of(NodeId id, const std::vector<Array>& alone) {
    if (expected_.empty()) expected_ = finish(id, {});
    const std::vector<Activations> outputs = finish(id, alone);
    std::map<TensorId, ErrorEnergy> errors;
    for (size_t i = 0; i < count_; ++i) {
      for (const auto& [tensor, values] : outputs[i])
        errors[tensor].add(values.to_vector<float>(), expected_[i].at(tensor).to_vector<float>());
    }
    double mean = 0;
    for (const auto& [tensor, error] : errors)
      mean += error.relative() / static_cast<double>(errors.size());
    return mean;
  }

  const Model& source_;
  const Emitted& emitted_;
  Frontier exact_;
  Frontier quantized_;
  std::vector<Activations> expected_;
  size_t count_;
  int threads_;
};

}  // namespace

std::vector<LayerError> measure_layers(const Model& source, const Plan& plan,
                                       const Emitted& emitted, const Samples& samples,
                                       bool with_effects, int threads) {
  const Subgraph& graph = source.main();
  ErrorMeter meter(source, emitted, samples, threads);
  std::vector<LayerError> errors;
  const std::vector<Grid> of_logits = grids_of_logits(graph, plan);
  Progress progress("measuring layers", std::ssize(graph.nodes));
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (!plan.recipes.is_quantized(id) || emitted.nodes[id] == kAbsent || !computes(graph, node))
      continue;
    const Grid grid = plan.grids[node.outputs[0]].value_or(Grid{});
    const bool is_logit = std::ranges::count(of_logits, grid) > 0;
    errors.push_back(meter.measure(
        id, is_logit ? grid.range().min : std::numeric_limits<float>::lowest(), with_effects));
    progress.update(id);
  }
  std::ranges::stable_sort(errors, std::greater(), &LayerError::own);
  return errors;
}

}  // namespace pare
