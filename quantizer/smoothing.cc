#include "quantizer/smoothing.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "quantizer/channel_scales.h"
#include "quantizer/weights.h"
#include "training/layer.h"

namespace pare {
namespace {

// A channel's range means little until it has seen this many values.
constexpr int64_t kFewestValuesToSmooth = 32;

// A class scores high only on its own samples, so those of a last layer must show each class.
constexpr int64_t kValuesPerClass = 16;

// For each tensor, whether a layer reads it or what is made of it.
std::vector<bool> find_hidden_tensors(const Subgraph& graph) {
  std::vector<bool> is_hidden(graph.tensors.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto hidden = [&](TensorId id) { return is_hidden[id]; };
    if (!PatchLayer::is_layer(*node) && std::ranges::none_of(node->outputs, hidden)) continue;
    for (const TensorId id : node->inputs) {
      if (id != kAbsent) is_hidden[id] = true;
    }
  }
  return is_hidden;
}

class Smoother {
 public:
  Smoother(Subgraph& graph, NodeRecipes& recipes, const std::vector<TensorStatistics>& statistics,
           const QuantizeOptions& options)
      : graph_(graph),
        recipes_(recipes),
        statistics_(statistics),
        options_(options),
        producers_(graph.producers()),
        consumers_(graph.consumers()),
        is_hidden_(find_hidden_tensors(graph)),
        old_nodes_(graph.nodes),
        old_(recipes),
        is_added_(old_nodes_.size()) {}

  std::vector<Rescaled> run() && {
    graph_.nodes.clear();
    recipes_.nodes.clear();
    for (NodeId id = 0; id < std::ssize(old_nodes_); ++id) {
      if (is_added_[id]) continue;
      if (!may_change(id)) {
        add(old_nodes_[id], old_.nodes[id]);
        continue;
      }
      // Layers that read one tensor, as attention's three do, share its scales and go together.
      std::vector<NodeId> siblings = consumers_[old_nodes_[id].inputs[0]];
      std::erase_if(siblings, [&](NodeId other) { return !may_change(other); });
      if (!comes_as_floats(old_nodes_[id].inputs[0])) siblings = {id};
      add_layers(siblings);
    }
    return std::move(rescaled_);
  }

 private:
  bool may_change(NodeId id) const {
    return is_8bit(old_.type_of(id)) && old_.nodes[id].is_adjustable() &&
           PatchLayer::is_layer(old_nodes_[id]) &&
           !graph_.tensors[old_nodes_[id].inputs[0]].is_constant();
  }
  bool stays_float(TensorId end, std::optional<DataType> given) const {
    return given ? given == DataType::kFloat32 : old_.float_ends.contains(end);
  }
  bool comes_as_floats(TensorId id) const {
    return producers_[id] == kAbsent ? stays_float(id, options_.input_type)
                                     : !old_.is_quantized(producers_[id]);
  }
  bool goes_as_floats(TensorId id) const {
    if (std::ranges::count(graph_.outputs, id) > 0 && !stays_float(id, options_.output_type))
      return false;
    return std::ranges::none_of(consumers_[id], [&](NodeId n) { return old_.is_quantized(n); });
  }
  bool is_known(TensorId id, int64_t channels) const {
    const TensorStatistics& seen = statistics_[id];
    return std::ssize(seen.channels) == channels && channels > 1 &&
           seen.count >= kFewestValuesToSmooth && std::isnormal(seen.range().width());
  }
  bool has_channel_scales(NodeId id, const RealLayer& layer) const {
    return options_.has_channel_scales() && old_.type_of(id) == DataType::kInt8 &&
           !(options_.stores_sparse() && is_pruned(layer.weights.values));
  }

  void add(Node node, const Placed& placed) {
    graph_.nodes.push_back(std::move(node));
    recipes_.nodes.push_back(placed);
  }

  TensorId add_like(TensorId id, const std::string& suffix) {
    Tensor copy = graph_.tensors[id];
    copy.name += suffix;
    return graph_.add_tensor(std::move(copy));
  }

  void add_arithmetic(Op op, TensorId from, std::vector<float> values, TensorId to) {
    const TensorId operand = graph_.add_tensor(
        Tensor::constant(Array::vector(std::move(values)), graph_.tensors[to].name + "/by"));
    const Options options = op == Op::MUL
                                ? Options::make(fb::CreateMulOptions, Activation::NONE)
                                : Options::make(fb::CreateAddOptions, Activation::NONE, true);
    add({op, {from, operand}, {to}, options}, {{}, "it evens out the channels of a layer"});
  }

