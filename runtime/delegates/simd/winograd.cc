#include "runtime/delegates/simd/winograd.h"

#include "runtime/base/system.h"

namespace pare::simd {
namespace {

constexpr int32_t kTerms = 16;
// Results are transformed back this many channels at a time, while they are in the cache.
constexpr int32_t kOutputsAtOnce = 64;

Window window_of_tiles(const Window& window) {
  return {.input = window.input,
          .output = divide_up(window.output, 2),
          .size = 4,
          .stride = 2,
          .pad_before = window.pad_before};
}

// Three runs of taps, `step` apart, become four runs of terms.
void transform_taps(const float* taps, ptrdiff_t step, float* terms, ptrdiff_t term_step,
                    int32_t count) {
  const float* second = taps + step;
  const float* third = taps + 2 * step;
  std::copy_n(taps, count, terms);
  for (int32_t i = 0; i < count; ++i) terms[term_step + i] = (taps[i] + third[i] + second[i]) / 2;
  for (int32_t i = 0; i < count; ++i)
    terms[2 * term_step + i] = (taps[i] + third[i] - second[i]) / 2;
  std::copy_n(third, count, terms + 3 * term_step);
}

}  // namespace

Winograd::Weights Winograd::Weights::of(std::span<const float> filter, int32_t inputs,
                                        int32_t outputs) {
  const ptrdiff_t size = ptrdiff_t{inputs} * outputs;
  Weights weights{AlignedBytes(kTerms * size * sizeof(float))};
  advise_huge_pages(weights.terms.data(), weights.terms.size());
  std::vector<float> rows(size_t{3} * 4 * inputs);
  for (ptrdiff_t output = 0; output < outputs; ++output) {
    // Along the filter's rows, and then along its columns.
    for (ptrdiff_t row = 0; row < 3; ++row) {
      const float* taps = &filter[(output * 3 + row) * 3 * inputs];
      transform_taps(taps, inputs, &rows[row * 4 * inputs], inputs, inputs);
    }
    for (ptrdiff_t column = 0; column < 4; ++column) {
      float* terms =
          reinterpret_cast<float*>(weights.terms.data()) + column * size + output * inputs;
      transform_taps(&rows[column * inputs], ptrdiff_t{4} * inputs, terms, 4 * size, inputs);
    }
  }
  return weights;
}

bool Winograd::suits(const Sweep& sweep, int32_t inputs, int32_t outputs) {
  // With fewer channels the transforms cost what is gained. With fewer pixels the time goes into
  // fetching the weights, of which it has more.
  constexpr int32_t kFewestChannels = 16;
  constexpr int32_t kFewestPixels = 128;
  const auto is_plain = [](const Window& w) {
    return w.size == 3 && w.stride == 1 && w.dilation == 1;
  };
  return is_plain(sweep.height) && is_plain(sweep.width) &&
         std::min(inputs, outputs) >= kFewestChannels &&
         sweep.height.output * sweep.width.output >= kFewestPixels;
}

Winograd::Winograd(const Kernels& kernels, const Sweep& sweep, int32_t inputs, int32_t outputs)
    : kernels_(kernels),
      product_(kernels.floats.dense, inputs),
      tiles_{.height = window_of_tiles(sweep.height),
             .width = window_of_tiles(sweep.width),
             .multiplier = inputs},
      inputs_(inputs),
      outputs_(outputs) {
  // Bands of about this many tiles use each weight often enough, and fit the second cache.
  constexpr int32_t kMostTiles = 80;
  const int32_t width = tiles_.width.output;
  const int32_t height = tiles_.height.output;
  const auto vectors = [&](int32_t rows) {
    // Each band reads all weights again, which is counted as half a vector.
    const auto of_band = [&](int32_t count) {
      return count == 0 ? 0 : product_.vectors_for(count * width) + 0.5;
    };
    const int32_t whole_bands = height / rows;
    return whole_bands * of_band(rows) + of_band(height % rows);
  };
  for (int32_t rows = 2; rows <= height && rows * width <= kMostTiles; ++rows) {
    if (vectors(rows) < vectors(band_rows_)) band_rows_ = rows;
  }
  stride_ = plane_stride(int64_t{band_rows_} * width);
}

double Winograd::cycles() const {
  constexpr double kCyclesPerTerm = 0.55;
  constexpr double kCyclesPerTransform = 40;
  const double bands = 1.0 * tiles_.height.output / band_rows_;
  const double strips = 1.0 * tiles_.height.output * divide_up(tiles_.width.output, kernels_.lanes);
  return bands * product_.vectors_for(band_rows_ * tiles_.width.output) * kTerms * inputs_ *
             outputs_ * kCyclesPerTerm +
         strips * (inputs_ + outputs_) * kCyclesPerTransform;
}

int64_t Winograd::scratch_cells() const {
  return kTerms * (inputs_ + kOutputsAtOnce + 2) * stride_ + product_.scratch_cells();
}

void Winograd::run(const Job& job, const Weights& weights, const std::vector<float>& bias) const {
  const int32_t width = tiles_.width.output;
  // One more plane for each term spreads the terms of a channel over the cache's sets.
  Sweep in = tiles_;
  in.multiplier = inputs_ + 1;
  const Sweep out{.multiplier = kOutputsAtOnce + 1, .bias = bias.data(), .finish = job.finish};
  View terms{job.scratch, stride_, 0, width};
  View sums{terms.data + stride_ * kTerms * in.multiplier, stride_, 0, width};
  Cell* const lone_scratch = sums.data + stride_ * kTerms * out.multiplier;
  for (int32_t row = job.part.rows.begin; row < job.part.rows.end; row += 2 * band_rows_) {
    const Range rows{row, std::min(row + 2 * band_rows_, job.part.rows.end)};
    const Range tile_rows{row / 2, divide_up(rows.end, 2)};
    terms.first_row = sums.first_row = tile_rows.begin;
    kernels_.to_winograd(in, job.inputs[0], terms, {{0, inputs_}, tile_rows});
    for (int32_t plane = job.part.planes.begin; plane < job.part.planes.end;
         plane += kOutputsAtOnce) {
      const Range planes{plane, std::min(plane + kOutputsAtOnce, job.part.planes.end)};
      for (ptrdiff_t term = 0; term < kTerms; ++term) {
        product_.multiply({.weights = reinterpret_cast<const float*>(weights.terms.data()) +
                                      (term * outputs_ + plane) * inputs_,
                           .rows = planes.size(),
                           .row_step = inputs_,
                           .planes = inputs_,
                           .input = {terms.data + term * in.multiplier * stride_, stride_},
                           .output = {sums.data + term * out.multiplier * stride_, stride_}},
                          tile_rows.size() * width, lone_scratch);
      }
      kernels_.from_winograd(out, sums, job.output, {planes, rows});
    }
  }
}

}  // namespace pare::simd
