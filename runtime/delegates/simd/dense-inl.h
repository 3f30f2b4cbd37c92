// Dense matrices times planes. The weights are read where they lie, so nothing is packed.

// Where some rows of the matrix start. The last row stands in for those past it.
template <int kRows>
HWY_INLINE void find_rows(const Tile& tile, int row, const Cell** rows) {
  rows[0] = tile.weights + std::min(row, tile.rows - 1) * tile.row_step;
  if (HWY_LIKELY(row + kRows <= tile.rows)) {
    PARE_UNROLL for (int r = 1; r < kRows; ++r) rows[r] = rows[r - 1] + tile.row_step;
  } else {
    PARE_UNROLL for (int r = 1; r < kRows; ++r) rows[r] =
        rows[r - 1] + (row + r < tile.rows ? tile.row_step : 0);
  }
}

// Adds `count` columns to the sums of some rows. `x` and `at` move on to the next column.
template <class Product, int kRows, int kVectors>
HWY_INLINE void add_columns(const Tile& tile, const Cell* const* rows, int count, const Cell*& x,
                            ptrdiff_t& at, Vector (*sums)[kVectors]) {
  for (; count > 0; --count) {
    Vector inputs[kVectors];
    PARE_UNROLL for (int v = 0; v < kVectors; ++v) inputs[v] = load(x + v * kLanes);
    PARE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector w = splat(rows[r][at]);
      PARE_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
          Product::add(sums[r][v], inputs[v], w);
    }
    x = opaque(x + tile.input.stride);
    at += tile.column_step;
    asm("" : "+r"(at));  // or GCC works it out anew after each loop
  }
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
// Multiplies 16-bit values, and adds each pair of products to a sum. As assembly, since GCC would
// reorder the additions and run out of registers. By value, since it keeps an array in memory if
// an element is an operand of assembly.
HWY_INLINE Vector add_pairs(Vector sum, Vector x, Vector w) {
  auto total = sum.raw;
  decltype(total) products;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
      : "+v"(total), "=&v"(products)
      : "v"(x.raw), "v"(w.raw));
  return Vector{total};
}

// As `add_columns` for a cache line of columns, without a dot product instruction. Widening the
// weights a vector at a time first leaves the inner loop little but its multiplications.
template <int kRows, int kVectors>
HWY_INLINE void add_widened_line(const Tile& tile, const Cell* const* rows, const Cell*& x,
                                 ptrdiff_t& at, Vector (*sums)[kVectors]) {
  const hn::Repartition<int16_t, Floats> shorts;
  // The even bytes of each cell, and the odd ones.
  HWY_ALIGN Cell wide[kRows][2][kCellsPerLine];
  PARE_UNROLL for (int r = 0; r < kRows; ++r) {
    PARE_UNROLL for (int i = 0; i < kCellsPerLine; i += kLanes) {
      const auto w = hn::BitCast(shorts, load(rows[r] + at + i));
      hn::Store(as_cells(hn::ShiftRight<8>(hn::ShiftLeft<8>(w))), Floats(), wide[r][0] + i);
      hn::Store(as_cells(hn::ShiftRight<8>(w)), Floats(), wide[r][1] + i);
    }
  }
  at += kCellsPerLine;
  _Pragma("GCC unroll 1") for (int i = 0; i < kCellsPerLine; ++i, x += tile.input.stride) {
    PARE_UNROLL for (int half = 0; half < 2; ++half) {
      Vector inputs[kVectors];
      PARE_UNROLL for (int v = 0; v < kVectors; ++v) {
        const auto pairs = hn::BitCast(Shorts(), load(x + v * kLanes));
        inputs[v] =
            as_cells(half == 0 ? pairs & hn::Set(Shorts(), 0xFF) : hn::ShiftRight<8>(pairs));
      }
      PARE_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vector w = splat(wide[r][half][i]);
        PARE_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
            add_pairs(sums[r][v], inputs[v], w);
      }
    }
  }
}
#endif

template <int kRows, int kVectors>
HWY_INLINE void prefetch_results(const Tile& tile, int row, int rows_per_plane) {
  const auto prefetch = [&](const View& view) PARE_INLINE_LAMBDA {
    const Cell* cells = view.data + row / rows_per_plane * view.stride;
    PARE_UNROLL for (int r = 0; r < kRows;
                     r += rows_per_plane, cells = opaque(cells + view.stride)) {
      PARE_UNROLL for (int i = 0; i < kVectors * kLanes; i += kCellsPerLine)
          __builtin_prefetch(cells + i);
    }
  };
  prefetch(tile.output);
  if (tile.addend.data) prefetch(tile.addend);
}

