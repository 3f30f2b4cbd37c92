// Highway includes this file once for each instruction set.
#include "runtime/delegates/simd/kernels.h"

#include <bit>
#include <numbers>
#include <utility>

#include "runtime/base/system.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/delegates/simd/kernels.cc"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define PARE_UNROLL _Pragma("GCC unroll 32")
#define PARE_INLINE_LAMBDA __attribute__((always_inline)) HWY_ATTR

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4 || \
    (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)
HWY_BEFORE_NAMESPACE();
namespace pare::simd::HWY_NAMESPACE {
namespace {

#include "runtime/delegates/simd/vector-inl.h"
// These use the helpers above,
#include "runtime/delegates/simd/curves-inl.h"
#include "runtime/delegates/simd/tile-inl.h"
// and these use them in turn.
#include "runtime/delegates/simd/channels-inl.h"
#include "runtime/delegates/simd/dense-inl.h"
#include "runtime/delegates/simd/grid-inl.h"
#include "runtime/delegates/simd/layout-inl.h"
#include "runtime/delegates/simd/lookup-inl.h"
#include "runtime/delegates/simd/map-inl.h"
#include "runtime/delegates/simd/pairs-inl.h"
#include "runtime/delegates/simd/product-inl.h"
#include "runtime/delegates/simd/sweep-inl.h"
// These use the windows of sweep-inl.h.
#include "runtime/delegates/simd/pooling-inl.h"
#include "runtime/delegates/simd/unfold-inl.h"
#include "runtime/delegates/simd/winograd-inl.h"

template <class Product, class Small, class Large>
CellKernels cell_kernels(decltype(CellKernels::sum_channels) sum_channels) {
  using Cells = typename Product::Cells;
  return {.blocks = all_block_kernels<Product>(),
          .dense = dense_kernels<Product, OutputOf<Product>>(),
          .depthwise = {{{depthwise<Small, 1>, depthwise<Small, 2>},
                         {depthwise<Large, 1>, depthwise<Large, 2>}}},
          .weighted_sum = fold_windows<Cells, Fold::kWeightedSum>,
          .average = average<Cells>,
          .maximum = maximum<Cells>,
          .map = map<Cells>,
          .resize = resize<Cells>,
          .sum_planes = sum_planes<Cells>,
          .sum_channels = sum_channels};
}

template <bool kHasDotProduct>
Kernels kernels(const char* name) {
  using Dot = std::conditional_t<kHasDotProduct, NativeDot, WideningDot>;
  Kernels all{
      .name = name,
      .lanes = kLanes,
      .has_dot_product = kHasDotProduct,
      .input_offset = kInputOffset,
      .floats = cell_kernels<FloatProduct, FloatFilter<3>, FloatFilter<5>>(sum_float_channels),
      .bytes =
          cell_kernels<Dot, ByteFilter<Dot, 3, 1>, ByteFilter<Dot, 5, 1>>(sum_byte_channels<Dot>),
      .pairs = pair_kernels(std::make_integer_sequence<int, kPairVectors>()),
      .hybrid = dense_kernels<Dot, HybridOutput>(),
      .two_term_depthwise = {depthwise<ByteFilter<Dot, 3, 2>, 1>,
                             depthwise<ByteFilter<Dot, 3, 2>, 2>},
      .narrow_depthwise = narrow_depthwise,
      .tall_depthwise = tall_depthwise,
      .unfold = unfold,
      .weave = weave,
      .to_winograd = to_winograd,
      .from_winograd = from_winograd,
      .to_planes = to_planes,
      .from_planes = from_planes,
      .extent = extent,
      .fake_quantize = fake_quantize,
      .quantize = quantize,
      .quantize_pixels = quantize_pixels,
      .dequantize = dequantize,
      .look_up = look_up<ShuffledTable>,
      .normalize = normalize,
      .exponentiate = {exponentiate<1>, exponentiate<2>, exponentiate<kDenseVectors>}};
#if HWY_TARGET == HWY_AVX3
  if (kHasDotProduct && __builtin_cpu_supports("avx512vbmi")) all.look_up = look_up<PermutedTable>;
#endif
  return all;
}

}  // namespace
}  // namespace pare::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace pare::simd {
namespace {

// Highway's own detection knows neither AVX-VNNI nor the Arm dot product.
std::vector<Kernels> detect_kernels() {
  std::vector<Kernels> found;
#ifdef __x86_64__
  [[maybe_unused]] const bool avx2 = __builtin_cpu_supports("avx2") &&
                                     __builtin_cpu_supports("fma") &&
                                     __builtin_cpu_supports("bmi2");
#if HWY_TARGETS & HWY_AVX3
  if (avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    if (__builtin_cpu_supports("avx512vnni")) found.push_back(N_AVX3::kernels<true>("avx512-vnni"));
    found.push_back(N_AVX3::kernels<false>("avx512"));
  }
#endif
#if HWY_TARGETS & HWY_AVX2
  if (avx2) {
    std::array<unsigned, 4> leaf{};
    __get_cpuid_count(7, 1, &leaf[0], &leaf[1], &leaf[2], &leaf[3]);
    if (leaf[0] & bit_AVXVNNI) found.push_back(N_AVX2::kernels<true>("avx2-vnni"));
    found.push_back(N_AVX2::kernels<false>("avx2"));
  }
#endif
#if HWY_TARGETS & HWY_SSE4
  if (__builtin_cpu_supports("sse4.2")) found.push_back(N_SSE4::kernels<false>("sse4"));
#endif
#elif defined(__aarch64__)
  if (has_arm_dot_product()) found.push_back(N_NEON::kernels<true>("neon-dot"));
  found.push_back(N_NEON::kernels<false>("neon"));
#endif
  return found;
}

}  // namespace

const std::vector<Kernels>& available_kernels() {
  static const std::vector<Kernels> kKernels = detect_kernels();
  return kKernels;
}

}  // namespace pare::simd
#endif
