#include "quantizer/layer_splitting.h"

#include <cmath>
#include <map>
#include <numeric>

#include "quantizer/channel_chain.h"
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

// Some of a layer's output channels.
using Part = std::vector<int64_t>;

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

  Part all_channels() const {
    Part channels(peaks_.size());
    std::iota(channels.begin(), channels.end(), 0);
    return channels;
  }

  Part by_falling_peak(Part channels) const {
    std::ranges::stable_sort(channels, std::greater(), [&](int64_t c) { return peaks_[c]; });
    return channels;
  }

  // If the weights of these channels share a grid.
  double of(const Part& channels) const {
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

// A chain's channels, part by part.
struct Split {
  ChannelChain chain;
  std::vector<Part> parts;
};

struct Cut {
  Part large;
  Part small;
  double saved_harm = 0;
};

// The best way to part the channels by the size of their weights in one of the chain's layers.
Cut best_cut(const Part& whole, const ChannelChain& chain, const HarmByLayer& harms) {
  const auto harm_of = [&](const Part& channels) {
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
    const Part sorted = harms.at(id).by_falling_peak(whole);
    for (int64_t count = step; count + kPartUnit <= std::ssize(sorted); count += step) {
      Cut cut{{sorted.begin(), sorted.begin() + count}, {sorted.begin() + count, sorted.end()}};
      cut.saved_harm = before - harm_of(cut.large) - harm_of(cut.small);
      if (cut.saved_harm > best.saved_harm) best = std::move(cut);
    }
  }
  return best;
}

// Cuts the channels, and then their parts, as long as each cut saves more than `least_saved`.
std::vector<Part> cut_up(const ChannelChain& chain, const HarmByLayer& harms, double least_saved) {
  std::vector<Part> parts;
  std::vector<Part> waiting = {harms.at(chain.makers[0]).all_channels()};
  while (!waiting.empty()) {
    const Part part = std::move(waiting.back());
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

void reorder_inputs_of_mixer(const Split& split, Subgraph& graph) {
  Part order;
  for (const Part& part : split.parts) order.insert(order.end(), part.begin(), part.end());
  const Node& node = graph.nodes[split.chain.mixer];
  RealLayer mixer = RealLayer::read(graph, node);
  const std::vector<float> old = mixer.weights.values;
  for (size_t first = 0; first < old.size(); first += order.size()) {
    for (size_t c = 0; c < order.size(); ++c)
      mixer.weights.values[first + c] = old[first + order[c]];
  }
  mixer.write(graph, node);
}

// Builds the nodes that take the place of a chain's, up to its last maker.
class PartBuilder {
 public:
  struct Replacement {
    Node node;
    // The old node whose recipe it gets.
    NodeId like;
  };

  PartBuilder(Subgraph& graph, std::vector<Range>& ranges)
      : graph_(graph), ranges_(ranges), producers_(graph.producers()) {}

  // The old nodes, in order.
  std::vector<NodeId> replaced_by(const Split& split) const {
    std::vector<NodeId> nodes;
    for (size_t i = 0; nodes.empty() || nodes.back() != split.chain.makers.back(); ++i)
      nodes.push_back(producers_[split.chain.tensors[i]]);
    return nodes;
  }

  std::vector<Replacement> build(const Split& split) {
    const std::vector<NodeId> old = replaced_by(split);
    const TensorId joined = graph_.nodes[old.back()].outputs[0];
    const int axis = rank_of(graph_.tensors[joined].shape) - 1;
    Node join{.op = Op::CONCATENATION,
              .outputs = {joined},
              .options = Options::make(fb::CreateConcatOptions, axis, Activation::NONE)};
    std::vector<Replacement> nodes;
    for (const Part& part : split.parts) {
      const std::string suffix = fmt::format("/part{}", join.inputs.size());
      TensorId input = graph_.nodes[old[0]].inputs[0];
      for (const NodeId id : old) {
        nodes.push_back({part_of(graph_.nodes[id], input, part, suffix), id});
        input = nodes.back().node.outputs[0];
      }
      join.inputs.push_back(input);
    }
    nodes.push_back({std::move(join), old.back()});
    return nodes;
  }

 private:
  // Like `id`, but with only a part's channels along `axis`, which is by default the last.
  TensorId add_narrower(TensorId id, const Part& part, const std::string& suffix,
                        std::optional<int> axis = {}) {
    Tensor tensor = graph_.tensors[id];
    tensor.name += suffix;
    tensor.shape[axis.value_or(rank_of(tensor.shape) - 1)] = static_cast<int32_t>(part.size());
    tensor.origin = nullptr;
    const TensorId added = graph_.add_tensor(std::move(tensor));
    ranges_.resize(graph_.tensors.size());
    ranges_[added] = ranges_[id];
    return added;
  }

  Node part_of(const Node& whole, TensorId input, const Part& part, const std::string& suffix) {
    Node node = whole;
    node.inputs[0] = input;
    node.outputs[0] = add_narrower(whole.outputs[0], part, suffix);
    if (!PatchLayer::is_layer(whole)) return node;
    const RealLayer all = RealLayer::read(graph_, whole);
    RealLayer own{Matrix(std::ssize(part), all.weights.columns), {}, {}};
    for (const int64_t c : part) {
      std::ranges::copy(all.row(c), own.weights.row(std::ssize(own.bias)));
      own.bias.push_back(all.bias[c]);
    }
    const LayerSlots slots = slots_of(whole);
    node.inputs[slots.weights] =
        add_narrower(whole.inputs[slots.weights], part, suffix, slots.channel_axis);
    node.inputs[slots.bias] = add_narrower(whole.inputs[slots.bias], part, suffix);
    own.write(graph_, node);
    return node;
  }

  Subgraph& graph_;
  std::vector<Range>& ranges_;
  std::vector<NodeId> producers_;
};

void apply_splits(const std::vector<Split>& splits, Subgraph& graph, NodeRecipes& recipes,
                  std::vector<Range>& ranges) {
  // One chain's mixer is the next one's first maker, so these come before any part is cut out.
  for (const Split& split : splits) reorder_inputs_of_mixer(split, graph);
  PartBuilder builder(graph, ranges);
  std::vector<std::vector<PartBuilder::Replacement>> in_place_of;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id)
    in_place_of.push_back({{graph.nodes[id], id}});
  for (const Split& split : splits) {
    for (const NodeId id : builder.replaced_by(split)) in_place_of[id].clear();
    in_place_of[split.chain.makers.back()] = builder.build(split);
  }
  const std::vector<Placed> old_recipes = std::exchange(recipes.nodes, {});
  graph.nodes.clear();
  for (const auto& replacements : in_place_of) {
    for (const auto& [node, like] : replacements) {
      graph.nodes.push_back(node);
      recipes.nodes.push_back(old_recipes[like]);
    }
  }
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
  std::vector<Split> splits;
  int layers = 0;
  for (const ChannelChain& chain : chains_to_split(graph, recipes)) {
    Split split{chain, cut_up(chain, harms, kLeastSavedShare * whole_harm)};
    if (split.parts.size() == 1) continue;
    layers += static_cast<int>(chain.makers.size());
    splits.push_back(std::move(split));
  }
  apply_splits(splits, graph, recipes, ranges);
  return layers;
}

}  // namespace pare