  void add_layers(const std::vector<NodeId>& ids) {
    std::vector<RealLayer> layers;
    for (const NodeId id : ids) layers.push_back(RealLayer::read(graph_, old_nodes_[id]));
    const TensorId input = smoothed_input(ids, layers);
    for (size_t i = 0; i < ids.size(); ++i) {
      Node node = old_nodes_[ids[i]];
      node.inputs[0] = input;
      add_with_even_outputs(ids[i], std::move(node), layers[i]);
      is_added_[ids[i]] = true;
    }
  }

  TensorId smoothed_input(const std::vector<NodeId>& ids, std::vector<RealLayer>& layers) {
    TensorId input = old_nodes_[ids[0]].inputs[0];
    const TensorId source = input;
    if (!comes_as_floats(input)) return input;
    std::vector<ReadingLayer> readers;
    for (size_t i = 0; i < ids.size(); ++i) {
      readers.push_back({PatchLayer::of(graph_, old_nodes_[ids[i]]), &layers[i],
                         has_channel_scales(ids[i], layers[i]), old_.nodes[ids[i]].recipe.bits});
      if (!is_known(input, readers.back().layer.geometry.in_channels)) return input;
    }
    const ChannelScales scales = scales_for_input(statistics_[input], readers);
    if (scales.factors.empty()) return input;
    for (const ReadingLayer& reader : readers) reader.make_up_for(scales);
    if (!scales.offsets.empty()) {
      std::vector<float> negated = scales.offsets;
      for (float& value : negated) value = -value;
      input = add_like(source, "/centred");
      add_arithmetic(Op::ADD, source, std::move(negated), input);
    }
    const TensorId smoothed = add_like(source, "/smoothed");
    add_arithmetic(Op::MUL, input, scales.factors, smoothed);
    rescaled_.push_back({smoothed, source, scales.factors, scales.offsets});
    return smoothed;
  }

  void add_with_even_outputs(NodeId id, Node node, RealLayer& layer) {
    const TensorId output = node.outputs[0];
    const Activation activation = node.activation();
    const bool shows_all =
        is_hidden_[output] || statistics_[output].count >= kValuesPerClass * layer.weights.rows;
    const bool may_scale = shows_all && goes_as_floats(output) &&
                           is_known(output, layer.weights.rows) && has_channel_scales(id, layer) &&
                           (activation == Activation::NONE || activation == Activation::RELU);
    const ChannelScales scales =
        may_scale ? scales_for_output(statistics_[output], activation == Activation::NONE)
                  : ChannelScales();
    std::vector<float> inverses;
    for (int64_t c = 0; c < std::ssize(scales.factors); ++c) {
      for (float& weight : layer.row(c)) weight *= scales.factors[c];
      layer.bias[c] = (layer.bias[c] - scales.offset(c)) * scales.factors[c];
      inverses.push_back(1 / scales.factors[c]);
    }
    layer.write(graph_, node);
    if (inverses.empty()) return add(std::move(node), old_.nodes[id]);
    const TensorId evened = node.outputs[0] = add_like(output, "/evened");
    add(std::move(node), old_.nodes[id]);
    const TensorId centred = scales.offsets.empty() ? output : add_like(output, "/centred");
    add_arithmetic(Op::MUL, evened, std::move(inverses), centred);
    if (centred != output) add_arithmetic(Op::ADD, centred, scales.offsets, output);
    rescaled_.push_back({evened, output, scales.factors, scales.offsets});
  }

  Subgraph& graph_;
  NodeRecipes& recipes_;
  const std::vector<TensorStatistics>& statistics_;
  const QuantizeOptions& options_;
  // These go by the nodes' old ids.
  std::vector<NodeId> producers_;
  std::vector<std::vector<NodeId>> consumers_;
  std::vector<bool> is_hidden_;
  std::vector<Node> old_nodes_;
  NodeRecipes old_;
  std::vector<bool> is_added_;
  std::vector<Rescaled> rescaled_;
};

}  // namespace

void Rescaled::add_to(std::vector<TensorStatistics>& statistics) const {
  statistics.resize(std::max<size_t>(statistics.size(), tensor + 1));
  TensorStatistics& seen = statistics[tensor] = {.count = statistics[source].count};
  const std::vector<Range> expected = expected_ranges(statistics[source]);
  const ChannelScales scales{factors, offsets};
  for (int64_t c = 0; c < std::ssize(expected); ++c)
    seen.channels.push_back(scales.of(c, expected[c]));
}

std::vector<Rescaled> smooth_layers(Subgraph& graph, NodeRecipes& recipes,
                                    const std::vector<TensorStatistics>& statistics,
                                    const QuantizeOptions& options) {
  return Smoother(graph, recipes, statistics, options).run();
}

}  // namespace pare
