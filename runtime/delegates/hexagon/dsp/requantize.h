#pragma once

#include "runtime/delegates/hexagon/dsp/hvx.h"

// Requantizer, on vectors. The scaling stops one bit short, at half steps, because the last bit's
// rounding comes free with adding the zero point.
namespace pare::hexagon {

// (value * mantissa + 2^30) >> 31
inline Vector high_product(Vector value, Vector mantissa) {
  return Q6_Vw_vmpyoacc_VwVwVh_s1_rnd_sat_shift(Q6_Vw_vmpye_VwVuh(value, mantissa), value,
                                                mantissa);
}

// Negative values are lowered by one, so that their ties round away from zero.
inline Vector shift_to_half_steps(Vector product, Vector down) {
  return Q6_Vw_vasr_VwVw(Q6_Vw_vasracc_VwVwR(product, product, 31), down);
}

// Larger values and larger shifts saturate an 8-bit output anyway, and these cannot overflow.
inline constexpr int32_t kLargestSum = 1 << 12;
inline constexpr int32_t kLargestShift = 16;

// Unless `amplifies`, no lane of `down` may be negative.
inline Vector half_steps(Vector sums, Vector mantissa, Vector down, bool amplifies) {
  if (!amplifies) return shift_to_half_steps(high_product(sums, mantissa), down);
  const Vector bounded =
      Q6_Vw_vmax_VwVw(Q6_Vw_vmin_VwVw(sums, splat_words(kLargestSum)), splat_words(-kLargestSum));
  const Vector up = Q6_Vw_vmin_VwVw(Q6_V_vnot_V(down), splat_words(kLargestShift));
  const auto goes_up = Q6_Q_vcmp_gt_VwVw(Q6_V_vzero(), down);
  const Vector product =
      high_product(Q6_V_vmux_QVV(goes_up, Q6_Vw_vasl_VwVw(bounded, up), sums), mantissa);
  return Q6_V_vmux_QVV(goes_up, Q6_Vw_vadd_VwVw(product, product),
                       shift_to_half_steps(product, down));
}

// The same for a Requantizer that rounds once. The sums' sizes are scaled without any rounding.
inline Vector exact_half_steps(Vector sums, Vector mantissa, Vector down, bool amplifies) {
  Vector sizes = Q6_Vw_vabs_Vw_sat(sums);
  if (amplifies) {
    const Vector zero = Q6_V_vzero();
    const Vector up = Q6_Vw_vmin_VwVw(Q6_Vw_vsub_VwVw(zero, down), splat_words(kLargestShift));
    const Vector raised = Q6_Vw_vasl_VwVw(Q6_Vw_vmin_VwVw(sizes, splat_words(kLargestSum)), up);
    sizes = Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VwVw(zero, down), raised, sizes);
    down = Q6_Vw_vmax_VwVw(down, zero);
  }
  const Vector product =
      Q6_Vw_vmpyoacc_VwVwVh_s1_sat_shift(Q6_Vw_vmpye_VwVuh(sizes, mantissa), sizes, mantissa);
  // Flipping all bits gives one less than the negative, so that ties round away from zero.
  return Q6_V_vxor_VV(Q6_Vw_vasr_VwVw(product, down), Q6_Vw_vasr_VwR(sums, 31));
}

// One Scale for all lanes.
class UniformScale {
 public:
  explicit UniformScale(Scale scale)
      : mantissa_(splat_words(scale.mantissa)),
        down_(splat_words(scale.down)),
        amplifies_(scale.down < 0) {}

  Wide half_steps_of(const Wide& sums) const {
    if (amplifies_)
      return Wide::from([&](int j) { return half_steps(sums[j], mantissa_, down_, true); });
    return Wide::from([&](int j) { return half_steps(sums[j], mantissa_, down_, false); });
  }

 private:
  Vector mantissa_;
  Vector down_;
  bool amplifies_;
};

// Takes half steps to output bytes.
class Narrower {
 public:
  explicit Narrower(OutputRange range)
      : offset_(splat_halves(2 * range.zero_point + 1)),
        min_(splat_bytes(range.min)),
        max_(splat_bytes(range.max)) {}

  Vector interleave(const Wide& x) const {
    return clamp(
        Q6_Vub_vsat_VhVh(round(Q6_Vh_vsat_VwVw(x[3], x[1])), round(Q6_Vh_vsat_VwVw(x[2], x[0]))));
  }
  // For parts that each hold 32 outputs in a row.
  Vector concatenate(const Wide& x) const {
    return clamp(Q6_Vub_vpack_VhVh_sat(round(Q6_Vh_vpack_VwVw_sat(x[3], x[2])),
                                       round(Q6_Vh_vpack_VwVw_sat(x[1], x[0]))));
  }
  Vector clamp(Vector bytes) const {
    return Q6_Vub_vmin_VubVub(Q6_Vub_vmax_VubVub(bytes, min_), max_);
  }

 private:
  Vector round(Vector halves) const { return Q6_Vh_vavg_VhVh(halves, offset_); }

  Vector offset_;
  Vector min_;
  Vector max_;
};

}  // namespace pare::hexagon
