#include "tools/search/weight_ranking.h"

#include <algorithm>
#include <cmath>

#include "graph/signatures.h"
#include "graph/tflite/float16_weights.h"
#include "graph/tflite/sparse_storage.h"
#include "pruning/output_distance.h"
#include "runtime/ops/traits.h"
#include "training/data/progress.h"

namespace pare {
namespace {

constexpr size_t kViews = 16;
// Finer weights cost so little in a smaller tensor that it comes first unmeasured.
constexpr int64_t kFewestWeightsToMeasure = 2048;

struct WeightedNode {
  std::string name;
  TensorId weights;
  bool has_channels_last;
  double harm_per_weight = INFINITY;
};

std::vector<WeightedNode> weighted_nodes(const Subgraph& graph) {
  std::vector<WeightedNode> nodes;
  for (const Node& node : graph.nodes) {
    const std::optional<LayerSlots> slots = LayerSlots::of(node.op);
    if (!slots && node.op != Op::GATHER) continue;
    const TensorId id = node.inputs[slots ? slots->weights : 0];
    const Tensor& weights = graph.tensors[id];
    // A rule's pattern ends at its first equals sign.
    const std::string name = graph.name_of(node);
    if (weights.is_constant() && weights.type == DataType::kFloat32 && weights.shape.size() > 1 &&
        element_count(weights.shape) > 0 && !name.empty() && name.find('=') == std::string::npos)
      nodes.push_back({name, id, slots && slots->channel_axis > 0});
  }
  return nodes;
}

// With a scale for each output channel.
Buffer rounded(const Tensor& weights, bool has_channels_last) {
  constexpr float kLargestStep = 7;
  std::vector<float> values = weights.values().to_vector<float>();
  const size_t channels = has_channels_last ? weights.shape.back() : weights.shape[0];
  const auto channel_of = [&](size_t i) {
    return has_channels_last ? i % channels : i / (values.size() / channels);
  };
  std::vector<float> steps(channels);
  for (size_t i = 0; i < values.size(); ++i)
    steps[channel_of(i)] = std::max(steps[channel_of(i)], std::abs(values[i]) / kLargestStep);
  for (size_t i = 0; i < values.size(); ++i) {
    const float step = steps[channel_of(i)];
    if (step > 0) values[i] = step * std::round(values[i] / step);
  }
  return Buffer::adopt(std::move(values));
}

}  // namespace

std::vector<std::string> rank_weighted_nodes(const Model& model, const Samples& samples,
                                             uint64_t seed, int threads) {
  Model dense = model;
  store_dense(dense);
  dense = join_signatures(dense);
  Float16Weights::widen(dense.main());
  std::vector<WeightedNode> nodes = weighted_nodes(dense.main());
  const OutputDistance distance(dense, Views(samples, seed).at_most(kViews), threads);
  Progress progress("ranking layers", std::ssize(nodes));
  int64_t done = 0;
  for (WeightedNode& node : nodes) {
    progress.update(done++);
    const int64_t size = element_count(dense.main().tensors[node.weights].shape);
    if (size < kFewestWeightsToMeasure) continue;
    Model changed = dense;
    Tensor& weights = changed.main().tensors[node.weights];
    weights.data = rounded(weights, node.has_channels_last);
    node.harm_per_weight = distance.of(changed) / static_cast<double>(size);
  }
  std::ranges::stable_sort(nodes, std::greater(), &WeightedNode::harm_per_weight);
  std::vector<std::string> names;
  for (const WeightedNode& node : nodes) names.push_back(node.name);
  return names;
}

}  // namespace pare
