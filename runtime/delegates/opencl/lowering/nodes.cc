#include "runtime/delegates/opencl/lowering/nodes.h"

#include "runtime/delegates/opencl/lowering/families.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/traits.h"
#include "runtime/ops/transposed_and_3d.h"
#include "runtime/ops/unary.h"

namespace pare::opencl {
namespace {

Lowering* lowering_of(const Node& node) {
  if (is_unary(node.op)) return lower_unary;
  if (is_reshape(node.op)) return lower_reshape;
  switch (node.op) {
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D:
      return lower_convolution;
    case Op::TRANSPOSE_CONV:
      return lower_transposed_convolution;
    case Op::CUSTOM:
      return node.custom_name == kMediaPipeTransposedConvolution ? lower_transposed_convolution
                                                                 : nullptr;
    case Op::FULLY_CONNECTED:
      return lower_dense;
    case Op::BATCH_MATMUL:
      return lower_batch_product;
    case Op::ADD:
    case Op::SUB:
    case Op::MUL:
    case Op::DIV:
    case Op::POW:
    case Op::SQUARED_DIFFERENCE:
    case Op::MAXIMUM:
    case Op::MINIMUM:
    case Op::PRELU:
      return lower_binary;
    case Op::ADD_N:
      return lower_add_n;
    case Op::QUANTIZE:
      return lower_quantize;
    case Op::DEQUANTIZE:
    case Op::CAST:
      return lower_to_float;
    case Op::AVERAGE_POOL_2D:
    case Op::MAX_POOL_2D:
      return lower_pool;
    case Op::MEAN:
    case Op::SUM:
    case Op::REDUCE_MAX:
    case Op::REDUCE_MIN:
      return lower_reduction;
    case Op::SOFTMAX:
    case Op::LOG_SOFTMAX:
    case Op::L2_NORMALIZATION:
      return lower_normalization;
    case Op::ARG_MAX:
    case Op::ARG_MIN:
      return lower_search;
    case Op::SLICE:
    case Op::STRIDED_SLICE:
    case Op::TRANSPOSE:
    case Op::TILE:
    case Op::REVERSE_V2:
    case Op::BROADCAST_TO:
    case Op::SPACE_TO_DEPTH:
    case Op::DEPTH_TO_SPACE:
      return lower_rearrangement;
    case Op::CONCATENATION:
    case Op::PACK:
      return lower_join;
    case Op::SPLIT:
    case Op::SPLIT_V:
    case Op::UNPACK:
      return lower_split;
    case Op::PAD:
    case Op::PADV2:
      return lower_pad;
    case Op::MIRROR_PAD:
      return lower_mirror_pad;
    case Op::GATHER:
      return lower_gather;
    case Op::SPACE_TO_BATCH_ND:
      return lower_space_to_batch;
    case Op::BATCH_TO_SPACE_ND:
      return lower_batch_to_space;
    case Op::RESIZE_BILINEAR:
    case Op::RESIZE_NEAREST_NEIGHBOR:
      return lower_resize;
    default:
      return nullptr;
  }
}

void check_operand(const Value& value) {
  // An empty list of axes or sizes is a setting, and never goes to the device.
  require(value.size() > 0 || is_index(value.type), "it has an empty tensor");
  if (!value.is_quantized()) return;
  const IntegerRange range = range_of(value.type);
  for (const int64_t zero_point : value.quantization->zero_points)
    require(zero_point >= range.min && zero_point <= range.max, "a zero point is out of range");
}

void check_node(const GraphView& graph, NodeId id, size_t largest_buffer) {
  const OpContext& context = graph.context(id);
  Lowering* lower = lowering_of(*context.node);
  if (!lower) fail("it has no kernel for {}", op_name(*context.node));
  for (const Value* input : context.inputs) {
    if (input) check_operand(*input);
  }
  const Partition alone{{id}};
  PlanBuilder plan(graph, alone, largest_buffer);
  for (const TensorId output : context.node->outputs) {
    check_operand(graph.value(output));
    lower == lower_search ? plan.slot_of_result(output) : plan.slot_of(output);
  }
  // The device does what the reference kernel does, so whatever that refuses is refused here too.
  prepare(*find_op(*context.node), context);
  lower(plan, context);
}

}  // namespace

void require_constant(const PlanBuilder& plan, const OpContext& context, size_t operand) {
  const TensorId tensor = context.node->input(operand);
  require(tensor == kAbsent || plan.graph().is_constant(tensor),
          "its operand {} must be a constant", operand);
}

Slide slide_of(const Window& window) {
  const int64_t reach = int64_t{window.output} * window.stride +
                        int64_t{window.size} * window.dilation + window.pad_before;
  require(reach <= kLargestCount, "its window or its stride is too large");
  return {window.input,  window.output,   window.size,
          window.stride, window.dilation, window.pad_before};
}

Refusal refusal_for(const GraphView& graph, NodeId node, size_t largest_buffer) {
  try {
    check_node(graph, node, largest_buffer);
    return std::nullopt;
  } catch (const Error& rule) {
    return rule.what();
  }
}

Plan make_plan(const GraphView& graph, const Partition& partition, size_t largest_buffer) {
  PlanBuilder plan(graph, partition, largest_buffer);
  for (size_t place = 0; place < partition.nodes.size(); ++place) {
    plan.begin_node(place);
    const OpContext& context = graph.context(plan.node());
    if (!plan.is_fused(plan.node())) lowering_of (*context.node)(plan, context);
  }
  return std::move(plan).finish();
}

}  // namespace pare::opencl
