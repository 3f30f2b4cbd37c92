// Each was seen in LiteRT 2.4.1. The accelerator lays every tensor out as an image: ranks 1 to 3
// as B, BC and BWC, with channels in groups of four. Most faults are in code that assumes rank 4.
#include "graph/targets/gpu/faults.h"

#include <cmath>

#include "graph/targets/forms/forms.h"
#include "runtime/ops/traits.h"
#include "runtime/ops/window.h"

namespace pare {
namespace {

// Null if there is none.
using Fault = const char*;

Fault fault_if(bool holds, Fault text) { return holds ? text : nullptr; }

int32_t batch_of(const Tensor& tensor) { return tensor.shape.empty() ? 1 : tensor.shape[0]; }

// Of an op with two operands. A constant is laid out from its last axis, as C, WC or HWC, and the
// result gets the layout of the other operand.
Fault of_broadcast(const NodeFacts& f) {
  if (f.computed_inputs() != 1) {
    return fault_if(f.out().is_quantized() && f.rank(0) != f.rank(1),
                    "it mishandles quantized operands of two ranks");
  }
  const Tensor& constant = f.in(f.in(0).is_constant() ? 0 : 1);
  const Tensor& computed = f.in(f.in(0).is_constant() ? 1 : 0);
  const int rank = rank_of(f.out().shape);
  if (!is_float(constant.type) && !constant.is_quantized() && constant.shape.size() < kImageRank &&
      element_count(constant.shape) > 1)
    return "it misreads an integer constant of under four axes";
  const bool spans_batch =
      rank < kImageRank && rank_of(constant.shape) == rank && batch_of(constant) > 1;
  const bool is_laid_out_alike = batch_of(computed) == batch_of(f.out()) &&
                                 (rank_of(computed.shape) == rank || batch_of(computed) == 1) &&
                                 (rank_of(computed.shape) > 1 || computed.shape == f.out().shape ||
                                  element_count(computed.shape) == 1);
  return fault_if(spans_batch || !is_laid_out_alike,
                  "it broadcasts a constant of this shape along the wrong axes");
}

Fault of_dense(const NodeFacts& f) {
  const Shape& x = f.in(0).shape;
  if (x.size() < 2 || x.back() != f.in(1).shape.at(1))
    return "it does not flatten a dense layer's input into rows";
  if (!f.in(1).is_constant() && f.has(2))
    return "it mishandles the bias of weights that are computed";
  const bool drops_axes =
      f.out().shape.size() < x.size() && element_count(x, 1, rank_of(x) - 1) > 1;
  return fault_if(drops_axes && !is_float(f.in(1).type),
                  "with integer weights, it does not merge the leading axes");
}

Fault of_convolution(const NodeFacts& f) {
  const Shape& filter = f.in(1).shape;
  const bool is_plain = filter.at(3) == f.in(0).shape.at(3);
  const bool is_pointwise = filter[1] == 1 && filter[2] == 1;
  if (f.node.op == Op::CONV_2D && is_pointwise && f.in(1).is_quantized() &&
      f.in(1).type != DataType::kUInt8) {
    const auto& o = f.options<fb::Conv2DOptions>();
    if (!is_plain || o.stride_h() > 1 || o.stride_w() > 1)
      return "with a 1x1 filter of signed integers, it ignores strides and groups";
  }
  if (f.node.op == Op::DEPTHWISE_CONV_2D && !is_plain && is_pointwise && f.in(0).shape[3] > 1)
    return "with a 1x1 filter, it mixes up the channels of a depth multiplier";
  return fault_if(!f.in(1).is_constant() && !is_plain,
                  "computed weights work only without groups or a depth multiplier");
}

// It works out SAME padding as for a convolution of the input, which is the smaller image.
Fault of_transposed(const NodeFacts& f) {
  const auto& o = f.options<fb::TransposeConvOptions>();
  if (o.activation() != Activation::NONE) return "it ignores the fused activation";
  for (const int axis : {1, 2}) {
    const auto padding_for = [&](const Tensor& image) {
      const int32_t stride = axis == 1 ? o.stride_h() : o.stride_w();
      return Window::of(o.padding(), image.shape.at(axis), f.in(1).shape.at(axis), stride, 1)
          .pad_before;
    };
    if (padding_for(f.in(2)) != padding_for(f.out()))
      return "at this size its SAME padding shifts the result";
  }
  return nullptr;
}

Fault of_cumsum(const NodeFacts& f) {
  const auto& o = f.options<fb::CumsumOptions>();
  if (o.exclusive() || o.reverse()) return "it ignores `exclusive` and `reverse`";
  const int32_t axis = f.constant_ints(1, "axis").at(0);
  return fault_if(axis < 0 || (axis == 0 && (f.rank() < kImageRank || batch_of(f.in(0)) == 1)),
                  "it sums along another axis");
}

Fault of_one_hot(const NodeFacts& f) {
  return fault_if(f.options<fb::OneHotOptions>().axis() != -1 || f.rank() == 0 ||
                      (f.rank() == 3 && f.in(0).shape[1] > 1),
                  "it misplaces the axes of indices of this shape");
}

Fault of_select(const NodeFacts& f) {
  return fault_if(f.rank() != 0 && f.rank() != rank_of(f.out().shape),
                  "it misreads a condition of fewer axes than the result");
}

bool has_ragged_channels(const NodeFacts& f, int32_t axis) {
  return normalize_axis(axis, f.rank()) == f.rank() - 1 && f.rank() > 1 &&
         f.in(0).shape.back() % kGpuChannelGroup != 0;
}

Fault of_reverse(const NodeFacts& f) {
  const auto is_ragged = [&](int32_t axis) {
    return has_ragged_channels(f, axis) && f.in(0).shape.back() > kGpuChannelGroup;
  };
  return fault_if(std::ranges::any_of(f.constant_ints(1, "axis"), is_ragged),
                  "it reverses channels rightly only in whole groups of four");
}

Fault of_op(const NodeFacts& f) {
  using enum Op;
  switch (f.node.op) {
    case FULLY_CONNECTED:
      return of_dense(f);
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
      return of_convolution(f);
    case TRANSPOSE_CONV:
      return of_transposed(f);
    case CUMSUM:
      return of_cumsum(f);
    case ONE_HOT:
      return of_one_hot(f);
    case SELECT_V2:
      return of_select(f);
    case REVERSE_V2:
      return of_reverse(f);
    case SOFTMAX:
    case TOPK_V2:
      return fault_if(f.rank() == 1, "it takes a vector for a batch of single values");
    case CONCATENATION:
      return fault_if(f.node.inputs.size() == 1, "it does not copy a single part");
    case GATHER:
      return fault_if(f.options<fb::GatherOptions>().batch_dims() != 0, "it ignores `batch_dims`");
    case TRANSPOSE:
      return fault_if(std::ranges::min(f.constant_ints(1, "permutation")) < 0,
                      "it fails on a negative axis");
    case PAD:
    case PADV2:
    case MIRROR_PAD:
      if (!is_float(f.in(0).type) && !f.in(0).is_quantized()) return "it pads only real numbers";
      return fault_if(f.rank() == 3 && (batch_of(f.in(0)) > 1 || batch_of(f.out()) > 1),
                      "it pads three axes rightly only if the first stays at size 1");
    case LEAKY_RELU: {
      const float slope = f.options<fb::LeakyReluOptions>().alpha();
      return fault_if(slope < 0 || slope > 1, "its slope must be between 0 and 1");
    }
    case PRELU:
      return fault_if(batch_of(f.in(0)) > 1 && element_count(f.in(1).shape) != f.in(1).shape.back(),
                      "it fails on a batch with a slope for each position");
    case DEQUANTIZE:
      return fault_if(f.in(0).is_constant() && f.in(0).is_quantized() && f.rank() < kImageRank &&
                          batch_of(f.in(0)) > 1,
                      "it lays a constant of this shape out along the wrong axes");
    case CAST:
      return fault_if(f.in(0).is_quantized(), "it casts the real values, and not the stored ones");
    case EMBEDDING_LOOKUP:
      return fault_if(f.in(1).is_quantized() && !f.in(1).quantization.per_channel(),
                      "it needs a scale for each row of the table");
    default:
      return is_elementwise(f.node.op) && f.node.inputs.size() == 2 ? of_broadcast(f) : nullptr;
  }
}

Fault of_operands(const NodeFacts& f) {
  const Op op = f.node.op;
  for (const Tensor* tensor : f.tensors()) {
    if (!tensor->is_constant() && element_count(tensor->shape) == 0)
      return "it has no empty tensors";
  }
  if (f.reads_a_tensor_twice() && op != Op::ADD && op != Op::MUL && op != Op::CONCATENATION)
    return "it aborts on a node that reads one tensor twice";
  const auto is_idle = [&](TensorId id) {
    const auto reads = [&](const Node& node) { return std::ranges::count(node.inputs, id) > 0; };
    return f.graph.tensors[id].is_quantized() && std::ranges::count(f.graph.outputs, id) == 0 &&
           std::ranges::none_of(f.graph.nodes, reads);
  };
  if (f.node.outputs.size() > 1 && std::ranges::any_of(f.node.outputs, is_idle))
    return "it crashes on a quantized result that nothing reads";
  const bool is_layer =
      op == Op::CONV_2D || op == Op::DEPTHWISE_CONV_2D || op == Op::FULLY_CONNECTED;
  return fault_if(is_layer && f.has(2) && !f.in(2).is_constant(),
                  "it aborts on a bias that is computed");
}

// Null unless exactly one node reads the result.
const Node* only_reader(const NodeFacts& f) {
  const Node* found = nullptr;
  for (const Node& node : f.graph.nodes) {
    if (std::ranges::count(node.inputs, f.node.outputs.at(0)) == 0) continue;
    if (found) return nullptr;
    found = &node;
  }
  return found;
}

bool is_pool(Op op) { return op == Op::MAX_POOL_2D || op == Op::AVERAGE_POOL_2D; }

// The node that takes over this padding as its own, which it fills with zeros or leaves out.
const Node* absorber_of_padding(const NodeFacts& f) {
  if ((f.node.op != Op::PAD && f.node.op != Op::PADV2) || f.rank() < 3) return nullptr;
  const Node* reader = only_reader(f);
  if (!reader) return nullptr;
  const Shape& x = f.in(0).shape;
  const Shape& y = f.out().shape;
  const bool is_spatial = x.front() == y.front() && x.back() == y.back();
  const bool slides =
      is_pool(reader->op) || reader->op == Op::CONV_2D || reader->op == Op::DEPTHWISE_CONV_2D;
  const bool adds_channels = reader->op == Op::ADD && std::equal(x.begin(), x.end() - 1, y.begin());
  return (is_spatial && slides) || adds_channels ? reader : nullptr;
}

bool is_rectified(const NodeFacts& f) {
  return std::ranges::any_of(f.graph.nodes, [&](const Node& node) {
    return std::ranges::count(node.outputs, f.node.inputs[0]) > 0 &&
           (node.op == Op::RELU || node.op == Op::RELU6 || node.activation() == Activation::RELU ||
            node.activation() == Activation::RELU6);
  });
}

// It merges padding, and constant factors and terms, into the layer beside them.
Fault of_merging(const NodeFacts& f) {
  const Node* absorber = absorber_of_padding(f);
  if (absorber && (f.node.op == Op::PADV2 || absorber->op == Op::AVERAGE_POOL_2D))
    return "it merges the padding into the next node, and loses its values";
  if (f.node.outputs.empty() || std::ranges::count(f.graph.outputs, f.node.outputs[0]) == 0)
    return nullptr;
  const Node* reader = only_reader(f);
  const auto is_affine = [&](const Node& node) {
    return (node.op == Op::ADD || node.op == Op::MUL) &&
           NodeFacts{f.graph, node}.computed_inputs() == 1;
  };
  const bool is_merged =
      absorber || (reader && ((is_affine(f.node) && LayerSlots::of(reader->op)) ||
                              (LayerSlots::of(f.node.op) && is_affine(*reader))));
  return fault_if(is_merged, "it merges the node with the next, and never writes this output");
}

// These give the right result on many inputs, such as probabilities.
Fault on_negative_values(const NodeFacts& f) {
  constexpr Fault kPadded = "the zeros that fill the last group of four channels may win";
  if (f.node.op == Op::ARG_MAX)
    return fault_if(has_ragged_channels(f, f.constant_ints(1, "axis").at(0)), kPadded);
  if (f.node.op == Op::TOPK_V2) return fault_if(has_ragged_channels(f, -1), kPadded);
  if (const Node* absorber = absorber_of_padding(f))
    return fault_if(is_pool(absorber->op) && !is_rectified(f), "the pool after it skips the zeros");
  if (f.node.op != Op::POW || !f.in(1).is_constant()) return nullptr;
  const std::vector<float> exponents = f.in(1).values().to_vector<float>();
  const bool is_unrolled = exponents.size() == 1 && (exponents[0] == 2 || exponents[0] == 3);
  const auto is_whole = [](float exponent) { return exponent == std::round(exponent); };
  return fault_if(!is_unrolled && std::ranges::any_of(exponents, is_whole),
                  "only the exponents 2 and 3 take a negative base");
}

}  // namespace

std::optional<Caution> gpu_fault(const NodeFacts& facts) {
  for (const auto find : {of_operands, of_op, of_merging}) {
    if (const Fault fault = find(facts))
      return Caution{.text = fmt::format("the GPU gets it wrong: {}", fault),
                     .changes_results = true};
  }
  const Fault fault = on_negative_values(facts);
  if (!fault) return std::nullopt;
  return Caution{.text = fmt::format("the GPU gets it wrong for negative values: {}", fault),
                 .is_worth_mending = true};
}

}  // namespace pare
