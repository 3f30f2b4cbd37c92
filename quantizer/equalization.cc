#include "quantizer/equalization.h"

#include <cmath>

#include "quantizer/channel_scales.h"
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

// A layer whose output only one other layer reads, by way of ops that commute with scaling.
struct Pair {
  NodeId maker;
  NodeId reader = kAbsent;
  // The tensors between them, each with the index that the maker's first channel has in it.
  std::vector<std::pair<TensorId, int64_t>> path = {};
};

bool passes_scale(const Subgraph& graph, const Node& node) {
  constexpr std::array kOps = {Op::MAX_POOL_2D,     Op::AVERAGE_POOL_2D,         Op::RELU,
                               Op::RESIZE_BILINEAR, Op::RESIZE_NEAREST_NEIGHBOR, Op::PAD};
  if (node.activation() != Activation::NONE || node.outputs.empty()) return false;
  const Shape& output = graph.tensors[node.outputs[0]].shape;
  if (node.op == Op::CONCATENATION) {
    const int axis = node.options.as<fb::ConcatOptions>().axis();
    return axis == -1 || axis == rank_of(output) - 1;
  }
  return std::ranges::count(kOps, node.op) > 0 &&
         graph.tensors[node.inputs[0]].shape.back() == output.back();
}

Pair follow(const Subgraph& graph, const std::vector<std::vector<NodeId>>& consumers,
            NodeId maker) {
  Pair pair{maker};
  int64_t offset = 0;
  for (TensorId id = graph.nodes[maker].outputs[0];
       consumers[id].size() == 1 && std::ranges::count(graph.outputs, id) == 0;) {
    pair.path.emplace_back(id, offset);
    const Node& next = graph.nodes[consumers[id][0]];
    if (!passes_scale(graph, next)) {
      pair.reader = consumers[id][0];
      break;
    }
    for (size_t i = 0; next.op == Op::CONCATENATION && next.inputs[i] != id; ++i)
      offset += graph.tensors[next.inputs[i]].shape.back();
    id = next.outputs[0];
  }
  return pair;
}

bool equalize_pair(Subgraph& graph, const Pair& pair, std::vector<TensorStatistics>& statistics,
                   bool per_channel) {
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
  const auto is_adjustable = [&](NodeId id) {
    return id != kAbsent && recipes.is_quantized(id) && PatchLayer::is_layer(graph.nodes[id]) &&
           recipes.nodes[id].is_adjustable();
  };
  int pairs = 0;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!is_adjustable(id)) continue;
    const Pair pair = follow(graph, consumers, id);
    if (is_adjustable(pair.reader)) pairs += equalize_pair(graph, pair, statistics, per_channel);
  }
  return pairs;
}

}  // namespace pare
