// Pooling, and reductions along axes.
#include "runtime/delegates/hexagon/dsp/kernels.h"
#include "runtime/delegates/hexagon/dsp/requantize.h"

namespace pare::hexagon {
namespace {

struct Taps {
  const int32_t* offsets;
  int32_t count;
  int32_t runs;
  int32_t length;

  explicit Taps(const Job& job)
      : offsets(job.entries<int32_t>(job.with.pool.offsets)),
        count(job.with.pool.offsets.bytes / sizeof(int32_t)),
        runs(job.with.pool.runs),
        length(job.length) {}

  // Combines the runs that lie side by side in a vector into the first.
  template <typename Combine>
  Vector fold(Vector lanes, const Combine& combine) const {
    Vector total = lanes;
#pragma nounroll
    for (int32_t run = 1; run < runs; ++run)
      total = combine(total, Q6_V_vror_VR(lanes, run * length));
    return total;
  }

  Wide sum(const uint8_t* input) const {
    Wide sums = Wide::from([](int) { return Q6_V_vzero(); });
    for (int32_t i = 0; i < count; ++i) {
      const Vector x = load(input + offsets[i]);
      sums = Wide::from([&](int j) { return Q6_Vuw_vrmpyacc_VuwVubRub(sums[j], x, 1 << 8 * j); });
    }
    if (runs == 1) return sums;
    return Wide::from([&](int j) {
      return fold(sums[j], [](Vector a, Vector b) { return Q6_Vw_vadd_VwVw(a, b); });
    });
  }
};

// sum / count with ties away from zero, in half steps. The reciprocal's guess may be one too high.
Vector average(Vector sum, Vector count, Vector reciprocal) {
  const Vector dividend = Q6_Vw_vasracc_VwVwR(Q6_Vw_vabs_Vw(sum), count, 1);
  const Vector guess = high_product(dividend, reciprocal);
  const Vector rest = Q6_Vw_vsub_VwVw(dividend, Q6_Vw_vmpyie_VwVuh(count, guess));
  const Vector doubled = Q6_Vw_vasl_VwR(Q6_Vw_vasracc_VwVwR(guess, rest, 31), 1);
  return Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VwVw(Q6_V_vzero(), sum), Q6_Vw_vsub_VwVw(Q6_V_vzero(), doubled),
                       doubled);
}

}  // namespace

void run_max_pool(const Job& job) {
  const Taps taps(job);
  const Narrower narrower(job.with.pool.range);
  const auto larger = [](Vector a, Vector b) { return Q6_Vub_vmax_VubVub(a, b); };
  map_vectors(job, [&](const uint8_t* input) {
    Vector most = Q6_V_vzero();
    for (int32_t i = 0; i < taps.count; ++i) most = larger(most, load(input + taps.offsets[i]));
    return narrower.clamp(taps.fold(most, larger));
  });
}

void run_summing_pool(const Job& job) {
  const PoolParameters& pool = job.with.pool;
  const Taps taps(job);
  const Narrower narrower(pool.range);
  const UniformScale scale(pool.scale);
  const Vector bias = splat_words(pool.bias);
  const Vector count = splat_words(pool.count);
  const Vector reciprocal = splat_words(pool.scale.mantissa);
  const bool averages = job.opcode == Opcode::kAveragePool;
  map_vectors(job, [&](const uint8_t* input) {
    const Wide raw = taps.sum(input);
    const Wide sums = Wide::from([&](int j) { return Q6_Vw_vadd_VwVw(raw[j], bias); });
    if (!averages) return narrower.interleave(scale.half_steps_of(sums));
    return narrower.interleave(
        Wide::from([&](int j) { return average(sums[j], count, reciprocal); }));
  });
}

}  // namespace pare::hexagon
