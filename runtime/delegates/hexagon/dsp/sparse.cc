// Convolutions and dense layers that skip their zeros. Each lane is an output, as in layers.cc, but
// a table lookup hands it four inputs of its own choice, so zeros need not lie side by side.
#include "runtime/delegates/hexagon/dsp/kernels.h"
#include "runtime/delegates/hexagon/dsp/requantize.h"

namespace pare::hexagon {
namespace {

// A vector holds a run of inputs, or 32 outputs, for this many points.
constexpr int kQuad = kRunsPerVector;

// Each part is half a vector of `a`, and then the same half of `b`.
Wide pair_halves(VectorPair a, VectorPair b) {
  const VectorPair low = Q6_W_vshuff_VVR(Q6_V_lo_W(b), Q6_V_lo_W(a), -kVectorBytes / 2);
  const VectorPair high = Q6_W_vshuff_VVR(Q6_V_hi_W(b), Q6_V_hi_W(a), -kVectorBytes / 2);
  return {{Q6_V_lo_W(low), Q6_V_hi_W(low), Q6_V_lo_W(high), Q6_V_hi_W(high)}};
}

// Element i of the result's part j is element j of part i, where elements are quarters of a vector.
Wide transpose_quarters(const Wide& x) {
  const VectorPair front = Q6_W_vshuff_VVR(x[1], x[0], -kVectorBytes / 4);
  const VectorPair back = Q6_W_vshuff_VVR(x[3], x[2], -kVectorBytes / 4);
  return pair_halves(front, back);
}

// The same for inputs, in the order in which vlut32 numbers its four tables: the even bytes of each
// half, and then the odd ones.
Wide to_tables(const Wide& x) {
  return pair_halves(Q6_W_vshuff_VVR(x[2], x[0], -1), Q6_W_vshuff_VVR(x[3], x[1], -1));
}

// Byte i is entry picks[i] of one of the four tables.
Vector pick(Vector picks, Vector tables, int table) {
#if __HVX_ARCH__ >= 62
  return Q6_Vb_vlut32_VbVbR_nomatch(picks, tables, table);
#else
  return Q6_Vb_vlut32_VbVbR(Q6_V_vor_VV(picks, splat_bytes(table * kSparseRun)), tables, table);
#endif
}

template <int kPoints>
class Tile {
 public:
  static constexpr int kQuads = (kPoints + kQuad - 1) / kQuad;
  // For each quad of points, four parts of 32 outputs each.
  using Results = Wide[kQuads];

  explicit Tile(const Job& job)
      : offsets_(job.entries<int32_t>(job.with.layer.offsets)),
        offset_count_(job.with.layer.offsets.bytes / sizeof(int32_t)),
        routes_(job.entries<int32_t>(job.with.layer.routes)),
        weights_(job.entries<Vector>(job.with.layer.weights)),
        scales_(job.entries<Vector>(job.with.layer.scales)),
        tables_(aligned_up(job.second.start)),
        length_(job.length),
        input_step_(job.input.column_step),
        output_step_(job.output.column_step),
        amplifies_(job.with.layer.amplifies != 0),
        rounds_once_(job.with.layer.rounds_once != 0),
        narrower_(job.with.layer.range) {}

  // `bytes` is room to work in.
  void run(uint8_t* output, const uint8_t* input, Results& bytes) const {
    fill_tables(input);
    Stream stream{routes_, weights_, scales_};
    for (int32_t left = length_; left > 0; left -= kVectorBytes, output += kVectorBytes) {
      const int32_t length = left < kVectorBytes ? left : kVectorBytes;
#pragma nounroll
      for (int32_t v = 0; v * kWordLanes < length; ++v) {
        Vector sums[kPoints];
        accumulate(stream, sums);
        narrow(stream, sums, bytes, v);
      }
      write(output, bytes, length);
    }
  }

 private:
  // The constants that come next.
  struct Stream {
    const int32_t* routes;
    const Vector* weights;
    const Vector* scales;
  };

  // A lone point fills its whole quad.
  static constexpr int at(int quad, int point) { return (quad * kQuad + point) % kPoints; }

  static Vector* aligned_up(const uint8_t* start) {
    return reinterpret_cast<Vector*>((reinterpret_cast<uintptr_t>(start) + kVectorBytes - 1) &
                                     -kVectorBytes);
  }

  void fill_tables(const uint8_t* input) const {
    constexpr int kRunStep = kSparseRunBytes / kVectorBytes;
    Vector* tables = tables_;
    __builtin_assume(offset_count_ > 0);
#pragma nounroll
    for (int32_t i = 0; i < offset_count_; ++i, tables += kRunsPerVector * kRunStep) {
      const uint8_t* from = input + offsets_[i];
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        const Wide runs =
            to_tables(Wide::from([&](int p) { return load(from + at(q, p) * input_step_); }));
#pragma unroll
        for (int run = 0; run < kRunsPerVector; ++run) tables[run * kRunStep + q] = runs[run];
      }
    }
  }

