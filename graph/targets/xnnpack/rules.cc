#include "graph/targets/xnnpack/rules.h"

#include <algorithm>
#include <set>

namespace pare {
namespace {

constexpr auto kUnaryOps = std::to_array<Op>(
    {Op::ABS,          Op::CEIL,       Op::COS,   Op::ELU,      Op::EXP,  Op::FLOOR,  Op::GELU,
     Op::HARD_SWISH,   Op::LEAKY_RELU, Op::LOG,   Op::LOGISTIC, Op::NEG,  Op::RELU,   Op::RELU6,
     Op::RELU_N1_TO_1, Op::ROUND,      Op::RSQRT, Op::SIN,      Op::SQRT, Op::SQUARE, Op::TANH});

template <typename Table>
std::array<Slide, 2> slides_of(const Table& options, const Shape& input, const Shape& filter) {
  const bool is_same = options.padding() == Padding::SAME;
  return {Slide{input[1], filter[1], options.stride_h(), options.dilation_h(), is_same},
          Slide{input[2], filter[2], options.stride_w(), options.dilation_w(), is_same}};
}

bool is_square(const ConvolutionWindow& window, int32_t size, int32_t stride) {
  return std::ranges::all_of(window.slides, [&](const Slide& slide) {
    return slide.size == size && slide.stride == stride && slide.dilation == 1;
  });
}

bool is_vector(const Shape& shape) { return std::ranges::count(shape, 1) + 1 >= rank_of(shape); }

}  // namespace

XnnpackRules::XnnpackRules(const Subgraph& graph)
    : graph_(graph),
      constants_(graph),
      producers_(graph.producers()),
      consumers_(graph.consumers()) {}

bool XnnpackRules::is_output(TensorId tensor) const {
  return std::ranges::count(graph_.outputs, tensor) > 0;
}

bool XnnpackRules::is_image(TensorId tensor) const {
  return tensor != kAbsent && graph_.tensors[tensor].shape.size() == 4;
}

std::optional<ConvolutionWindow> XnnpackRules::window_of(NodeId id) const {
  const Node& node = graph_.nodes[id];
  if (node.op != Op::CONV_2D && node.op != Op::DEPTHWISE_CONV_2D) return {};
  if (!is_image(node.input(0)) || !is_image(node.input(1))) return {};
  const Shape input = graph_.tensors[node.inputs[0]].signature();
  const Shape& filter = graph_.tensors[node.inputs[1]].shape;
  ConvolutionWindow window{node.op == Op::CONV_2D
                               ? slides_of(node.options.as<fb::Conv2DOptions>(), input, filter)
                               : slides_of(node.options.as<fb::DepthwiseOptions>(), input, filter),
                           kAbsent, node.inputs[0]};
  const NodeId producer = producers_[node.inputs[0]];
  if (window.slides[0].is_same || producer == kAbsent) return window;
  const Node& pad = graph_.nodes[producer];
  if (pad.op != Op::PAD || !is_image(pad.input(0)) || !constants_.contains(pad.input(1)))
    return window;
  const auto amounts = constants_.value(pad.inputs[1]).to_vector<int32_t>();
  if (amounts.size() != 8 || amounts[0] || amounts[1] || amounts[6] || amounts[7]) return window;
  window.pad = producer;
  window.source = pad.inputs[0];
  for (size_t axis = 1; axis <= 2; ++axis) {
    Slide& slide = window.slides[axis - 1];
    slide.input = graph_.tensors[window.source].signature()[axis];
    slide.pad_before = amounts[2 * axis];
    slide.pad_after = amounts[2 * axis + 1];
  }
  return window;
}

NodeId XnnpackRules::fused_pad(NodeId id) const {
  const std::optional<ConvolutionWindow> window = window_of(id);
  if (!window) return kAbsent;
  const TensorId padded = graph_.nodes[id].inputs[0];
  return consumers_[padded].size() == 1 && !is_output(padded) ? window->pad : kAbsent;
}

bool XnnpackRules::opens(NodeId id) const {
  const std::optional<ConvolutionWindow> window = window_of(id);
  const Node& node = graph_.nodes[id];
  return window && node.op == Op::CONV_2D && window->slides[0].stride == 2 &&
         window->slides[1].stride == 2 && graph_.tensors[node.inputs[0]].shape[3] == 3 &&
         graph_.tensors[node.inputs[1]].shape[3] == 3;
}

bool XnnpackRules::closes(NodeId id) const {
  const Node& node = graph_.nodes[id];
  const bool reduces =
      (node.op == Op::MEAN || node.op == Op::SUM) && constants_.contains(node.input(1));
  return (reduces || node.op == Op::DEPTH_TO_SPACE) && is_image(node.input(0));
}

bool XnnpackRules::reduces_image(NodeId id) const {
  const Node& node = graph_.nodes[id];
  if (!closes(id) || node.op == Op::DEPTH_TO_SPACE) return false;
  std::set<int> axes;
  for (const int32_t axis : constants_.value(node.inputs[1]).to_vector<int32_t>())
    axes.insert(axis < 0 ? axis + 4 : axis);
  return axes == std::set{1, 2};
}

bool XnnpackRules::is_pointwise(NodeId id) const {
  const Node& node = graph_.nodes[id];
  // Before any other dense layer, LiteRT puts a reshape.
  if (node.op == Op::FULLY_CONNECTED)
    return node.options.as<fb::FullyConnectedOptions>().keep_dims();
  const std::optional<ConvolutionWindow> window = window_of(id);
  return window && node.op == Op::CONV_2D && is_square(*window, 1, 1) &&
         graph_.tensors[node.inputs[0]].shape[3] == graph_.tensors[node.inputs[1]].shape[3];
}

std::optional<BrokenRule> XnnpackRules::check_window(NodeId id,
                                                     const ConvolutionWindow& window) const {
  const Node& node = graph_.nodes[id];
  const int32_t size = window.slides[0].size;
  if (node.op == Op::CONV_2D) {
    if (!is_pointwise(id) && !(opens(id) && is_square(window, 3, 2))) {
      return BrokenRule{id, "convolution",
                        "it must be 1x1 at stride 1, or 3x3 at stride 2 on three channels"};
    }
  } else if ((size != 3 && size != 5) ||
             !(is_square(window, size, 1) || is_square(window, size, 2)) ||
             graph_.tensors[node.inputs[0]].shape[3] != graph_.tensors[node.inputs[1]].shape[3]) {
    return BrokenRule{id, "convolution",
                      "it must be 3x3 or 5x5, at stride 1 or 2, with no multiplier or dilation"};
  }
  const int32_t required = size / 2;
  const bool is_fused = fused_pad(id) != kAbsent;
  const auto is_even = [&](const Slide& slide) {
    if (slide.is_same) return slide.stride == 1;
    return is_fused ? slide.pad_before == required && slide.pad_after == required : required == 0;
  };
  if (std::ranges::all_of(window.slides, is_even)) return {};
  return BrokenRule{
      id, "padding",
      fmt::format("its padding must be {} on every side{}", required,
                  window.slides[0].stride > 1 ? ", from a PAD and not from SAME" : "")};
}

std::optional<BrokenRule> XnnpackRules::check_layer(NodeId id) const {
  const Node& node = graph_.nodes[id];
  if (!constants_.contains(node.input(1)) ||
      graph_.tensors[node.inputs[1]].type != DataType::kFloat32)
    return BrokenRule{id, "type", "its weights must be float constants"};
  const std::optional<ConvolutionWindow> window = window_of(id);
  if (window) return check_window(id, *window);
  const Tensor& stored = graph_.tensors[constants_.stored_as(node.inputs[1])];
  if (stored.sparsity)
    return BrokenRule{id, "op", "LiteRT keeps a sparse dense layer from XNNPACK"};
  return {};
}

std::optional<BrokenRule> XnnpackRules::check_operands(NodeId id) const {
  const Node& node = graph_.nodes[id];
  if (!is_image(node.input(0)) || !is_image(node.input(1)))
    return BrokenRule{id, "shape", "its operands must have four axes"};
  // Whichever operand is the constant, XNNPACK looks at the shape of the first.
  const bool has_constant =
      constants_.contains(node.inputs[0]) || constants_.contains(node.inputs[1]);
  if (has_constant && !is_vector(graph_.tensors[node.inputs[0]].shape))
    return BrokenRule{id, "shape", "a constant operand must come first, and be a scalar or vector"};
  return {};
}

std::optional<BrokenRule> XnnpackRules::check(NodeId id) const {
  const Node& node = graph_.nodes[id];
  if (node.outputs.size() != 1 || graph_.tensors[node.outputs[0]].type != DataType::kFloat32)
    return BrokenRule{id, "type", "only float layers have sparse kernels"};
  if (node.activation() == Activation::TANH || node.activation() == Activation::SIGN_BIT)
    return BrokenRule{id, "op", "XNNPACK does not have its fused activation"};
  if (window_of(id) || is_pointwise(id)) return check_layer(id);
  if (closes(id)) return {};
  if (node.op == Op::ADD || node.op == Op::MUL) return check_operands(id);
  const bool has_constant = constants_.contains(node.input(1));
  const bool clamps = (node.op == Op::MAXIMUM || node.op == Op::MINIMUM) && has_constant &&
                      element_count(graph_.tensors[node.inputs[1]].shape) == 1;
  const bool resizes = node.op == Op::RESIZE_BILINEAR && has_constant;
  if (!clamps && !resizes && std::ranges::count(kUnaryOps, node.op) == 0)
    return BrokenRule{id, "op", "this op has no CHW kernel"};
  if (!is_image(node.input(0))) return BrokenRule{id, "shape", "its operand must have four axes"};
  const Shape& shape = graph_.tensors[node.inputs[0]].shape;
  if (resizes && std::min(shape[1], shape[2]) == 1)
    return BrokenRule{id, "shape", "its input must be more than one pixel high and wide"};
  return {};
}

std::vector<TensorId> XnnpackRules::activations_of(NodeId id) const {
  const NodeId pad = fused_pad(id);
  std::vector<TensorId> tensors;
  for (const TensorId input : graph_.nodes[pad == kAbsent ? id : pad].inputs) {
    if (input != kAbsent && !constants_.contains(input)) tensors.push_back(input);
  }
  return tensors;
}

std::vector<NodeId> XnnpackRules::readers_of(NodeId id) const {
  std::vector<NodeId> readers = consumers_[graph_.nodes[id].outputs[0]];
  for (NodeId& reader : readers) {
    if (graph_.nodes[reader].op != Op::PAD) continue;
    for (const NodeId next : consumers_[graph_.nodes[reader].outputs[0]]) {
      if (fused_pad(next) == reader) reader = next;
    }
  }
  return readers;
}

}  // namespace pare
