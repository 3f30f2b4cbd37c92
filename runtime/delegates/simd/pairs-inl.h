// Float matrices with zeros anywhere, times planes. Two rows go at a time.

// A tile's sums, two weights and one input fill the registers. With 16 of them, the widest tile has
// none left for the input, and loads it for each row.
constexpr int kVectorRegisters = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 32 : 16;
constexpr int kPairVectors = HWY_TARGET == HWY_AVX3 ? 14 : HWY_TARGET == HWY_NEON ? 11 : 7;

template <int kVectors>
HWY_INLINE void start_row(const PairTile& tile, int32_t row, Vector* sums) {
  const Vector bias = splat(tile.bias ? tile.bias[row] : 0);
  const Cell* addend = tile.addend.data ? tile.addend.data + row * tile.addend.stride : nullptr;
  if (!addend) {
    PARE_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] = bias;
  } else if (!tile.bias) {
    PARE_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] = load(addend + v * kLanes);
  } else {
    PARE_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] = bias + load(addend + v * kLanes);
  }
}

template <int kVectors>
HWY_INLINE void store_row(const PairTile& tile, int32_t row, const Vector* sums) {
  Cell* output = opaque(tile.output.data + row * tile.output.stride);
  PARE_UNROLL for (int v = 0; v + 1 < kVectors; ++v)
      hn::StoreU(sums[v], Floats(), output + v * kLanes);
  store_first(sums[kVectors - 1], output + (kVectors - 1) * kLanes, tile.last_pixels);
}

// Adds `x` times the first weight to the first row's sums, and `y` times the second to the others.
template <int kVectors, bool kEndsInQuad, bool kIsShared>
HWY_INLINE void add_to_pair(const Cell* x, const Cell* y, const Cell* weights,
                            Vector (*sums)[kVectors]) {
  const auto [first, second] =
      kIsShared ? std::array{splat(weights[0]), splat(weights[1])} : splat_two(weights);
  PARE_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Vector loaded = load_of_tile<kVectors, kEndsInQuad>(x, v);
    const Vector input = kIsShared ? in_register(loaded) : loaded;
    sums[0][v] = hn::MulAdd(input, first, sums[0][v]);
    sums[1][v] = hn::MulAdd(kIsShared ? input : load_of_tile<kVectors, kEndsInQuad>(y, v), second,
                            sums[1][v]);
  }
}

// Deep layers meet their weights in the last cache. A narrower tile's slices have more columns, so
// a pair of rows takes more lines: at 80% zeros, about this number over the tile's pixels.
template <int kVectors>
HWY_INLINE void prefetch_pair(const uint32_t* offsets, const Cell* weights) {
  constexpr int kLinesTimesPixels = 320;
  constexpr int kLines = std::clamp(kLinesTimesPixels / (kVectors * kLanes), 2, 6);
  constexpr int kAhead = 32 * kCellsPerLine;
  PARE_UNROLL for (int line = 0; line < kLines; ++line) {
    __builtin_prefetch(weights + kAhead + line * kCellsPerLine);
    __builtin_prefetch(offsets + kAhead + line * kCellsPerLine);
  }
}

template <int kVectors, bool kEndsInQuad>
void multiply_pairs(const PairTile& shared) {
  constexpr bool kHoldsInput = 2 * kVectors + 3 <= kVectorRegisters;
  const PairTile tile = shared;  // a copy, which no store can alias
  const uint32_t* offset = tile.offsets;
  const Cell* weights = tile.weights;
  for (const RowPair& pair : tile.pairs) {
    Vector sums[2][kVectors];
    PARE_UNROLL for (int r = 0; r < 2; ++r) start_row<kVectors>(tile, pair.rows[r], sums[r]);
    prefetch_pair<kVectors>(offset, weights);
    for (const uint32_t* end = offset + pair.shared; offset != end; ++offset, weights += 2) {
      const Cell* x = opaque(tile.input.data + *offset);
      add_to_pair<kVectors, kEndsInQuad, kHoldsInput>(x, opaque(x), weights, sums);
    }
    for (const uint32_t* end = offset + 2 * pair.apart; offset != end; offset += 2, weights += 2) {
      const auto [x, y] = load_two(offset);
      add_to_pair<kVectors, kEndsInQuad, false>(opaque(tile.input.data + x),
                                                opaque(tile.input.data + y), weights, sums);
    }
    if (tile.finish) {
      const FloatCells cells(*tile.finish);
      PARE_UNROLL for (int i = 0; i < 2 * kVectors; ++i) sums[i / kVectors][i % kVectors] =
          cells.clamp(sums[i / kVectors][i % kVectors]);
    }
    PARE_UNROLL for (int r = 0; r < 2; ++r) store_row<kVectors>(tile, pair.rows[r], sums[r]);
  }
}

template <int... kLessOne>
std::vector<PairKernels> pair_kernels(std::integer_sequence<int, kLessOne...> /*widths*/) {
  // Only a vector as wide as a cache line takes longer to load than a quad.
  return {{multiply_pairs<kLessOne + 1, false>,
           multiply_pairs<kLessOne + 1, kLanes == kCellsPerLine>}...};
}
