// Convolutions and dense layers.
#include "runtime/delegates/hexagon/dsp/kernels.h"
#include "runtime/delegates/hexagon/dsp/requantize.h"

namespace pare::hexagon {
namespace {

// Points of the grid that share each load of weights. Their accumulators fill the registers.
constexpr int kTile = 4;

struct BlockView {
  const int32_t* offsets;
  int32_t steps;
  const Vector* weights;
  // LaneScales, as three vectors each.
  const Vector* scales;
  // Unchecked, unless the kernel has a use for it.
  const uint8_t* routes;
  int32_t length;
  int32_t input_step;
  int32_t output_step;
  // In each of its bytes.
  uint32_t weight_zero_points;
  bool rounds_once;
  Narrower narrower;

  explicit BlockView(const Job& job)
      : offsets(job.entries<int32_t>(job.with.layer.offsets)),
        steps(job.with.layer.offsets.bytes / sizeof(int32_t)),
        weights(job.entries<Vector>(job.with.layer.weights)),
        scales(job.entries<Vector>(job.with.layer.scales)),
        routes(job.entries<uint8_t>(job.with.layer.routes)),
        length(job.length),
        input_step(job.input.column_step),
        output_step(job.output.column_step),
        weight_zero_points(repeat_byte(job.with.layer.weight_zero_point)),
        rounds_once(job.with.layer.rounds_once != 0),
        narrower(job.with.layer.range) {}

  Vector bias(int vector) const { return scales[3 * vector]; }
  // Only lone points carry the code for factors of a half or more.
  template <int kPoints>
  Vector scale(Vector sums, int vector) const {
    return half_steps(sums, scales[3 * vector + 1], scales[3 * vector + 2], kPoints == 1);
  }
  template <int kPoints>
  Vector scale_exactly(Vector sums, int vector) const {
    return exact_half_steps(sums, scales[3 * vector + 1], scales[3 * vector + 2], kPoints == 1);
  }

  template <int kPoints>
  void store_points(uint8_t* output, const Vector (&bytes)[kPoints]) const {
    if (length == kVectorBytes) {
#pragma unroll
      for (int p = 0; p < kPoints; ++p) store(output + p * output_step, bytes[p]);
    } else {
#pragma unroll
      for (int p = 0; p < kPoints; ++p) store_first(output + p * output_step, bytes[p], length);
    }
  }
};

// Four inputs in a scalar register, for all lanes alike. This multiplies twice in a packet.
struct SharedWord {
  static constexpr bool kInterleaves = false;

  explicit SharedWord(const BlockView&) {}
  int32_t read(const uint8_t* input) const { return *reinterpret_cast<const int32_t*>(input); }
  static Vector multiply_add(Vector sums, Vector weights, int32_t x) {
    return Q6_Vuw_vrmpyacc_VuwVubRub(sums, weights, x);
  }
  static Vector add_excess(const BlockView& layer, Vector excess, int32_t x) {
    return multiply_add(excess, splat_words(layer.weight_zero_points), x);
  }
};

// Four inputs for each lane from its own pixel, which fills the lanes where channels are few.
struct WordPerPixel {
  static constexpr bool kInterleaves = true;

  explicit WordPerPixel(const BlockView& layer)
      : gather(reinterpret_cast<const Vector*>(layer.routes)[0]),
        spread(reinterpret_cast<const Vector*>(layer.routes)[1]) {}
  Vector read(const uint8_t* input) const {
    return Q6_V_vdelta_VV(Q6_V_vrdelta_VV(load(input), gather), spread);
  }
  static Vector multiply_add(Vector sums, Vector weights, Vector x) {
    return Q6_Vuw_vrmpyacc_VuwVubVub(sums, weights, x);
  }
  static Vector add_excess(const BlockView& layer, Vector excess, Vector x) {
    return Q6_Vuw_vrmpyacc_VuwVubRub(excess, x, layer.weight_zero_points);
  }

  Vector gather;
  Vector spread;
};

// Each lane is an output, and each step multiplies four inputs into it.
template <int kVectors, typename Words = SharedWord>
struct Matrix {
  template <int kPoints>
  static void run(const BlockView& layer, uint8_t* output, const uint8_t* input) {
    const Words words(layer);
    Vector sums[kPoints][kVectors];
    // What the weights' zero point adds to the sums of a point.
    Vector excess[kPoints];
    const uint8_t* inputs[kPoints];
#pragma unroll
    for (int p = 0; p < kPoints; ++p) {
      inputs[p] = input + p * layer.input_step;
      excess[p] = Q6_V_vzero();
#pragma unroll
      for (int v = 0; v < kVectors; ++v) sums[p][v] = layer.bias(v);
    }
    const Vector* weights = layer.weights;
    __builtin_assume(layer.steps > 0);
#pragma nounroll
    for (int32_t step = 0; step < layer.steps; ++step, weights += kVectors) {
      const int32_t offset = layer.offsets[step];
#pragma unroll
      for (int p = 0; p < kPoints; ++p) {
        const auto x = words.read(inputs[p] + offset);
        excess[p] = Words::add_excess(layer, excess[p], x);
#pragma unroll
        for (int v = 0; v < kVectors; ++v)
          sums[p][v] = Words::multiply_add(sums[p][v], weights[v], x);
      }
    }
    const auto scale_all = [&](const auto& scale) {
#pragma unroll
      for (int v = 0; v < kVectors; ++v) {
#pragma unroll
        for (int p = 0; p < kPoints; ++p)
          sums[p][v] = scale(Q6_Vw_vsub_VwVw(sums[p][v], excess[p]), v);
      }
    };
    if (layer.rounds_once) {
      scale_all([&](Vector sum, int v) { return layer.scale_exactly<kPoints>(sum, v); });
    } else {
      scale_all([&](Vector sum, int v) { return layer.scale<kPoints>(sum, v); });
    }
    write(layer, output, sums);
  }

