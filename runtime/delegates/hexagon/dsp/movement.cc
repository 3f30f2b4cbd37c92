// Filling, copying and resizing.
#include "runtime/delegates/hexagon/dsp/kernels.h"
#include "runtime/delegates/hexagon/dsp/requantize.h"

namespace pare::hexagon {
namespace {

// Fills each row of an output whose columns lie side by side with make(its input, first byte).
template <typename Make>
void map_rows(const Job job, const Make& make) {
  for (int32_t row = 0; row < job.rows; ++row) {
    const uint8_t* input = job.input.at(row, 0);
    store_run(job.output.at(row, 0), job.columns * job.length,
              [&](int32_t i) { return make(input, i); });
  }
}

// Every other pixel, as a stride of 2 needs, several pixels at a time.
void copy_alternate(const Job& job) {
  const int32_t pixel = job.length;
  map_rows(job, [pixel, span = (2 * job.columns - 1) * pixel](const uint8_t* input, int32_t i) {
    const Vector low = load(input + 2 * i);
    const int32_t next = 2 * i + kVectorBytes;
    return Q6_V_lo_W(Q6_W_vdeal_VVR(next < span ? load(input + next) : low, low, -pixel));
  });
}

void copy_single_bytes(const Job job) {
  for (int32_t row = 0; row < job.rows; ++row) {
    uint8_t* __restrict to = job.output.at(row, 0);
    const uint8_t* __restrict from = job.input.at(row, 0);
    for (int32_t i = 0; i < job.columns; ++i)
      to[i * job.output.column_step] = from[i * job.input.column_step];
  }
}

// Calls make(input, row tap, column tap) for each vector of each pixel.
template <typename Make>
void resample(const Job& whole, const Make& make) {
  const auto* rows = whole.entries<ResizeTap>(whole.with.resize.rows);
  const auto* columns = whole.entries<ResizeTap>(whole.with.resize.columns);
  for_each_point(whole, [&](const Job& job, int32_t row, int32_t column) {
    const uint8_t* input = job.input.at(row, column);
    store_run(job.output.at(row, column), job.length,
              [&](int32_t i) { return make(input + i, rows[row], columns[column]); });
  });
}

Wide blend(const Wide& lower, const Wide& upper, int32_t weight) {
  constexpr uint32_t kBothHalves = 0x10001;
  const uint32_t rest = (1U << ResizeTap::kWeightBits) - weight;
  return Wide::from([&](int j) {
    return Q6_Vw_vmpyiacc_VwVwRh(Q6_Vw_vmpyi_VwRh(lower[j], rest * kBothHalves), upper[j],
                                 weight * kBothHalves);
  });
}

}  // namespace

void run_fill(const Job& job) {
  const Vector value = splat_bytes(job.with.fill);
  map_vectors(job, [&](const uint8_t*) { return value; });
}

void run_copy(const Job& job) {
  const bool is_packed = job.output.column_step == job.length;
  const bool divides_vector = job.length < kVectorBytes && (job.length & (job.length - 1)) == 0;
  if (is_packed && divides_vector && job.input.column_step == 2 * job.length) {
    copy_alternate(job);
  } else if (is_packed && job.length == 1 && job.input.column_step == 0) {
    map_rows(job, [](const uint8_t* input, int32_t) { return splat_bytes(*input); });
  } else if (job.length == 1) {
    copy_single_bytes(job);
  } else {
    map_vectors(job, [](const uint8_t* input) { return load(input); });
  }
}

void run_resize_nearest(const Job& job) {
  resample(job, [](const uint8_t* input, const ResizeTap& row, const ResizeTap& column) {
    return load(input + row.lower + column.lower);
  });
}

void run_resize_bilinear(const Job& job) {
  const int32_t origin = job.with.resize.origin;
  const Vector origins = splat_bytes(origin);
  const Vector down = splat_words(2 * ResizeTap::kWeightBits - 1);
  const Narrower narrower({origin, 0, UINT8_MAX});
  resample(job, [&](const uint8_t* input, const ResizeTap& row, const ResizeTap& column) {
    const auto pixel = [&](int32_t offset) {
      return Wide::of(Q6_Wh_vsub_VubVub(load(input + offset), origins));
    };
    const auto line = [&](int32_t offset) {
      return blend(pixel(offset + column.lower), pixel(offset + column.upper), column.weight);
    };
    const Wide sums = blend(line(row.lower), line(row.upper), row.weight);
    return narrower.interleave(
        Wide::from([&](int j) { return shift_to_half_steps(sums[j], down); }));
  });
}

}  // namespace pare::hexagon
