#include "quantizer/channel_effects.h"

#include "training/data/gate.h"
#include "training/data/parallel.h"
#include "training/kernels.h"
#include "training/output_gradients.h"

namespace pare {
namespace {

// The channels that matter stand out by factors of ten, which a few passes show. Their number
// keeps the forward multiplies near the budget.
constexpr double kFewestPasses = 4;
constexpr double kMostPasses = 32;
constexpr double kBudget = 3e10;
constexpr size_t kExamples = 4;

// By tensor.
using Effects = std::vector<std::vector<float>>;

void add_gradients(const Network& network, const Node& node, std::vector<float>& effects) {
  const TensorId output = node.outputs[0];
  std::vector<float> gated(network.gradient(output).begin(), network.gradient(output).end());
  gate_by_clamp(Clamp::of(node.activation()), network.values(output, 0).data(), gated.data(),
                std::ssize(gated));
  effects.resize(network.shape(output).back());
  for (size_t first = 0; first < gated.size(); first += effects.size()) {
    for (size_t c = 0; c < effects.size(); ++c) effects[c] += gated[first + c] * gated[first + c];
  }
}

// One for each pass, so that their sum does not depend on the threads.
std::vector<Effects> effects_by_pass(const Subgraph& graph, const Samples& samples, int threads) {
  std::vector<std::vector<Array>> examples;
  for (size_t i = 0; i < std::min(kExamples, samples.size()); ++i)
    examples.push_back(samples.inputs(i));
  std::optional<OutputGradients> gradients =
      OutputGradients::of(graph, layer_parameters(graph), examples, threads,
                          "no channel is copied, and no layer split");
  if (!gradients) return {};
  const double count = std::clamp(kBudget / cost_of(graph), kFewestPasses, kMostPasses);
  std::vector<Effects> passes(static_cast<size_t>(count), Effects(graph.tensors.size()));
  parallel_for(passes.size(), threads, [&](size_t pass, int worker) {
    gradients->sample(worker, samples.inputs(pass % samples.size()), pass,
                      [&](const Network& network, NodeId id) {
                        const Node& node = graph.nodes[id];
                        add_gradients(network, node, passes[pass][node.outputs[0]]);
                      });
  });
  return passes;
}

}  // namespace

void measure_effects(const Subgraph& graph, const Samples& samples, int threads,
                     std::vector<TensorStatistics>& statistics) {
  const std::vector<Effects> passes = effects_by_pass(graph, samples, threads);
  for (const Effects& pass : passes) {
    for (size_t id = 0; id < pass.size(); ++id) {
      std::vector<float>& sums = statistics[id].effects;
      sums.resize(pass[id].size());
      for (size_t c = 0; c < sums.size(); ++c)
        sums[c] += pass[id][c] / static_cast<float>(passes.size());
    }
  }
}

}  // namespace pare
