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
// A split costs a copy of the channels, so it must save this share of the whole model's harm.
constexpr double kLeastSavedShare = 0.03;
// The variance of a layer's input that fitted rounding cannot cancel, as a share of its squared
// range: a deviation of a sixth of the range, and three tenths of that variance.
constexpr double kUncancelledVariance = 0.3 / 36;

using ChannelList = std::span<const int64_t>;

// What rounding in one layer does to the model's output, up to a factor that all layers share.
class RoundingHarm {
 public:
  RoundingHarm(const Subgraph& graph, const Node& node,
               const std::vector<TensorStatistics>& statistics)
      : effects_(statistics[node.outputs[0]].effects),
        output_width_(statistics[node.outputs[0]].range().width()) {
    const RealLayer layer = RealLayer::read(graph, node);
    for (int64_t c = 0; c < layer.weights.rows; ++c) peaks_.push_back(Range::of(layer.row(c)).peak());
    input_variance_ = kUncancelledVariance * static_cast<double>(layer.weights.columns) *
                      std::pow(statistics[node.inputs[0]].range().width(), 2);
    effects_.resize(peaks_.size());
  }

  std::vector<int64_t> channels_by_falling_peak() const {
    std::vector<int64_t> channels(peaks_.size());
    std::iota(channels.begin(), channels.end(), 0);
    std::ranges::stable_sort(channels, std::greater(), [&](int64_t c) { return peaks_[c]; });
    return channels;
  }

  // If the weights of these channels share a grid.
  double of(ChannelList channels) const {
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

// A chain's channels in their new order, of which the first few form one part.
struct Split {
  ChannelChain chain;
  std::vector<int64_t> order;
  int64_t first_size = 0;
  double saved_harm = 0;

  std::array<ChannelList, 2> parts() const {
    return {ChannelList(order).first(first_size), ChannelList(order).subspan(first_size)};
  }
};

Split best_split(const ChannelChain& chain, const HarmByLayer& harms) {
  // The time must not grow with the square of a layer's width.
  constexpr int64_t kMostCuts = 64;
  Split tried{chain, harms.at(chain.makers[0]).channels_by_falling_peak()};
  Split best = tried;
  const int64_t count = std::ssize(tried.order);
  const int64_t step = kPartUnit * (1 + count / kPartUnit / kMostCuts);
  for (tried.first_size = step; tried.first_size + kPartUnit <= count; tried.first_size += step) {
    const auto [large, small] = tried.parts();
    tried.saved_harm = 0;
    for (const NodeId id : chain.makers) {
      const RoundingHarm& harm = harms.at(id);
      tried.saved_harm += harm.of(tried.order) - harm.of(large) - harm.of(small);
    }
    if (tried.saved_harm > best.saved_harm) best = tried;
  }
  return best;
}

void reorder_inputs_of_mixer(const Split& split, Subgraph& graph) {
  const Node& node = graph.nodes[split.chain.mixer];
  RealLayer mixer = RealLayer::read(graph, node);
  const std::vector<float> old = mixer.weights.values;
  for (size_t first = 0; first < old.size(); first += split.order.size()) {
    for (size_t c = 0; c < split.order.size(); ++c)
      mixer.weights.values[first + c] = old[first + split.order[c]];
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
    for (const ChannelList part : split.parts()) {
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
  TensorId add_narrower(TensorId id, ChannelList part, const std::string& suffix,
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

  Node part_of(const Node& whole, TensorId input, ChannelList part, const std::string& suffix) {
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
  for (const auto& [id, harm] : harms) whole_harm += harm.of(harm.channels_by_falling_peak());
  std::vector<Split> splits;
  int layers = 0;
  for (const ChannelChain& chain : chains_to_split(graph, recipes)) {
    Split split = best_split(chain, harms);
    if (!(split.saved_harm > kLeastSavedShare * whole_harm)) continue;
    layers += static_cast<int>(chain.makers.size());
    splits.push_back(std::move(split));
  }
  apply_splits(splits, graph, recipes, ranges);
  return layers;
}

}  // namespace pare
