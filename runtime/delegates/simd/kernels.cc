// Highway includes this file once for each instruction set.
#include "runtime/delegates/simd/kernels.h"

#include <bit>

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
// These use the helpers above.
#include "runtime/delegates/simd/layout-inl.h"
#include "runtime/delegates/simd/map-inl.h"
#include "runtime/delegates/simd/product-inl.h"
#include "runtime/delegates/simd/sweep-inl.h"

template <class Product, class Small, class Large>
CellKernels cell_kernels() {
  using Cells = typename Product::Cells;
  return {
      all_block_kernels<Product>(),
      {{{depthwise<Small, 1>, depthwise<Small, 2>}, {depthwise<Large, 1>, depthwise<Large, 2>}}},
      fold_windows<Cells, Fold::kWeightedSum>,
      fold_windows<Cells, Fold::kAverage>,
      fold_windows<Cells, Fold::kMaximum>,
      map<Cells>,
      resize<Cells>,
      sum_planes<Cells>};
}

template <bool kHasDotProduct>
Kernels kernels(const char* name) {
  using Dot = std::conditional_t<kHasDotProduct, NativeDot, WideningDot>;
  return {name,
          kLanes,
          kHasDotProduct,
          kInputOffset,
          cell_kernels<FloatProduct, FloatFilter<3>, FloatFilter<5>>(),
          cell_kernels<Dot, ByteFilter<Dot, 3, 1>, ByteFilter<Dot, 5, 1>>(),
          {depthwise<ByteFilter<Dot, 3, 2>, 1>, depthwise<ByteFilter<Dot, 3, 2>, 2>},
          narrow_depthwise,
          unfold,
          to_planes,
          from_planes,
          extent,
          fake_quantize};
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
