#include "pruning/xnnpack_rules.h"

#include <algorithm>
#include <map>
#include <set>

namespace pare {
namespace {

constexpr auto kActivations = std::to_array<Op>(
    {Op::ABS, Op::CEIL, Op::ELU, Op::FLOOR, Op::HARD_SWISH, Op::LEAKY_RELU, Op::LOGISTIC, Op::NEG,
     Op::RELU, Op::RELU6, Op::RELU_N1_TO_1, Op::ROUND, Op::SQUARE});

bool is_convolution(Op op) { return op == Op::CONV_2D || op == Op::DEPTHWISE_CONV_2D; }

bool is_same_padded(const Node& node) {
  return (node.op == Op::CONV_2D
              ? node.options.as<fb::Conv2DOptions>().padding()
              : node.options.as<fb::DepthwiseOptions>().padding()) == Padding::SAME;
}

bool is_square(const Geometry& g, int32_t size, int32_t stride) {
  const auto fits = [&](const Window& w) {
    return w.size == size && w.stride == stride && w.dilation == 1;
  };
  return fits(g.height) && fits(g.width);
}

}  // namespace

XnnpackRules::XnnpackRules(const Subgraph& graph)
    : graph_(graph),
      constants_(graph),
      producers_(graph.producers()),
      consumers_(graph.consumers()) {}

Geometry XnnpackRules::geometry_of(NodeId id) const {
  const Node& node = graph_.nodes[id];
  return convolution_geometry(node, graph_.tensors[node.inputs[0]].shape,
                              graph_.tensors[node.inputs[1]].shape);
}

bool XnnpackRules::is_output(TensorId tensor) const {
  return std::ranges::find(graph_.outputs, tensor) != graph_.outputs.end();
}

ConvolutionPadding XnnpackRules::padding_of(NodeId convolution) const {
  const Geometry g = geometry_of(convolution);
  const Node& node = graph_.nodes[convolution];
  const ConvolutionPadding own{
      {g.height.pad_before, g.height.pad_after, g.width.pad_before, g.width.pad_after}, kAbsent};
  const TensorId input = node.inputs[0];
  const NodeId pad = producers_[input];
  if (is_same_padded(node) || pad == kAbsent || graph_.nodes[pad].op != Op::PAD ||
      consumers_[input].size() != 1 || is_output(input) ||
      !constants_.contains(graph_.nodes[pad].input(1)))
    return own;
  const auto amounts = constants_.value(graph_.nodes[pad].inputs[1]).to_vector<int32_t>();
  if (amounts.size() != 8 || amounts[0] || amounts[1] || amounts[6] || amounts[7]) return own;
  return {{amounts[2], amounts[3], amounts[4], amounts[5]}, pad};
}

bool XnnpackRules::opens(NodeId id) const {
  if (graph_.nodes[id].op != Op::CONV_2D) return false;
  const Geometry g = geometry_of(id);
  return is_square(g, 3, 2) && g.in_channels == 3 && g.groups == 1;
}

bool XnnpackRules::closes(NodeId id) const {
  const Node& node = graph_.nodes[id];
  if (node.op != Op::MEAN) return node.op == Op::DEPTH_TO_SPACE;
  if (graph_.tensors[node.inputs[0]].shape.size() != 4 || !constants_.contains(node.input(1)))
    return false;
  std::set<int> axes;
  for (const int32_t axis : constants_.value(node.inputs[1]).to_vector<int32_t>())
    axes.insert(normalize_axis(axis, 4));
  return axes == std::set{1, 2};
}

std::optional<int32_t> XnnpackRules::required_padding(NodeId id) const {
  if (opens(id)) return 1;
  if (graph_.nodes[id].op != Op::DEPTHWISE_CONV_2D) return {};
  const Geometry g = geometry_of(id);
  const int32_t size = g.width.size;
  if ((size != 3 && size != 5) || g.in_channels != g.out_channels ||
      !(is_square(g, size, 1) || is_square(g, size, 2)))
    return {};
  return size / 2;
}

std::optional<BrokenRule> XnnpackRules::check_convolution(NodeId id) const {
  const Node& node = graph_.nodes[id];
  if (!constants_.contains(node.inputs[1]) ||
      graph_.tensors[node.inputs[1]].type != DataType::kFloat32)
    return BrokenRule{id, "type", "its weights must be float constants"};
  const Geometry g = geometry_of(id);
  const bool pointwise = node.op == Op::CONV_2D && is_square(g, 1, 1) && g.groups == 1;
  const std::optional<int32_t> required = pointwise ? 0 : required_padding(id);
  if (!required) {
    return BrokenRule{
        id, "convolution",
        node.op == Op::CONV_2D
            ? "it must be 1x1 at stride 1, or 3x3 at stride 2 on three channels"
            : "it must be 3x3 or 5x5, at stride 1 or 2, with no multiplier or dilation"};
  }
  const std::array<int32_t, 4> amounts = padding_of(id).amounts;
  if (std::ranges::count(amounts, *required) == 4 && !(is_same_padded(node) && g.width.stride > 1))
    return {};
  return BrokenRule{id, "padding",
                    fmt::format("it must be padded by {} on every side{}", *required,
                                g.width.stride > 1 ? ", with a PAD and not with SAME" : "")};
}

std::optional<BrokenRule> XnnpackRules::check(NodeId id) const {
  const Node& node = graph_.nodes[id];
  const Tensor& output = graph_.tensors[node.outputs[0]];
  if (output.type != DataType::kFloat32)
    return BrokenRule{id, "type", "only float layers have sparse kernels"};
  if (is_convolution(node.op)) return check_convolution(id);
  if (closes(id)) return {};
  const bool combines = node.op == Op::ADD || node.op == Op::MUL;
  if (!combines && node.op != Op::RESIZE_BILINEAR && std::ranges::count(kActivations, node.op) == 0)
    return BrokenRule{id, "op", "this op has no CHW kernel"};
  for (size_t i = 0; i < (combines ? 2 : 1); ++i) {
    const Shape& shape = graph_.tensors[node.inputs[i]].shape;
    if (shape.size() != 4) return BrokenRule{id, "shape", "its operands must have four axes"};
    if (constants_.contains(node.inputs[i]) && std::ranges::count(shape, 1) < 3)
      return BrokenRule{id, "shape", "a constant operand must be a scalar or a vector"};
    if (node.op == Op::RESIZE_BILINEAR && std::min(shape[1], shape[2]) == 1)
      return BrokenRule{id, "shape", "its input must be more than one pixel high and wide"};
  }
  return {};
}

std::vector<TensorId> XnnpackRules::activations_of(NodeId id) const {
  if (is_convolution(graph_.nodes[id].op) && padding_of(id).pad != kAbsent) id = padding_of(id).pad;
  std::vector<TensorId> tensors;
  for (const TensorId input : graph_.nodes[id].inputs) {
    if (input != kAbsent && !constants_.contains(input)) tensors.push_back(input);
  }
  return tensors;
}

std::vector<NodeId> XnnpackRules::readers_of(NodeId id) const {
  std::vector<NodeId> readers = consumers_[graph_.nodes[id].outputs[0]];
  for (NodeId& reader : readers) {
    if (graph_.nodes[reader].op != Op::PAD) continue;
    for (const NodeId next : consumers_[graph_.nodes[reader].outputs[0]]) {
      if (is_convolution(graph_.nodes[next].op) && padding_of(next).pad == reader) reader = next;
    }
  }
  return readers;
}

XnnpackRegion XnnpackRules::describe_region(std::vector<NodeId> nodes) const {
  XnnpackRegion region{std::move(nodes)};
  // A first convolution reads NHWC, wherever it is.
  const auto reads_chw = [&](NodeId id) {
    return std::ranges::binary_search(region.nodes, id) && !opens(id);
  };
  const auto is_model_input = [&](TensorId tensor) { return producers_[tensor] == kAbsent; };
  for (const NodeId id : region.nodes) {
    const Node& node = graph_.nodes[id];
    const std::vector<NodeId> readers = readers_of(id);
    if (const std::optional<BrokenRule> broken = check(id)) region.broken.push_back(*broken);
    if (!opens(id) && std::ranges::any_of(activations_of(id), is_model_input)) {
      region.broken.push_back(
          {id, "opening",
           "it reads the model's input, which only a 3x3 convolution at stride 2 "
           "on three channels may do"});
    }
    const bool stays_chw = !closes(id) || std::ranges::any_of(readers, reads_chw);
    if (stays_chw && (is_output(node.outputs[0]) || !std::ranges::all_of(readers, reads_chw)))
      region.broken.push_back({id, "closing", "its result is needed outside the region"});
    if (node.op != Op::CONV_2D || !is_square(geometry_of(id), 1, 1) ||
        !constants_.contains(node.inputs[1]))
      continue;
    const auto weights = constants_.real_value(node.inputs[1]).to_vector<float>();
    region.pointwise.push_back(id);
    region.weights += std::ssize(weights);
    region.zeros += std::ranges::count(weights, 0.0F);
  }
  return region;
}

std::vector<XnnpackRegion> XnnpackRules::regions() const {
  // Going backwards, each node joins the regions of its readers into one.
  std::map<NodeId, NodeId> leaders;
  const auto leader = [&](NodeId id) {
    while (leaders[id] != id) id = leaders[id];
    return id;
  };
  for (auto id = static_cast<NodeId>(graph_.nodes.size()); id-- > 0;) {
    if (closes(id)) leaders.try_emplace(id, id);
    if (!leaders.contains(id) || opens(id)) continue;
    for (const TensorId input : activations_of(id)) {
      if (producers_[input] == kAbsent) continue;
      const NodeId joined = leader(id);
      if (!leaders.try_emplace(producers_[input], joined).second)
        leaders[leader(producers_[input])] = joined;
    }
  }
  std::map<NodeId, std::vector<NodeId>> members;
  for (const auto& [id, unused] : leaders) members[leader(id)].push_back(id);
  std::vector<XnnpackRegion> found;
  for (auto& [id, nodes] : members) found.push_back(describe_region(std::move(nodes)));
  return found;
}

XnnpackVerdict XnnpackVerdict::of(const Subgraph& graph) {
  XnnpackVerdict verdict{XnnpackRules(graph).regions()};
  if (verdict.regions.empty()) {
    const auto pool = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(),
                                   [](const Node& node) { return node.op == Op::AVERAGE_POOL_2D; });
    verdict.broken.push_back({static_cast<NodeId>(graph.nodes.rend() - pool) - 1, "closing",
                              "a region must end in a MEAN over height and width or in "
                              "DEPTH_TO_SPACE, and the model has neither"});
  }
  const bool is_hinted = std::ranges::count(graph.nodes, Op::DENSIFY, &Node::op) > 0;
  for (const XnnpackRegion& region : verdict.regions) {
    verdict.broken.insert(verdict.broken.end(), region.broken.begin(), region.broken.end());
    if (!region.is_sparse_enough()) {
      verdict.broken.push_back(
          {region.nodes.back(), "sparsity",
           fmt::format("more than 2/3 of the 1x1 weights before it must be zero, and {} of {} are",
                       region.zeros, region.weights)});
    } else if (region.broken.empty() && is_hinted) {
      verdict.sparse_layers.insert(verdict.sparse_layers.end(), region.pointwise.begin(),
                                   region.pointwise.end());
    }
  }
  if (!is_hinted) {
    verdict.broken.push_back(
        {kAbsent, "storage",
         "LiteRT asks for sparse kernels only if some weights are stored sparse"});
  }
  return verdict;
}

}  // namespace pare
