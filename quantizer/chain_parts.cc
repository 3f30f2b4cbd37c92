#include "quantizer/chain_parts.h"

#include "quantizer/weights.h"
#include "training/layer.h"

namespace pare {
namespace {

void reorder_inputs_of_mixer(const ChainParts& split, Subgraph& graph) {
  ChannelPart order;
  for (const ChannelPart& part : split.parts) order.insert(order.end(), part.begin(), part.end());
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
  std::vector<NodeId> replaced_by(const ChainParts& split) const {
    std::vector<NodeId> nodes;
    for (size_t i = 0; nodes.empty() || nodes.back() != split.chain.makers.back(); ++i)
      nodes.push_back(producers_[split.chain.tensors[i]]);
    return nodes;
  }

  std::vector<Replacement> build(const ChainParts& split, const std::vector<NodeId>& old) {
    const TensorId joined = graph_.nodes[old.back()].outputs[0];
    const int axis = rank_of(graph_.tensors[joined].shape) - 1;
    Node join{.op = Op::CONCATENATION,
              .outputs = {joined},
              .options = Options::make(fb::CreateConcatOptions, axis, Activation::NONE)};
    std::vector<Replacement> nodes;
    for (const ChannelPart& part : split.parts) {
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
  TensorId add_narrower(TensorId id, const ChannelPart& part, const std::string& suffix,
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

  Node part_of(const Node& whole, TensorId input, const ChannelPart& part,
               const std::string& suffix) {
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

}  // namespace

void apply_splits(const std::vector<ChainParts>& splits, Subgraph& graph, NodeRecipes& recipes,
                  std::vector<Range>& ranges) {
  // One chain's mixer is the next one's first maker, so these come before any part is cut out.
  for (const ChainParts& split : splits) reorder_inputs_of_mixer(split, graph);
  PartBuilder builder(graph, ranges);
  std::vector<std::vector<PartBuilder::Replacement>> in_place_of;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id)
    in_place_of.push_back({{graph.nodes[id], id}});
  for (const ChainParts& split : splits) {
    const std::vector<NodeId> old = builder.replaced_by(split);
    for (const NodeId id : old) in_place_of[id].clear();
    in_place_of[old.back()] = builder.build(split, old);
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

}  // namespace pare
