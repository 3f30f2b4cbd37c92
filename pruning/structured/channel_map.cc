#include "pruning/structured/channel_map.h"

#include <algorithm>
#include <map>
#include <set>

#include "pruning/layer_rows.h"
#include "pruning/structured/tracer.h"

namespace pare {
namespace {

bool can_cut_and_refit(const Model& model, const PrunableLayer& layer) {
  if (layer.is_in_body() || layer.nodes.size() != 1) return false;
  const Tensor& weights = layer.tensor(model);
  return layer.layer.op != Op::DEPTHWISE_CONV_2D && weights.is_constant() &&
         weights.type == DataType::kFloat32 && layer.size() > 0 && LayerRows::suits(model, layer);
}

// Sorts the tracer's sets into groups, by the layers that make them.
class Grouping {
 public:
  Grouping(ChannelTracer& tracer, const std::map<size_t, TensorId>& outputs,
           std::vector<ChannelGroup>& groups)
      : tracer_(tracer) {
    std::map<int32_t, std::set<size_t>> makers;
    for (const auto& [layer, output] : outputs) {
      for (const int32_t number : tracer.axis_of(output)->numbers) {
        if (!tracer.is_pinned(number)) makers[tracer.set_of(number)].insert(layer);
      }
    }
    std::map<std::set<size_t>, int32_t> places;
    for (const auto& [set, layers] : makers) {
      const auto [place, is_new] = places.try_emplace(layers, static_cast<int32_t>(groups.size()));
      if (is_new) groups.push_back({.makers = {layers.begin(), layers.end()}});
      channels_[set] = {place->second, groups[place->second].size++};
    }
  }

  std::vector<Channel> channels_of(const std::vector<int32_t>& numbers) const {
    std::vector<Channel> channels;
    for (const int32_t number : numbers)
      channels.push_back(tracer_.is_pinned(number) ? Channel()
                                                   : channels_.at(tracer_.set_of(number)));
    return channels;
  }
  ChannelAxis axis_of(const ChannelTracer::Axis& axis) const {
    return {axis.axis, channels_of(axis.numbers)};
  }

 private:
  ChannelTracer& tracer_;
  std::map<int32_t, Channel> channels_;
};

void add_reader(size_t layer, const std::vector<Channel>& inputs,
                std::vector<ChannelGroup>& groups) {
  for (int32_t place = 0; place < std::ssize(inputs); ++place) {
    if (inputs[place].group == Channel::kPinned) continue;
    ChannelGroup& group = groups[inputs[place].group];
    if (group.readers.empty() || group.readers.back().layer != layer)
      group.readers.push_back({layer, std::vector<std::vector<int32_t>>(group.size)});
    group.readers.back().places[inputs[place].index].push_back(place);
  }
}

bool is_even(const ChannelReader& reader) {
  return std::ranges::all_of(reader.places, [&](const std::vector<int32_t>& places) {
    return places.size() == reader.places[0].size();
  });
}

bool is_residual_branch(const Subgraph& graph, const std::vector<PrunableLayer>& layers,
                        const ChannelGroup& group) {
  if (group.readers.size() != 1) return false;
  const PrunableLayer& layer = layers[group.readers[0].layer];
  const auto places = std::ssize(group.readers[0].places[0]);
  const TensorId output = graph.nodes[layer.nodes[0]].outputs[0];
  const std::vector<NodeId> users = graph.consumers()[output];
  if (group.size * places != layer.layer.group_channels() || users.size() != 1 ||
      std::ranges::count(graph.outputs, output) > 0)
    return false;
  const Node& sum = graph.nodes[users[0]];
  return sum.op == Op::ADD && std::ranges::all_of(sum.inputs, [&](TensorId id) {
           return !graph.tensors[id].is_constant() &&
                  graph.tensors[id].signature() == graph.tensors[output].signature();
         });
}

}  // namespace

ChannelMap ChannelMap::trace(const Model& model, const std::vector<PrunableLayer>& layers,
                             const std::vector<bool>& may_shrink) {
  const Subgraph& graph = model.main();
  std::map<NodeId, size_t> layer_of;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (can_cut_and_refit(model, layers[i])) layer_of[layers[i].nodes[0]] = i;
  }
  ChannelTracer tracer(graph);
  std::map<size_t, std::vector<int32_t>> inputs;
  std::map<size_t, TensorId> outputs;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (!layer_of.contains(id)) {
      tracer.visit(id);
      continue;
    }
    inputs[layer_of[id]] = tracer.visit_layer(id);
    outputs[layer_of[id]] = graph.nodes[id].outputs[0];
  }
  for (const TensorId id : graph.outputs) tracer.pin(id);
  for (size_t i = 0; i < layers.size(); ++i) {
    if (may_shrink[i] || layers[i].is_in_body()) continue;
    for (const NodeId id : layers[i].nodes) tracer.pin(graph.nodes[id].outputs[0]);
  }

  ChannelMap map;
  const Grouping grouping(tracer, outputs, map.groups);
  for (const auto& [layer, numbers] : inputs)
    add_reader(layer, grouping.channels_of(numbers), map.groups);
  for (ChannelGroup& group : map.groups) {
    // A group without readers is never pruned.
    if (!std::ranges::all_of(group.readers, is_even)) group.readers.clear();
    group.is_residual_branch = is_residual_branch(graph, layers, group);
  }
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const std::optional<ChannelTracer::Axis>& axis = tracer.axis_of(id);
    map.activations.push_back(axis ? std::optional(grouping.axis_of(*axis)) : std::nullopt);
  }
  for (const auto& [node, operand, axis] : tracer.constants())
    map.constants.push_back({node, operand, grouping.axis_of(axis)});
  return map;
}

}  // namespace pare
