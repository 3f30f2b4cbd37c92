#include "runtime/delegates/simd/rival_cycles.h"

#include "runtime/delegates/simd/lowering.h"
#include "runtime/ops/traits.h"

namespace pare::simd {
namespace {

// Each of its nodes goes over whole tensors, which lie in the second cache at best.
constexpr double kStreamedBytesPerCycle = 24;

double size_of_all(const OpContext& context) {
  double size = 0;
  for (const Value* output : context.outputs) size += static_cast<double>(output->size());
  return size;
}

// The products or comparisons that go into each output.
double terms_of(const OpContext& context) {
  const Op op = context.node->op;
  if (is_patch_layer(op)) return static_cast<double>(context.in(1).size()) / context.out().dim(-1);
  if (op == Op::TRANSPOSE_CONV) {
    const Value& input = context.in(2);
    return static_cast<double>(context.in(1).size()) * static_cast<double>(input.size()) /
           input.dim(-1) / size_of_all(context);
  }
  if (op == Op::BATCH_MATMUL)
    return context.in().dim(context.options<fb::BatchMatMulOptions>().transpose_a() ? -2 : -1);
  if (op == Op::MEAN || op == Op::SUM)
    return static_cast<double>(context.in().size()) / size_of_all(context);
  if (op != Op::AVERAGE_POOL_2D && op != Op::MAX_POOL_2D) return 1;
  const Geometry g = pooling_geometry(*context.node, context.in().shape);
  return 1.0 * g.height.size * g.width.size;
}

// XNNPACK puts channels in the lanes, so the last vector of each pixel may be partly empty.
double vectors_of(const OpContext& context, const Kernels& kernels) {
  const int32_t channels = context.out().rank() > 0 ? context.out().dim(-1) : 1;
  return size_of_all(context) / channels * divide_up(channels, kernels.lanes);
}

// For one vector of products. The peak is 0.5.
double cycles_per_term(const OpContext& context, const Kernels& kernels) {
  constexpr double kNearPeak = 0.57;
  // A dot product instruction does four terms at once. On x86 it uses those only with AVX-512.
  constexpr double kWithDotProduct = 0.18;
  constexpr int kAvx512Lanes = 16;
  const bool uses_dot_product =
      kernels.has_dot_product && (kernels.input_offset != 0 || kernels.lanes == kAvx512Lanes);
  const bool has_8bit_kernel = LayerSlots::of(context.node->op) && is_8bit(context.in(1).type) &&
                               (context.in(1).type == DataType::kInt8 || kernels.input_offset != 0);
  return has_8bit_kernel && uses_dot_product ? kWithDotProduct : kNearPeak;
}

double product_cycles(const OpContext& context, const Kernels& kernels) {
  // Loading the bias, clamping and storing.
  constexpr double kPerVector = 3;
  // With few pixels, the time goes into fetching the weights.
  constexpr double kWeightBytesPerCycle = 32;
  // Its 8-bit kernels take each tap's channels eight at a time, and its float ones spend about one
  // channel's time on finding the tap.
  constexpr int32_t kByteChannelsAtOnce = 8;
  const Value& weights = context.in(1);
  const int32_t depth = weights.dim(-1);
  const double padding =
      (is_8bit(weights.type) ? round_up(depth, kByteChannelsAtOnce) : depth + 1.0) / depth;
  const double per_vector =
      terms_of(context) * padding * cycles_per_term(context, kernels) + kPerVector;
  // A hybrid layer reads its input once for the range, and again to round it.
  const bool is_hybrid = is_8bit(weights.type) && context.in().type == DataType::kFloat32;
  const double rounding =
      is_hybrid ? 2 * static_cast<double>(context.in().bytes()) / kStreamedBytesPerCycle : 0;
  return rounding + std::max(vectors_of(context, kernels) * per_vector,
                             static_cast<double>(context.in(1).bytes()) / kWeightBytesPerCycle);
}

double depthwise_cycles(const OpContext& context, const Kernels& kernels) {
  // Beyond 5x5, or with a multiplier, each input channel becomes a convolution of its own.
  constexpr double kMostTaps = 25;
  // Such a convolution takes each tap on its own, and pads an 8-bit one to eight channels.
  constexpr double kPerLoneFloat = 1.5;
  constexpr double kPerLoneByte = 5;
  // Each tap loads both of its operands, and 8-bit ones are widened too.
  constexpr double kPerFloatTap = 0.8;
  constexpr double kPerByteTap = 1.5;
  const double taps = terms_of(context);
  const int32_t channels = context.out().dim(-1);
  const double pixels = size_of_all(context) / channels;
  if (taps > kMostTaps || channels != context.in().dim(-1))
    return taps * pixels * context.in().dim(-1) *
           (is_8bit(context.in().type) ? kPerLoneByte : kPerLoneFloat);
  const double per_tap = context.out().is_quantized() ? kPerByteTap : kPerFloatTap;
  return taps * (vectors_of(context, kernels) * per_tap + pixels);
}

double elementwise_cycles(const OpContext& context, const Kernels& kernels) {
  // A load, an operation and a store; or a polynomial for the exponential.
  constexpr double kPerVector = 3;
  constexpr double kPerCurvedVector = 12;
  const Op op = context.node->op;
  const bool is_curve =
      op == Op::LOGISTIC || op == Op::ELU || op == Op::TANH || op == Op::GELU || op == Op::SOFTMAX;
  auto bytes = static_cast<double>(context.out().bytes());
  for (const Value* input : context.inputs)
    bytes += input ? static_cast<double>(input->bytes()) : 0;
  return std::max(size_of_all(context) / kernels.lanes * (is_curve ? kPerCurvedVector : kPerVector),
                  bytes / kStreamedBytesPerCycle);
}

// Pooling, resizing and transposing stop at 128 bits.
double window_cycles(const OpContext& context) {
  constexpr double kTermsPerCycle = 6;
  constexpr double kTermsToFinish = 2;
  return size_of_all(context) * (terms_of(context) + kTermsToFinish) / kTermsPerCycle;
}

}  // namespace

double reference_cycles(const OpContext& context) {
  constexpr double kPerNode = 200;
  constexpr double kPerCopiedValue = 0.3;
  // The kernels are plain loops, with index arithmetic for each value.
  constexpr double kPerValue = 4;
  constexpr double kPerTerm = 0.5;
  const bool only_copies = !is_elementwise(context.node->op) && terms_of(context) == 1;
  return kPerNode + size_of_all(context) *
                        (only_copies ? kPerCopiedValue : kPerValue + kPerTerm * terms_of(context));
}

double xnnpack_cycles(const OpContext& context, const Kernels& kernels) {
  constexpr double kPerNode = 150;
  const Op op = context.node->op;
  const bool is_depthwise = op == Op::DEPTHWISE_CONV_2D ||
                            (op == Op::CONV_2D && context.in(1).dim(-1) != context.in().dim(-1));
  if (is_depthwise) return kPerNode + depthwise_cycles(context, kernels);
  if (LayerSlots::of(op) || op == Op::BATCH_MATMUL)
    return kPerNode + product_cycles(context, kernels);
  const bool has_window = terms_of(context) > 1 || op == Op::RESIZE_BILINEAR || op == Op::TRANSPOSE;
  return kPerNode + (has_window ? window_cycles(context) : elementwise_cycles(context, kernels));
}

}  // namespace pare::simd