  // Points with few outputs share one narrowing, and one store too if they lie side by side.
  template <int kPoints>
  static void write(const BlockView& layer, uint8_t* output,
                    const Vector (&sums)[kPoints][kVectors]) {
    constexpr int kSharing = kPoints > 1 ? 4 / kVectors : 1;
    constexpr int32_t kBytesEach = kVectorBytes / kSharing;
    Vector bytes[kPoints];
#pragma unroll
    for (int p = 0; p < kPoints; p += kSharing) {
      const auto part = [&](int i) { return sums[p + i / kVectors % kSharing][i % kVectors]; };
      bytes[p] = Words::kInterleaves && kVectors > 1 ? layer.narrower.interleave(Wide::from(part))
                                                     : layer.narrower.concatenate(Wide::from(part));
    }
    if (kSharing > 1 && layer.length == kBytesEach && layer.output_step == kBytesEach) {
#pragma unroll
      for (int p = 0; p < kPoints; p += kSharing) store(output + p * kBytesEach, bytes[p]);
      return;
    }
#pragma unroll
    for (int p = 1; p < kPoints; ++p) {
      if (p % kSharing != 0) bytes[p] = Q6_V_vror_VR(bytes[p - 1], kBytesEach);
    }
    layer.store_points(output, bytes);
  }
};

// Each lane is a byte of a row, whichever pixel and channel that is.
struct Depthwise {
  template <int kPoints>
  static void run(const BlockView& layer, uint8_t* output, const uint8_t* input) {
    VectorPair even[kPoints];
    VectorPair odd[kPoints];
#pragma unroll
    for (int p = 0; p < kPoints; ++p) {
      even[p] = Q6_W_vcombine_VV(layer.bias(2), layer.bias(0));
      odd[p] = Q6_W_vcombine_VV(layer.bias(3), layer.bias(1));
    }
    const Vector low_bytes = splat_halves(0xFF);
    const Vector* weights = layer.weights;
    __builtin_assume(layer.steps > 0);
#pragma nounroll
    for (int32_t step = 0; step < layer.steps; ++step, weights += 2) {
      const uint8_t* tap = input + layer.offsets[step];
#pragma unroll
      for (int p = 0; p < kPoints; ++p) {
        const Vector x = load(tap + p * layer.input_step);
        even[p] = Q6_Ww_vmpyacc_WwVhVh(even[p], Q6_V_vand_VV(x, low_bytes), weights[0]);
        odd[p] = Q6_Ww_vmpyacc_WwVhVh(odd[p], Q6_Vuh_vlsr_VuhR(x, 8), weights[1]);
      }
    }
    Vector bytes[kPoints];
#pragma unroll
    for (int p = 0; p < kPoints; ++p) {
      const Wide sums = Wide::of(even[p], odd[p]);
      bytes[p] = layer.narrower.interleave(
          Wide::from([&](int j) { return layer.scale<kPoints>(sums[j], j); }));
    }
    layer.store_points(output, bytes);
  }
};

// Runs the columns from `first` up to `end`, which are at least one tile apart.
template <typename Kernel, int kPoints>
__attribute__((noinline)) void run_tiles(const Job& job, int32_t first, int32_t end) {
  const BlockView layer(job);
  for (int32_t row = 0; row < job.rows; ++row) {
    uint8_t* output = job.output.at(row, 0);
    const uint8_t* input = job.input.at(row, 0);
    for (int32_t next = first; next < end; next += kPoints) {
      const int32_t column = next + kPoints <= end ? next : end - kPoints;
      Kernel::template run<kPoints>(layer, output + column * layer.output_step,
                                    input + column * layer.input_step);
    }
  }
}

template <typename Kernel>
void run_layer(const Job& job) {
  // One point left over is cheaper alone. For more, the last tile overlaps the one before.
  int32_t tiled = job.columns % kTile == 1 ? job.columns - 1 : job.columns;
  if (job.columns < kTile || job.with.layer.amplifies) tiled = 0;
  if (tiled > 0) run_tiles<Kernel, kTile>(job, 0, tiled);
  if (tiled < job.columns) run_tiles<Kernel, 1>(job, tiled, job.columns);
}

}  // namespace

void run_matrix(const Job& job) {
  switch (vectors_for(job.length)) {
    case 1:
      return run_layer<Matrix<1>>(job);
    case 2:
      return run_layer<Matrix<2>>(job);
    case 3:
      return run_layer<Matrix<3>>(job);
    default:
      return run_layer<Matrix<4>>(job);
  }
}

void run_pixel_matrix(const Job& job) {
  if (job.opcode == Opcode::kPixelMatrix) return run_layer<Matrix<1, WordPerPixel>>(job);
  run_layer<Matrix<4, WordPerPixel>>(job);
}

void run_depthwise(const Job& job) { run_layer<Depthwise>(job); }

}  // namespace pare::hexagon