template <class Product, int kRowsPerPlane>
struct DenseRows {
  template <int kRows, int kVectors>
  static HWY_INLINE void add(const Tile& tile, int row, Vector (*sums)[kVectors]) {
    const Cell* rows[kRows];
    find_rows<kRows>(tile, row, rows);
    // Large images lie in the last cache, and so many planes hide their order from the prefetcher.
    if (tile.planes > kCellsPerLine) prefetch_results<kRows, kVectors>(tile, row, kRowsPerPlane);
    const ptrdiff_t next_block = kRows * tile.row_step;
    ptrdiff_t at = 0;
    for (int tap = 0; tap < tile.taps; ++tap) {
      const Cell* x = tile.input.data + tap * tile.tap_step;
      for (int left = tile.planes; left > 0; left -= kCellsPerLine) {
        // Large models meet their weights in main memory.
        constexpr int kToSecondCache = 2;
        PARE_UNROLL for (int r = 0; r < kRows; ++r)
            __builtin_prefetch(rows[r] + (at + next_block), 0, kToSecondCache);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
        if constexpr (std::is_same_v<Product, WideningDot>) {
          if (left >= kCellsPerLine) {
            add_widened_line<kRows>(tile, rows, x, at, sums);
            continue;
          }
        }
#endif
        add_columns<Product, kRows>(tile, rows, std::min(left, kCellsPerLine), x, at, sums);
      }
    }
  }
};

// Adds neighbouring lanes. Those of `first` end up in the lower half.
template <class Product>
HWY_INLINE Vector add_neighbours(Vector first, Vector second) {
  return add_sums<Product>(hn::ConcatEven(Floats(), second, first),
                           hn::ConcatOdd(Floats(), second, first));
}

// Adds neighbours until the vectors are one, in which each has an equal share of the lanes.
template <class Product, int kCount>
HWY_INLINE Vector fold_vectors(Vector* sums) {
  PARE_UNROLL for (int count = kCount / 2; count > 0; count /= 2) {
    PARE_UNROLL for (int i = 0; i < count; ++i) sums[i] =
        add_neighbours<Product>(sums[2 * i], sums[2 * i + 1]);
  }
  return sums[0];
}

constexpr int kRowsAtOnce = std::min(kLanes, 8);

// Some rows times one pixel. The lanes of each row's share of the result add up to its sum.
template <class Product>
HWY_INLINE Vector multiply_rows(const Tile& tile, int row) {
  const Cell* rows[kRowsAtOnce];
  find_rows<kRowsAtOnce>(tile, row, rows);
  Vector sums[kRowsAtOnce];
  PARE_UNROLL for (Vector& sum : sums) sum = splat(0);
  const Cell* x = tile.input.data;
  const Cell* ahead = rows[0] + kRowsAtOnce * tile.row_step;
  ptrdiff_t column = 0;
  for (; column + kLanes <= tile.planes; column += kLanes, ahead += kRowsAtOnce * kLanes) {
    const Vector inputs = load(x + column);
    PARE_UNROLL for (int i = 0; i < kRowsAtOnce * kLanes; i += kCellsPerLine)
        __builtin_prefetch(ahead + i);
    PARE_UNROLL for (int r = 0; r < kRowsAtOnce; ++r) sums[r] =
        Product::add(sums[r], inputs, load(rows[r] + column));
  }
  if (column < tile.planes) {
    // The last vector reaches back, since nothing may be read past the end of the weights.
    const int last = tile.planes - kLanes;
    const Mask done = hn::FirstN(Floats(), column - last);
    const Vector inputs = hn::IfThenZeroElse(done, load(x + last));
    PARE_UNROLL for (int r = 0; r < kRowsAtOnce; ++r) sums[r] =
        Product::add(sums[r], inputs, hn::IfThenZeroElse(done, load(rows[r] + last)));
  }
  return fold_vectors<Product, kRowsAtOnce>(sums);
}

