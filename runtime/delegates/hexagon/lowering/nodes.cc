#include "runtime/delegates/hexagon/lowering/nodes.h"

#include <algorithm>

#include "runtime/delegates/hexagon/lowering/families.h"
#include "runtime/delegates/hexagon/lowering/sweeps.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/unary.h"

namespace pare::hexagon {
namespace {

// Beyond three axes the host repeats instructions, which must not run into the millions.
constexpr int kLargestRank = 6;
// The kernel's division is exact up to here.
constexpr int64_t kLargestPool = int64_t{1} << 22;

struct Rule {
  std::vector<Op> ops;
  Lowering* lower;
  std::string_view kernel;
  // The operands that are weights or settings, and not activations.
  uint32_t constants = 0;
};

const Rule* find_rule(const Node& node) {
  static const Rule kLookup = {{}, lower_unary, "hvx lookup"};
  static const std::vector<Rule> kRules = {
      {{Op::CONV_2D}, lower_convolution, "hvx matrix", operands(1, 2)},
      {{Op::DEPTHWISE_CONV_2D}, lower_convolution, "hvx depthwise", operands(1, 2)},
      {{Op::TRANSPOSE_CONV}, lower_transposed_convolution, "hvx matrix", operands(0, 1, 3)},
      {{Op::FULLY_CONNECTED}, lower_dense, "hvx matrix", operands(1, 2)},
      {{Op::AVERAGE_POOL_2D, Op::MAX_POOL_2D}, lower_pool, "hvx pool"},
      {{Op::MEAN, Op::SUM, Op::REDUCE_MAX}, lower_reduction, "hvx pool", operands(1)},
      {{Op::ADD, Op::SUB, Op::MUL, Op::SQUARED_DIFFERENCE, Op::PRELU, Op::MINIMUM, Op::MAXIMUM},
       lower_binary,
       "hvx binary"},
      {{Op::RESHAPE, Op::SQUEEZE, Op::EXPAND_DIMS}, lower_reshape, "reshape", operands(1)},
      {{Op::SLICE, Op::STRIDED_SLICE, Op::TRANSPOSE, Op::REVERSE_V2, Op::BROADCAST_TO,
        Op::SPACE_TO_DEPTH, Op::DEPTH_TO_SPACE},
       lower_rearrangement,
       "copy",
       operands(1, 2, 3)},
      {{Op::CONCATENATION, Op::PACK}, lower_join, "copy"},
      {{Op::SPLIT}, lower_split, "copy", operands(0)},
      {{Op::SPLIT_V, Op::UNPACK}, lower_split, "copy", operands(1, 2)},
      {{Op::PAD, Op::PADV2}, lower_pad, "copy", operands(1, 2)},
      {{Op::MIRROR_PAD}, lower_mirror_pad, "copy", operands(1)},
      {{Op::RESIZE_BILINEAR, Op::RESIZE_NEAREST_NEIGHBOR}, lower_resize, "hvx resize", operands(1)},
      {{Op::SOFTMAX}, lower_softmax, "scalar softmax"},
      {{Op::L2_NORMALIZATION}, lower_normalization, "scalar normalize"},
      {{Op::ARG_MAX, Op::ARG_MIN}, lower_search, "scalar search", operands(1)},
  };
  if (is_unary(node.op) || node.op == Op::QUANTIZE) return &kLookup;

  const auto found = std::ranges::find_if(
      kRules, [&](const Rule& rule) { return std::ranges::count(rule.ops, node.op) > 0; });
  return found == kRules.end() ? nullptr : &*found;
}

void check_size(const Value& value, std::string_view role) {
  require(value.size() > 0, "its {} is empty", role);
  require(value.rank() <= kLargestRank, "its {} has rank {}, and the DSP takes at most {}", role,
          value.rank(), kLargestRank);
  require(std::cmp_less_equal(value.bytes(), kLargestTensorBytes), "its {} is larger than {} MiB",
          role, kLargestTensorBytes >> 20);
}

void check_zero_point(const Value& value, std::string_view role) {
  const int64_t zero_point = value.quantization->zero_points[0];
  require(
      zero_point >= pare::range_of(value.type).min && zero_point <= pare::range_of(value.type).max,
      "the zero point of its {} is outside the range of {}", role, name_of(value.type));
}

void check_activations(const Value& value, std::string_view role) {
  require(is_8bit(value.type), "its {} is {}, and the DSP takes only uint8 and int8", role,
          name_of(value.type));
  require(value.is_quantized() && !value.quantization->per_channel(),
          "its {} needs one scale and zero point", role);
  require(!value.is_variable, "its {} is a variable", role);
  check_zero_point(value, role);
  check_size(value, role);
}

void check_window(const Geometry& g) {
  const auto span = [](const Window& window) {
    return static_cast<double>(Extent::of(window).size);
  };
  require(span(g.height) * span(g.width) * g.batch * g.in_channels <= kLargestTensorBytes,
          "with its padding, its input is larger than {} MiB", kLargestTensorBytes >> 20);
  require(int64_t{g.height.size} * g.width.size <= kLargestPool, "its window has over {} taps",
          kLargestPool);
}

void check_node(const GraphView& graph, const OpContext& context) {
  const Node& node = *context.node;
  const Rule* rule = find_rule(node);
  if (!rule) fail("the DSP has no kernel for {}", op_name(node));
  const auto is_setting = [&](size_t i) { return i < 32 && ((rule->constants >> i) & 1U) != 0; };
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (context.inputs[i] && !is_setting(i)) check_activations(context.in(i), "input");
  }
  for (const Value* output : context.outputs) {
    rule->lower == lower_search ? check_size(*output, "output")
                                : check_activations(*output, "output");
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!context.inputs[i] || !is_setting(i)) continue;
    require(graph.is_constant(node.inputs[i]), "its operand {} must be a constant", i);
    if (context.in(i).is_quantized()) check_zero_point(context.in(i), "weights");
  }
  if (rule->lower == lower_pool) check_window(pooling_geometry(node, context.in().shape));
  if (rule->lower == lower_convolution)
    check_window(convolution_geometry(node, context.in(0).shape, context.in(1).shape));
  // The DSP does what the reference kernel does, so whatever that refuses is refused here too.
  find_op(node)->prepare(context);
}

}  // namespace

Refusal refusal_for(const GraphView& graph, NodeId node) {
  try {
    check_node(graph, graph.context(node));
  } catch (const Error& rule) {
    return rule.what();
  }
  return std::nullopt;
}

Program compile_program(const GraphView& graph, const Partition& partition) {
  ProgramBuilder program(graph, partition);
  for (const NodeId id : partition.nodes) {
    const OpContext& context = graph.context(id);
    const Rule& rule = *find_rule(*context.node);
    program.name_kernel(rule.kernel);
    with_context([&] { return graph.subgraph().describe(*context.node); },
                 [&] { rule.lower(program, context); });
    program.end_node();
  }
  return std::move(program).finish();
}

}  // namespace pare::hexagon