  void accumulate(Stream& stream, Vector (&sums)[kPoints]) const {
#pragma unroll
    for (int p = 0; p < kPoints; ++p) sums[p] = stream.scales[0];
    const int32_t steps = *stream.routes++;
    __builtin_assume(steps > 0);
#pragma nounroll
    for (int32_t step = 0; step < steps; ++step, stream.weights += 2) {
      const auto* tables =
          reinterpret_cast<const Vector*>(reinterpret_cast<uint8_t*>(tables_) + *stream.routes++);
#pragma unroll
      for (int p = 0; p < kPoints; ++p) {
        sums[p] = Q6_Vw_vrmpyacc_VwVubVb(
            sums[p], pick(stream.weights[0], tables[p / kQuad], p % kQuad), stream.weights[1]);
      }
    }
  }

  // Each branch goes all the way to bytes, so that the packing overlaps its multiplies.
  void narrow(Stream& stream, const Vector (&sums)[kPoints], Results& bytes, int32_t part) const {
    const Vector mantissa = stream.scales[1];
    const Vector down = stream.scales[2];
    const auto scale_all = [&](const auto& to_half_steps, bool amplifies) {
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        bytes[q].parts[part] = narrower_.concatenate(Wide::from(
            [&](int p) { return to_half_steps(sums[at(q, p)], mantissa, down, amplifies); }));
      }
    };
    if (rounds_once_) {
      amplifies_ ? scale_all(exact_half_steps, true) : scale_all(exact_half_steps, false);
    } else {
      amplifies_ ? scale_all(half_steps, true) : scale_all(half_steps, false);
    }
    stream.scales += sizeof(LaneScales) / kVectorBytes;
  }

  void write(uint8_t* output, const Results& bytes, int32_t length) const {
    const auto each_point = [&](const auto& put) {
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        const Wide points = transpose_quarters(bytes[q]);
#pragma unroll
        for (int p = 0; p < kQuad && p < kPoints; ++p, output += output_step_) put(points[p]);
      }
    };
    if (length == kVectorBytes) return each_point([&](Vector point) { store(output, point); });
    // Narrow points that lie side by side need no masks.
    const bool is_packed = kPoints > 1 && output_step_ == length;
    if (is_packed && length == kWordLanes) {
#pragma unroll
      for (int q = 0; q < kQuads; ++q) store(output + q * kVectorBytes, bytes[q][0]);
    } else if (is_packed && length == 2 * kWordLanes) {
#pragma unroll
      for (int q = 0; q < kQuads; ++q, output += 2 * kVectorBytes) {
        const VectorPair points = Q6_W_vshuff_VVR(bytes[q][1], bytes[q][0], -kWordLanes);
        store(output, Q6_V_lo_W(points));
        store(output + kVectorBytes, Q6_V_hi_W(points));
      }
    } else {
      each_point([&](Vector point) { store_first(output, point, length); });
    }
  }

  const int32_t* offsets_;
  int32_t offset_count_;
  const int32_t* routes_;
  const Vector* weights_;
  const Vector* scales_;
  Vector* tables_;
  int32_t length_;
  int32_t input_step_;
  int32_t output_step_;
  bool amplifies_;
  bool rounds_once_;
  Narrower narrower_;
};

// Runs `count` tiles of each row, from column `first` on.
template <int kPoints>
__attribute__((noinline)) void run_tiles(const Job job, int32_t first, int32_t count) {
  const Tile<kPoints> tile(job);
  typename Tile<kPoints>::Results bytes = {};
  for (int32_t row = 0; row < job.rows; ++row) {
    for (int32_t i = 0, column = first; i < count; ++i, column += kPoints)
      tile.run(job.output.at(row, column), job.input.at(row, column), bytes);
  }
}

// The same for as many tiles as fit before the row's end, or else for one that ends there. Returns
// the column after them.
template <int kPoints>
int32_t advance(const Job& job, int32_t first) {
  const int32_t count = (job.columns - first) / kPoints;
  run_tiles<kPoints>(job, count > 0 ? first : job.columns - kPoints, count > 0 ? count : 1);
  return count > 0 ? first + count * kPoints : job.columns;
}

}  // namespace

void run_sparse_matrix(const Job& job) {
  for (int32_t next = 0; next < job.columns;) {
    switch (sparse_tile_for(job.columns - next, job.columns)) {
      case kSparseTile:
        next = advance<kSparseTile>(job, next);
        break;
      case kSparseTile / 2:
        next = advance<kSparseTile / 2>(job, next);
        break;
      case kSparseTile / 4:
        next = advance<kSparseTile / 4>(job, next);
        break;
      default:
        next = advance<1>(job, next);
    }
  }
}

}  // namespace pare::hexagon
