#include "graph/targets/hexagon/sparse_kernels.h"

#include <algorithm>

#include "runtime/delegates/hexagon/plan.h"
#include "runtime/ops/constant_value.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

// In a smaller layer, one step is so large a share that pruning would silence whole channels. And
// the dense kernels fill their lanes there with several pixels, which the sparse one cannot.
constexpr int32_t kFewestInputs = hexagon::kSparseRun;
constexpr int32_t kFewestOutputs = hexagon::kWordLanes / 2;
// A sparse step takes about twice the packets of a dense one.
constexpr double kLeastUsefulSparsity = 0.5;

bool can_gain(const Subgraph& graph, const Node& node) {
  const Shape& weights = graph.tensors[node.inputs[1]].shape;
  const bool reads_all_channels =
      node.op == Op::FULLY_CONNECTED ||
      (node.op == Op::CONV_2D && weights.back() == graph.tensors[node.inputs[0]].shape.back());
  return reads_all_channels && weights[0] >= kFewestOutputs &&
         element_count(weights) / weights[0] >= kFewestInputs;
}

std::vector<NodeId> layers_of(const Subgraph& graph, const Constants& constants) {
  std::vector<NodeId> layers;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (is_patch_layer(node.op) && constants.contains(node.input(1))) layers.push_back(id);
  }
  return layers;
}

// The graph needs no change. As without a target, the first and the last layer stay dense.
SparsePreparation choose_layers(Model& model, bool /*may_move_windows*/) {
  const Subgraph& graph = model.main();
  const std::vector<NodeId> layers = layers_of(graph, Constants(graph));
  SparsePreparation chosen;
  for (size_t i = 1; i + 1 < layers.size(); ++i) {
    if (can_gain(graph, graph.nodes[layers[i]])) chosen.layers.push_back(layers[i]);
  }
  return chosen;
}

SparseVerdict judge(const Subgraph& graph) {
  const Constants constants(graph);
  SparseVerdict verdict;
  for (const NodeId id : layers_of(graph, constants)) {
    if (!can_gain(graph, graph.nodes[id])) continue;
    const std::vector<float> weights =
        constants.real_value(graph.nodes[id].inputs[1]).to_vector<float>();
    if (static_cast<double>(std::ranges::count(weights, 0.0F)) >=
        kLeastUsefulSparsity * static_cast<double>(weights.size())) {
      verdict.sparse_layers.push_back(id);
    }
  }
  if (verdict.sparse_layers.empty()) {
    verdict.broken.push_back(
        {kAbsent, "sparsity",
         fmt::format(
             "A layer gains from about {:.0f}% zeros on, with {} inputs and {} outputs or more",
             100 * kLeastUsefulSparsity, kFewestInputs, kFewestOutputs)});
  }
  return verdict;
}

}  // namespace

SparseKernelRules hexagon_sparse_kernels() {
  return {.judge = judge,
          .prepare = choose_layers,
          .runner = "the DSP",
          .tiles = BalancedTiles{hexagon::kWordLanes, hexagon::kSparseRun, hexagon::kWordBytes}};
}

}  // namespace pare
