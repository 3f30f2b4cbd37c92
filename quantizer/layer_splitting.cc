#include "quantizer/layer_splitting.h"

#include <cmath>
#include <map>
#include <numeric>

#include "quantizer/chain_parts.h"
#include "quantizer/weights.h"
#include "training/layer.h"

namespace pare {
namespace {

// Kernels take at least this many channels at a time, so other parts would waste some of that.
constexpr int64_t kPartUnit = 8;
// Each part costs a little time, so it must save this share of the whole model's harm.
constexpr double kLeastSavedShare = 0.02;
// The variance of a layer's input that fitted rounding cannot cancel, as a share of its squared
// range: a deviation of a sixth of the range, and three tenths of that variance.
constexpr double kUncancelledVariance = 0.3 / 36;
// A depthwise filter errs alike at nearby positions, so later layers average less of that away.
constexpr double kDepthwiseHarm = 4;

// What rounding in one layer does to the model's output, up to a factor that all layers share.
class RoundingHarm {
 public:
  RoundingHarm(const Subgraph& graph, const Node& node,
               const std::vector<TensorStatistics>& statistics)
      : effects_(statistics[node.outputs[0]].effects),
        output_width_(statistics[node.outputs[0]].range().width()) {
    const RealLayer layer = RealLayer::read(graph, node);
    for (int64_t c = 0; c < layer.weights.rows; ++c)
      peaks_.push_back(Range::of(layer.row(c)).peak());
    input_variance_ = kUncancelledVariance * static_cast<double>(layer.weights.columns) *
                      std::pow(statistics[node.inputs[0]].range().width(), 2);
    if (node.op == Op::DEPTHWISE_CONV_2D) input_variance_ *= kDepthwiseHarm;
    effects_.resize(peaks_.size());
  }

  ChannelPart all_channels() const {
    ChannelPart channels(peaks_.size());
    std::iota(channels.begin(), channels.end(), 0);
    return channels;
  }

  ChannelPart by_falling_peak(ChannelPart channels) const {
    std::ranges::stable_sort(channels, std::greater(), [&](int64_t c) { return peaks_[c]; });
    return channels;
  }

  // If the weights of these channels share a grid.
  double of(const ChannelPart& channels) const {
    double effect = 0;
    float peak = 0;
    for (const int64_t c : channels) {
      effect += effects_[c];
      peak = std::max(peak, peaks_[c]);
    }
    return effect * (input_variance_ * std::pow(2 * peak, 2) + std::pow(output_width_, 2));
  }

 private:
  std::vector<float> effects_;
  std::vector<float> peaks_;
  double output_width_;
  double input_variance_ = 0;
};

using HarmByLayer = std::map<NodeId, RoundingHarm>;

HarmByLayer harm_by_layer(const Subgraph& graph, const NodeRecipes& recipes,
                          const std::vector<TensorStatistics>& statistics) {
  HarmByLayer harms;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (PatchLayer::is_layer(node) && recipes.is_quantized(id) && recipes.nodes[id].owns_weights)
      harms.try_emplace(id, graph, node, statistics);
  }
  return harms;
}

std::vector<ChannelChain> chains_to_split(const Subgraph& graph, const NodeRecipes& recipes) {
  const auto has_pruned_weights = [&](NodeId id) {
    return is_pruned(graph.tensors[graph.nodes[id].inputs[1]].data.as<float>());
  };
  std::vector<ChannelChain> chains = ChannelChain::all_in(graph, recipes);
  std::erase_if(chains, [&](const ChannelChain& chain) {
    const Node& first = graph.nodes[chain.makers[0]];
    return first.op == Op::DEPTHWISE_CONV_2D ||
           PatchLayer::of(graph, first).outputs() < 2 * kPartUnit ||
           has_pruned_weights(chain.makers[0]) || has_pruned_weights(chain.mixer);
  });
  return chains;
}

struct Cut {
  ChannelPart large;
  ChannelPart small;
  double saved_harm = 0;
};

// The best way to part the channels by the size of their weights in one of the chain's layers.
Cut best_cut(const ChannelPart& whole, const ChannelChain& chain, const HarmByLayer& harms) {
  const auto harm_of = [&](const ChannelPart& channels) {
    double sum = 0;
    for (const NodeId id : chain.makers) sum += harms.at(id).of(channels);
    return sum;
  };
  // The time must not grow with the square of a layer's width.
  constexpr int64_t kMostCuts = 64;
  const int64_t step = kPartUnit * (1 + std::ssize(whole) / kPartUnit / kMostCuts);
  const double before = harm_of(whole);
  Cut best;
  for (const NodeId id : chain.makers) {
    const ChannelPart sorted = harms.at(id).by_falling_peak(whole);
    for (int64_t count = step; count + kPartUnit <= std::ssize(sorted); count += step) {
      Cut cut{{sorted.begin(), sorted.begin() + count}, {sorted.begin() + count, sorted.end()}};
      cut.saved_harm = before - harm_of(cut.large) - harm_of(cut.small);
      if (cut.saved_harm > best.saved_harm) best = std::move(cut);
    }
  }
  return best;
}

// Cuts the channels, and then their parts, as long as each cut saves more than `least_saved`.
std::vector<ChannelPart> cut_up(const ChannelChain& chain, const HarmByLayer& harms,
                                double least_saved) {
  std::vector<ChannelPart> parts;
  std::vector<ChannelPart> waiting = {harms.at(chain.makers[0]).all_channels()};
  while (!waiting.empty()) {
    const ChannelPart part = std::move(waiting.back());
    waiting.pop_back();
    const Cut cut = best_cut(part, chain, harms);
    if (cut.saved_harm > least_saved) {
      waiting.insert(waiting.end(), {cut.small, cut.large});
    } else {
      parts.push_back(part);
    }
  }
  return parts;
}

}  // namespace

bool has_layers_to_split(const Subgraph& graph, const NodeRecipes& recipes) {
  return !chains_to_split(graph, recipes).empty();
}

int split_uneven_layers(Subgraph& graph, NodeRecipes& recipes,
                        const std::vector<TensorStatistics>& statistics,
                        std::vector<Range>& ranges) {
  const HarmByLayer harms = harm_by_layer(graph, recipes, statistics);
  double whole_harm = 0;
  for (const auto& [id, harm] : harms) whole_harm += harm.of(harm.all_channels());
  std::vector<ChainParts> splits;
  int layers = 0;
  for (const ChannelChain& chain : chains_to_split(graph, recipes)) {
    ChainParts split{chain, cut_up(chain, harms, kLeastSavedShare * whole_harm)};
    if (split.parts.size() == 1) continue;
    layers += static_cast<int>(chain.makers.size());
    splits.push_back(std::move(split));
  }
  apply_splits(splits, graph, recipes, ranges);
  return layers;
}

}  // namespace pare
