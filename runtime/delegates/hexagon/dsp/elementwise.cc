#include "runtime/delegates/hexagon/dsp/kernels.h"
#include "runtime/delegates/hexagon/dsp/requantize.h"

namespace pare::hexagon {
namespace {

template <typename Combine>
void map_pairs(const Job& whole, const Combine& combine) {
  for_each_point(whole, [&](const Job& job, int32_t row, int32_t column) {
    const uint8_t* a = job.input.at(row, column);
    const uint8_t* b = job.second.at(row, column);
    store_run(job.output.at(row, column), job.length,
              [&](int32_t i) { return combine(load(a + i), load(b + i)); });
  });
}

// CommonScale::Operand, whose factor is at most a half.
class CommonScaleOperand {
 public:
  CommonScaleOperand(const BinaryParameters& binary, int index)
      : zero_point_(splat_bytes(binary.zero_points[index])),
        mantissa_(splat_words(binary.operand_scales[index].mantissa)),
        left_shift_(binary.left_shift),
        right_shift_((binary.operand_scales[index].down + 1) & 31),
        half_(splat_words((1U << right_shift_) / 2)) {}

  Wide operator()(Vector bytes) const {
    const Wide steps = Wide::of(Q6_Wh_vsub_VubVub(bytes, zero_point_));
    const Wide product = Wide::from(
        [&](int j) { return high_product(Q6_Vw_vasl_VwR(steps[j], left_shift_), mantissa_); });
    if (right_shift_ == 0) return product;
    return Wide::from([&](int j) {
      const Vector raised = Q6_Vw_vasracc_VwVwR(Q6_Vw_vadd_VwVw(product[j], half_), product[j], 31);
      return Q6_Vw_vasr_VwR(raised, right_shift_);
    });
  }

 private:
  Vector zero_point_;
  Vector mantissa_;
  int32_t left_shift_;
  int32_t right_shift_;
  Vector half_;
};

}  // namespace

void run_lookup(const Job& job) {
  // vlut32 looks up 32 entries at a time, in a vector whose two halves are interleaved.
  const Vector* table = job.entries<Vector>(job.with.lookup);
  const Vector halves[] = {Q6_Vb_vshuff_Vb(table[0]), Q6_Vb_vshuff_Vb(table[1])};
  map_vectors(job, [&](const uint8_t* input) {
    const Vector x = load(input);
    Vector y = Q6_Vb_vlut32_VbVbR(x, halves[0], 0);
#pragma unroll
    for (int part = 1; part < 8; ++part) y = Q6_Vb_vlut32or_VbVbVbR(y, x, halves[part / 4], part);
    return y;
  });
}

void run_common_scale(const Job& job) {
  const CommonScaleOperand first(job.with.binary, 0);
  const CommonScaleOperand second(job.with.binary, 1);
  const UniformScale scale(job.with.binary.scale);
  const Narrower narrower(job.with.binary.range);
  const Opcode opcode = job.opcode;
  map_pairs(job, [&](Vector first_bytes, Vector second_bytes) {
    const Wide a = first(first_bytes);
    const Wide b = second(second_bytes);
    Wide y = opcode == Opcode::kAdd
                 ? Wide::from([&](int j) { return Q6_Vw_vadd_VwVw(a[j], b[j]); })
                 : Wide::from([&](int j) { return Q6_Vw_vsub_VwVw(a[j], b[j]); });
    if (opcode == Opcode::kSquaredDifference) {
      y = Wide::from([&](int j) {
        const Vector distance = Q6_Vw_vabs_Vw(y[j]);  // below 2^15
        return Q6_Vw_vmpyie_VwVuh(distance, distance);
      });
    }
    return narrower.interleave(scale.half_steps_of(y));
  });
}

void run_product(const Job& job) {
  const BinaryParameters& binary = job.with.binary;
  const Vector first_zero = splat_bytes(binary.zero_points[0]);
  const Vector second_zero = splat_bytes(binary.zero_points[1]);
  const UniformScale scale(binary.scale);
  const UniformScale positive_scale(binary.positive_scale);
  const Narrower narrower(binary.range);
  const bool is_prelu = job.opcode == Opcode::kPrelu;
  map_pairs(job, [&](Vector first, Vector second) {
    const VectorPair a = Q6_Wh_vsub_VubVub(first, first_zero);
    const VectorPair b = Q6_Wh_vsub_VubVub(second, second_zero);
    const Vector product = narrower.interleave(scale.half_steps_of(Wide::of(
        Q6_Ww_vmpy_VhVh(Q6_V_lo_W(a), Q6_V_lo_W(b)), Q6_Ww_vmpy_VhVh(Q6_V_hi_W(a), Q6_V_hi_W(b)))));
    if (!is_prelu) return product;
    return Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VubVub(first_zero, first), product,
                         narrower.interleave(positive_scale.half_steps_of(Wide::of(a))));
  });
}

void run_extreme(const Job& job) {
  if (job.opcode == Opcode::kMaximum) {
    map_pairs(job, [](Vector a, Vector b) { return Q6_Vub_vmax_VubVub(a, b); });
  } else {
    map_pairs(job, [](Vector a, Vector b) { return Q6_Vub_vmin_VubVub(a, b); });
  }
}

}  // namespace pare::hexagon
