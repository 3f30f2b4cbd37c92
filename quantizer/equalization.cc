#include "quantizer/equalization.h"

#include <cmath>

#include "quantizer/weights.h"
#include "runtime/ops/arithmetic.h"
#include "training/layer.h"

namespace pare {
namespace {

// The share of a grid or of an activation's limit that a scaled channel may reach, for samples not
// yet seen.
constexpr float kHeadroom = 0.7F;
constexpr float kMostFactor = 32;

// As shares of the greatest.
std::vector<float> shares_of(std::vector<float> peaks) {
  const float most = std::ranges::max(peaks);
  for (float& peak : peaks) peak = most > 0 ? peak / most : 0;
  return peaks;
}

// Calls visit(input channel, weight) for each weight.
void for_each_weight(const Layer& layer, RealLayer& real, const auto& visit) {
  const int64_t count = layer.group_channels();
  for (int64_t out = 0; out < layer.outputs(); ++out) {
    for (int64_t k = 0; k < layer.fan_in(); ++k)
      visit(layer.group_of(out) * count + k % count, real.row(out)[k]);
  }
}

// Returns each channel's factor, or nothing if the layers do not fit together.
std::vector<float> equalize_pair(Subgraph& graph, const Node& first, const Node& second,
                                 const std::vector<Range>& seen, bool per_channel) {
  RealLayer maker = RealLayer::read(graph, first);
  RealLayer reader = RealLayer::read(graph, second);
  const Layer layer = Layer::of(graph, second);
  const int64_t channels = maker.weights.rows;
  if (std::ssize(seen) != channels || layer.geometry.in_channels != channels) return {};

  std::vector<float> made(channels);
  std::vector<float> carried(channels);
  std::vector<float> read(channels);
  for (int64_t c = 0; c < channels; ++c) {
    made[c] = per_channel ? 0 : Range::of(maker.row(c)).peak();
    carried[c] = seen[c].peak();
  }
  // With a scale per channel, a depthwise reader loses nothing by any factor.
  const bool reader_is_free = per_channel && layer.group_channels() == 1;
  for_each_weight(layer, reader, [&](int64_t c, float weight) {
    read[c] = reader_is_free ? 1 : std::max(read[c], std::abs(weight));
  });
  made = shares_of(made);
  carried = shares_of(carried);
  read = shares_of(read);

  const float limit = Clamp::of(first.activation()).max;
  std::vector<float> factors(channels, 1);
  for (int64_t c = 0; c < channels; ++c) {
    if (!(carried[c] > 0) || read[c] == 0) continue;
    // Scaling down would coarsen a channel's activations, which no later step can make up for.
    const float used = std::max(made[c], carried[c]);
    const float balance =
        std::min({std::sqrt(read[c] / used), kHeadroom / used, kHeadroom * limit / seen[c].peak()});
    factors[c] = std::clamp(balance, 1.0F, kMostFactor);
    for (float& weight : maker.row(c)) weight *= factors[c];
    maker.bias[c] *= factors[c];
  }
  for_each_weight(layer, reader, [&](int64_t c, float& weight) { weight /= factors[c]; });
  maker.write(graph, first);
  reader.write(graph, second);
  return factors;
}

}  // namespace

int equalize_layers(Subgraph& graph, const NodeTypes& nodes,
                    std::vector<TensorStatistics>& statistics, bool per_channel) {
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  const auto is_adjustable = [&](NodeId id) {
    return nodes.is_quantized(id) && Layer::is_layer(graph.nodes[id]) &&
           has_adjustable_weights(graph, graph.nodes[id], consumers);
  };
  const auto only_reader = [&](NodeId id) {
    const TensorId output = graph.nodes[id].outputs[0];
    const bool is_private =
        consumers[output].size() == 1 && std::ranges::count(graph.outputs, output) == 0;
    return is_private ? consumers[output][0] : kAbsent;
  };
  // Scaling a channel commutes with these.
  const auto passes_scale = [&](NodeId id) {
    const Node& node = graph.nodes[id];
    return (node.op == Op::MAX_POOL_2D || node.op == Op::AVERAGE_POOL_2D || node.op == Op::PAD) &&
           node.activation() == Activation::NONE;
  };
  int pairs = 0;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!is_adjustable(id)) continue;
    const Node& node = graph.nodes[id];
    std::vector<TensorId> between = node.outputs;
    NodeId next = only_reader(id);
    for (; next != kAbsent && passes_scale(next); next = only_reader(next))
      between.push_back(graph.nodes[next].outputs[0]);
    if (next == kAbsent || !is_adjustable(next)) continue;
    const std::vector<float> factors =
        equalize_pair(graph, node, graph.nodes[next], statistics[between[0]].channels, per_channel);
    if (std::ranges::count(factors, 1.0F) == std::ssize(factors)) continue;
    for (const TensorId tensor : between) statistics[tensor].scale(factors);
    ++pairs;
  }
  return pairs;
}

}  // namespace pare
