// Pooling. The usual windows are filters for the depthwise kernel, which loads each row only once.

template <class CellKind, int kTaps>
class MaximumFilter {
 public:
  using Cells = CellKind;
  static constexpr int kSize = kTaps;
  static constexpr int kRowVectors = 1;

  HWY_INLINE MaximumFilter(const Sweep& sweep, ptrdiff_t /*plane*/) : bias(fill(sweep)) {}

  static HWY_INLINE Vector fill(const Sweep& sweep) { return splat(sweep.fill); }
  template <class Loader>
  static HWY_INLINE void load_row(const Loader& loader, const Cell* cells, Vector* row) {
    *row = loader.fill();  // and not the first tap, whose NaN would hide the others
    PARE_UNROLL for (int k = 0; k < kSize; ++k) row[0] = Cells::greater(loader.tap(cells, k), *row);
  }
  HWY_INLINE void add(const Vector* row, int /*filter_row*/, Vector* sums) const {
    *sums = Cells::greater(*row, *sums);
  }
  HWY_INLINE Vector finish(const Cells& cells, const Vector* sums, int /*row*/,
                           int /*strip*/) const {
    return cells.clamp(*sums);
  }

  Vector bias;
};

// A 3x3 average. Bytes are added up in 16 bits: the even channels in one vector, the odd in
// another.
template <class CellKind>
class AverageFilter {
 public:
  using Cells = CellKind;
  static constexpr bool kIsFloat = Cells::kChannels == 1;
  static constexpr int kSize = 3;
  static constexpr int kRowVectors = kIsFloat ? 1 : 2;

  HWY_INLINE AverageFilter(const Sweep& sweep, ptrdiff_t /*plane*/)
      : bias(splat(0)), row_factors_(sweep.row_factors), column_factors_(sweep.column_factors) {}

  static HWY_INLINE Vector fill(const Sweep& /*sweep*/) { return splat(0); }
  template <class Loader>
  static HWY_INLINE void load_row(const Loader& loader, const Cell* cells, Vector* row) {
    PARE_UNROLL for (int k = 0; k < kSize; ++k) {
      const Vector tap = loader.tap(cells, k);
      const auto pairs = hn::BitCast(Shorts(), tap);
      const Vector terms[] = {kIsFloat ? tap : as_cells(pairs & hn::Set(Shorts(), 0xFF)),
                              as_cells(hn::ShiftRight<8>(pairs))};
      PARE_UNROLL for (int i = 0; i < kRowVectors; ++i) row[i] =
          k == 0 ? terms[i] : plus(row[i], terms[i]);
    }
  }
  HWY_INLINE void add(const Vector* row, int /*filter_row*/, Vector* sums) const {
    PARE_UNROLL for (int i = 0; i < kRowVectors; ++i) sums[i] = plus(sums[i], row[i]);
  }
  HWY_INLINE Vector finish(const Cells& cells, const Vector* sums, int row, int strip) const {
    const Vector factor = load(column_factors_ + strip) * splat(row_factors_[row]);
    Vector values[Cells::kChannels];
    PARE_UNROLL for (int c = 0; c < Cells::kChannels; ++c) {
      const auto both = hn::BitCast(Ints(), sums[c % 2]);
      const auto sum = c < 2 ? both & hn::Set(Ints(), 0xFFFF) : hn::ShiftRight<16>(both);
      values[c] = factor * (kIsFloat ? sums[0] : hn::ConvertTo(Floats(), sum));
    }
    return cells.pack(values);
  }

  Vector bias;

 private:
  static HWY_INLINE Vector plus(Vector a, Vector b) {
    return kIsFloat ? a + b : as_cells(hn::BitCast(Shorts(), a) + hn::BitCast(Shorts(), b));
  }

  const float* row_factors_;
  const float* column_factors_;
};

HWY_INLINE bool is_square(const Sweep& sweep, int size, int stride) {
  return sweep.height.size == size && sweep.width.size == size && sweep.height.stride == stride &&
         sweep.width.stride == stride;
}

template <class Cells>
void average(const Sweep& sweep, const View& input, const View& output, const Part& part) {
  if (is_square(sweep, 3, 1)) return depthwise<AverageFilter<Cells>, 1>(sweep, input, output, part);
  fold_windows<Cells, Fold::kAverage>(sweep, input, output, part);
}

template <class Cells>
void greatest_in_windows(const Sweep& shared, const View& input, const View& output,
                         const Part& part) {
  const Sweep sweep = shared;
  const Window& height = sweep.height;
  const Window& width = sweep.width;
  const Cells cells(sweep.finish);
  const Vector fill = splat(sweep.fill);
  const ptrdiff_t input_step = ptrdiff_t{height.dilation} * width.input;
  for (ptrdiff_t plane = part.planes.begin; plane < part.planes.end; ++plane) {
    for (int row = part.rows.begin; row < part.rows.end; ++row) {
      const Range taps{height.first_tap(row), height.end_tap(row)};
      const Cell* const top = input.at(plane, height.position(row, taps.begin));
      for (int strip = 0; strip < width.output; strip += kLanes) {
        Vector greatest = fill;
        for (int kx = 0; kx < width.size; ++kx) {
          const Cell* x = top + width.position(strip, kx);
          Vector column = fill;
          for (int ky = taps.begin; ky < taps.end; ++ky, x += input_step)
            column = Cells::greater(load_strided(x, width.stride), column);
          greatest =
              Cells::greater(hn::IfThenElse(inside(width, strip, kx), column, fill), greatest);
        }
        store_first(cells.clamp(greatest), output.at(plane, row) + strip,
                    std::min(kLanes, width.output - strip));
      }
    }
  }
}

template <class Cells>
void maximum(const Sweep& sweep, const View& input, const View& output, const Part& part) {
  if (is_square(sweep, 2, 2))
    return depthwise<MaximumFilter<Cells, 2>, 2>(sweep, input, output, part);
  if (is_square(sweep, 3, 2))
    return depthwise<MaximumFilter<Cells, 3>, 2>(sweep, input, output, part);
  greatest_in_windows<Cells>(sweep, input, output, part);
}
