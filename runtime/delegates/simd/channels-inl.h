// Kernels that combine the channels of each pixel. In planes, that needs no work across lanes.

// Gives the sums of term(cells, v) over the planes, for a pair of vectors.
template <class Term>
HWY_INLINE void sum_over_planes(const Cell* x, ptrdiff_t stride, int planes, Vector* sums,
                                Term term) {
  // Short runs are added up first, which loses fewer digits and lets the runs overlap.
  constexpr int kRun = 8;
  PARE_UNROLL for (int v = 0; v < kPair; ++v) sums[v] = splat(0);
  for (int left = planes; left > 0; left -= kRun) {
    Vector run[kPair] = {splat(0), splat(0)};
    for (int i = std::min(left, kRun); i > 0; --i, x += stride) {
      PARE_UNROLL for (int v = 0; v < kPair; ++v) run[v] += term(load(x + v * kLanes), v);
    }
    PARE_UNROLL for (int v = 0; v < kPair; ++v) sums[v] += run[v];
  }
}

void sum_float_channels(const View input, int32_t channels, int32_t /*zero*/, float factor,
                        Finish /*finish*/, const View output, const Range rows) {
  const int pixels = rows.size() * output.width;
  for (int pixel = 0; pixel < pixels; pixel += kPair * kLanes) {
    Vector sums[kPair];
    sum_over_planes(input.at(0, rows.begin) + pixel, input.stride, channels, sums,
                    [](Vector x, int) PARE_INLINE_LAMBDA { return x; });
    PARE_UNROLL for (int v = 0; v < kPair; ++v)
        store_within(sums[v] * splat(factor), output.at(0, rows.begin) + pixel, v, pixels - pixel);
  }
}

template <class Dot>
void sum_byte_channels(const View input, int32_t channels, int32_t zero, float factor,
                       const Finish finish, const View output, const Range rows) {
  const ByteCells cells(finish);
  const int pixels = rows.size() * output.width;
  for (int pixel = 0; pixel < pixels; pixel += kPair * kLanes) {
    const Cell* x = input.at(0, rows.begin) + pixel;
    const Vector start = as_cells(hn::Set(Ints(), (kInputOffset - zero) * channels));
    Vector sums[kPair] = {start, start};
    for (int left = channels; left > 0; left -= 4, x += input.stride) {
      const Vector ones = as_cells(hn::Set(Ints(), 0x01010101 >> (8 * std::max(4 - left, 0))));
      PARE_UNROLL for (int v = 0; v < kPair; ++v) sums[v] =
          Dot::add(sums[v], load(x + v * kLanes), ones);
    }
    PARE_UNROLL for (int v = 0; v < kPair; ++v) {
      // x86 would round an overflow to the least integer.
      const Vector value = at_most(cells.scale_sum(sums[v], splat(factor)), splat(UINT8_MAX));
      const Vector values[4] = {value, value, value, value};
      store_within(cells.pack(values), output.at(0, rows.begin) + pixel, v, pixels - pixel);
    }
  }
}

void normalize(const Normalization& shared, const View input, const View output, const Range rows) {
  const Normalization norm = shared;
  const Vector share = splat(1 / static_cast<float>(norm.channels));
  const int pixels = rows.size() * output.width;
  for (int pixel = 0; pixel < pixels; pixel += kPair * kLanes) {
    const Cell* x = input.at(0, rows.begin) + pixel;
    Vector means[kPair];
    sum_over_planes(x, input.stride, norm.subtracts_mean ? norm.channels : 0, means,
                    [](Vector value, int) PARE_INLINE_LAMBDA { return value; });
    PARE_UNROLL for (Vector& mean : means) mean *= share;
    Vector factors[kPair];
    sum_over_planes(x, input.stride, norm.channels, factors,
                    [&](Vector value, int v)
                        PARE_INLINE_LAMBDA { return (value - means[v]) * (value - means[v]); });
    PARE_UNROLL for (Vector& factor : factors) factor =
        splat(1) / hn::Sqrt(hn::MulAdd(factor, share, splat(norm.epsilon)));
    Cell* y = output.at(0, rows.begin) + pixel;
    for (int c = 0; c < norm.channels; ++c, x += input.stride, y += output.stride) {
      PARE_UNROLL for (int v = 0; v < kPair; ++v) {
        const Vector normal = (load(x + v * kLanes) - means[v]) * factors[v];
        store_within(hn::MulAdd(normal, splat(norm.gains[c]), splat(norm.offsets[c])), y, v,
                     pixels - pixel);
      }
    }
  }
}

template <int kVectors>
void exponentiate(Cell* scores, int32_t keys, float beta, Cell* reciprocals) {
  constexpr int kStride = kVectors * kLanes;
  Cell* const end = scores + ptrdiff_t{keys} * kStride;
  Vector greatest[kVectors];
  Vector sums[kVectors];
  PARE_UNROLL for (int v = 0; v < kVectors; ++v) {
    greatest[v] = load(scores + v * kLanes);
    sums[v] = splat(0);
  }
  for (const Cell* x = scores; x != end; x += kStride) {
    PARE_UNROLL for (int v = 0; v < kVectors; ++v) greatest[v] =
        hn::Max(load(x + v * kLanes), greatest[v]);
  }
  const Vector factor = splat(beta * std::numbers::log2e_v<float>);
  for (Cell* x = scores; x != end; x += kStride) {
    PARE_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector power = power_of_two((load(x + v * kLanes) - greatest[v]) * factor);
      hn::StoreU(power, Floats(), x + v * kLanes);
      sums[v] += power;
    }
  }
  PARE_UNROLL for (int v = 0; v < kVectors; ++v)
      hn::StoreU(splat(1) / sums[v], Floats(), reciprocals + v * kLanes);
}