template <class Product, class Output>
void multiply_by_pixel(const Tile& shared) {
  constexpr int kGroups = kLanes / kRowsAtOnce;
  const Tile tile = shared;
  for (int row = 0; row < tile.rows; row += kLanes) {
    Vector sums[kGroups];
    for (int i = 0; i < kGroups; ++i) sums[i] = multiply_rows<Product>(tile, row + i * kRowsAtOnce);
    Output::store_pixel(tile, row, fold_vectors<Product, kGroups>(sums));
  }
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
// Here each weight serves once, so widening it would cost too much. Half bytes of the inputs keep
// pmaddubsw from saturating, and eight of its results still fit 16 bits.
constexpr int kHalfByteColumns = 8;

HWY_INLINE void add_by_half_bytes(const Cell* x, ptrdiff_t stride, const Cell* weights,
                                  Vector* sums) {
  using Words = hn::Vec<hn::Repartition<int16_t, Floats>>;
  const hn::DFromV<Words> d;
  Words halves[kPair][2] = {{hn::Zero(d), hn::Zero(d)}, {hn::Zero(d), hn::Zero(d)}};
  _Pragma("GCC unroll 1") for (int i = 0; i < kHalfByteColumns; ++i, x += stride) {
    const Words inputs = hn::BitCast(d, splat(*x));
    const Words parts[2] = {inputs & hn::Set(d, 0x0F0F),
                            hn::ShiftRight<4>(inputs) & hn::Set(d, 0x0F0F)};
    PARE_UNROLL for (int v = 0; v < kPair; ++v, weights += kLanes) {
      const Words w = hn::BitCast(d, load(weights));
      PARE_UNROLL for (int half = 0; half < 2; ++half) halves[v][half] +=
          Words{PARE_X86(maddubs_epi16)(parts[half].raw, w.raw)};
    }
  }
  PARE_UNROLL for (int v = 0; v < kPair; ++v) {
    PARE_UNROLL for (int half = 0; half < 2; ++half) {
      const hn::Vec<Ints> total{
          PARE_X86(madd_epi16)(halves[v][half].raw, hn::Set(d, half == 0 ? 1 : 16).raw)};
      sums[v] = add_sums<WideningDot>(sums[v], as_cells(total));
    }
  }
}
#endif

// With the rows in the lanes, the weights are one aligned stream, and no sums need gathering.
template <class Product, class Output>
HWY_INLINE void multiply_panel(const Tile& tile, int top) {
  constexpr int kChains = 2;
  Vector sums[kChains][kPair] = {{splat(0), splat(0)}, {splat(0), splat(0)}};
  const Cell* weights = tile.weights + ptrdiff_t{top} * tile.planes;
  const Cell* x = tile.input.data;
  const ptrdiff_t stride = tile.input.stride;
  const auto add = [&](Vector* pair) PARE_INLINE_LAMBDA {
    PARE_UNROLL for (int v = 0; v < kPair; ++v, weights += kLanes) pair[v] =
        Product::add(pair[v], splat(*x), load(weights));
    x += stride;
  };
  int left = tile.planes;
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  for (; std::is_same_v<Product, WideningDot> && left >= kHalfByteColumns;
       left -= kHalfByteColumns) {
    add_by_half_bytes(x, stride, weights, sums[0]);
    x += kHalfByteColumns * stride;
    weights += kHalfByteColumns * kPair * kLanes;
  }
#endif
  for (; left >= kChains; left -= kChains) {
    PARE_UNROLL for (int chain = 0; chain < kChains; ++chain) add(sums[chain]);
  }
  if (left > 0) add(sums[0]);
  PARE_UNROLL for (int v = 0; v < kPair; ++v) {
    const int row = top + v * kLanes;
    if (row < tile.rows) Output::store_pixel(tile, row, add_sums<Product>(sums[0][v], sums[1][v]));
  }
}

template <class Product, class Output>
void multiply_panels(const Tile& shared) {
  const Tile tile = shared;
  for (int top = 0; top < tile.rows; top += kPair * kLanes)
    multiply_panel<Product, Output>(tile, top);
}

// The sums of a tile fill the registers, of which AVX-512 and NEON have twice as many.
constexpr int kDenseRows = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 8 : 4;
constexpr int kDenseVectors = 3;

template <class Product, class Output>
DenseKernels dense_kernels() {
  using Rows = DenseRows<Product, Output::kRowsPerPlane>;
  DenseKernels kernels{
      .lanes = kLanes,
      .rows = kDenseRows,
      .rows_per_plane = Output::kRowsPerPlane,
      .most_vectors = 2,
      .vectors = {multiply<Rows, Output, kDenseRows, 1>, multiply<Rows, Output, kDenseRows, 2>},
      .one_pixel = multiply_by_pixel<Product, Output>,
      .panels = multiply_panels<Product, Output>};
  if constexpr (!std::is_same_v<Product, WideningDot>)
    kernels.vectors[kernels.most_vectors++] = multiply<Rows, Output, kDenseRows, kDenseVectors>;
  return kernels;
}
