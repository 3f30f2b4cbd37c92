// Ops in which each result depends on a whole row. They run on the scalar unit.
#include "runtime/delegates/hexagon/dsp/kernels.h"
#include "runtime/ops/normalized_steps.h"

namespace pare::hexagon {
namespace {

uint8_t saturate(int32_t value) { return value < 0 ? 0 : value > 255 ? 255 : value; }

// For quotients below 512. The DSP has no divider.
int32_t small_quotient(uint64_t dividend, uint64_t divisor) {
  int32_t quotient = 0;
  for (int bit = 8; bit >= 0 && dividend >= divisor; --bit) {
    if (dividend < divisor << bit) continue;
    dividend -= divisor << bit;
    quotient += 1 << bit;
  }
  return quotient;
}

}  // namespace

void run_softmax(const Job& whole) {
  const SoftmaxParameters softmax = whole.with.softmax;
  const auto* exps = whole.entries<uint32_t>(softmax.exps);
  for_each_point(whole, [&](const Job& job, int32_t row, int32_t column) {
    const uint8_t* x = job.input.at(row, column);
    uint8_t* y = job.output.at(row, column);
    uint8_t most = 0;
    for (int32_t i = 0; i < job.length; ++i) most = x[i] > most ? x[i] : most;
    const auto exp_of = [&](int32_t i) {
      return uint64_t{exps[static_cast<uint8_t>(most - x[i])]};
    };
    uint64_t sum = 0;
    for (int32_t i = 0; i < job.length; ++i) sum += exp_of(i);
    for (int32_t i = 0; i < job.length; ++i)
      y[i] =
          saturate(small_quotient(exp_of(i) * softmax.steps + sum / 2, sum) + softmax.zero_point);
  });
}

void run_normalize(const Job& whole) {
  const NormalizeParameters zeros = whole.with.normalize;
  for_each_point(whole, [&](const Job& job, int32_t row, int32_t column) {
    const uint8_t* x = job.input.at(row, column);
    uint8_t* y = job.output.at(row, column);
    const auto value = [&](int32_t i) { return x[i] - zeros.input_zero_point; };
    uint64_t sum = 0;
    for (int32_t i = 0; i < job.length; ++i) sum += value(i) * value(i);
    for (int32_t i = 0; i < job.length; ++i)
      y[i] = saturate(normalized_steps(value(i), sum) + zeros.output_zero_point);
  });
}

void run_search(const Job& whole) {
  const SearchParameters search = whole.with.search;
  const int32_t flip = whole.opcode == Opcode::kArgMin ? UINT8_MAX : 0;
  for_each_point(whole, [&](const Job& job, int32_t row, int32_t column) {
    const uint8_t* x = job.input.at(row, column);
    uint64_t best = 0;
    for (int32_t i = 0, most = -1; i < search.count; ++i) {
      const int32_t value = x[i * search.step] ^ flip;
      if (value <= most) continue;
      most = value;
      best = i;
    }
    uint8_t* y = job.output.at(row, column);
    for (int32_t i = 0; i < job.length; ++i, best >>= 8) y[i] = static_cast<uint8_t>(best);
  });
}

}  // namespace pare::hexagon
