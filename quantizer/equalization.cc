#include "quantizer/equalization.h"

#include <cmath>

#include "quantizer/channel_scales.h"
#include "quantizer/layer_pair.h"
#include "quantizer/weights.h"
#include "runtime/ops/arithmetic.h"
#include "training/layer.h"

namespace pare {
namespace {

// The share of a grid that a scaled channel may reach, and of an activation's limit, which also
// has to hold for samples that were not seen.
constexpr float kGridShare = 0.7F;
constexpr float kLimitShare = 0.5F;
constexpr float kMostFactor = 32;

bool equalize_pair(Subgraph& graph, const LayerPair& pair,
                   std::vector<TensorStatistics>& statistics, bool per_channel) {
  const Node& first = graph.nodes[pair.maker];
  const Node& second = graph.nodes[pair.reader];
  RealLayer maker = RealLayer::read(graph, first);
  RealLayer reader = RealLayer::read(graph, second);
  const PatchLayer layer = PatchLayer::of(graph, second);
  const auto [arriving, offset] = pair.path.back();
  const std::vector<Range>& seen = statistics[first.outputs[0]].channels;
  const int64_t channels = maker.weights.rows;
  if (std::ssize(seen) != channels ||
      std::ssize(statistics[arriving].channels) != layer.geometry.in_channels)
    return false;

  // With a scale per channel, a depthwise reader loses nothing by any factor.
  const bool reader_is_free = per_channel && layer.group_channels() == 1;
  const ReadingLayer reading{layer, &reader};
  const std::vector<float> read =
      reader_is_free ? std::vector<float>(layer.geometry.in_channels, 1) : reading.input_peaks();
  const float read_peak = std::ranges::max(read);
  const float carried_peak = statistics[arriving].range().peak();
  // A part of a concatenation may grow as a whole, and its weights' grid with it.
  const float made_peak = Range::of(maker.weights.values).peak() * carried_peak /
                          statistics[first.outputs[0]].range().peak();
  const float limit = kLimitShare * Clamp::of(first.activation()).max;

  std::vector<float> factors(read.size(), 1);
  for (int64_t c = 0; c < channels; ++c) {
    const float used = std::max(per_channel ? 0 : Range::of(maker.row(c)).peak() / made_peak,
                                seen[c].peak() / carried_peak);
    const float balance = std::sqrt(read[offset + c] / read_peak / used);
    if (seen[c].peak() == 0 || !std::isnormal(balance)) continue;
    // Scaling down would coarsen a channel's activations, which no later step can make up for.
    const float factor =
        std::max(1.0F, std::min({balance, kGridShare / used, limit / seen[c].peak(), kMostFactor}));
    for (float& weight : maker.row(c)) weight *= factor;
    maker.bias[c] *= factor;
    factors[offset + c] = factor;
  }
  if (std::ranges::count(factors, 1.0F) == std::ssize(factors)) return false;
  reading.make_up_for({factors});
  maker.write(graph, first);
  reader.write(graph, second);
  for (const auto& [tensor, first_channel] : pair.path) {
    std::vector<float> own(first_channel, 1);
    own.insert(own.end(), factors.begin() + offset, factors.begin() + offset + channels);
    statistics[tensor].scale(own);
  }
  return true;
}

}  // namespace

int equalize_layers(Subgraph& graph, const NodeRecipes& recipes,
                    std::vector<TensorStatistics>& statistics, bool per_channel) {
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  int pairs = 0;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (const auto pair = LayerPair::from(graph, recipes, consumers, id))
      pairs += equalize_pair(graph, *pair, statistics, per_channel);
  }
  return pairs;
}

}  // namespace pare
