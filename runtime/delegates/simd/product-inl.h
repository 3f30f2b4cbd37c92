// Packed matrices times planes: all of 1x1 convolutions and dense layers, sparse or not.

template <class Product, class V>
HWY_INLINE V add_sums(V a, V b) {
  if constexpr (Product::Cells::kChannels == 1) return a + b;
  const hn::DFromV<V> d;
  const hn::RebindToSigned<decltype(d)> ints;
  return hn::BitCast(d, hn::BitCast(ints, a) + hn::BitCast(ints, b));
}

// Calls add(cells, weights, chain) for each entry of a block. The chains are independent sums,
// which hide the latency of a multiplication.
template <int kRows, int kChains, class Add>
HWY_INLINE void for_each_entry(const Tile& tile, int block, Add add) {
  const uint16_t* column = tile.columns + tile.starts[block];
  const uint16_t* const end = tile.columns + tile.starts[block + 1];
  const Cell* weights = tile.weights + size_t{tile.starts[block]} * kRows;
  const auto next = [&](int chain) PARE_INLINE_LAMBDA {
    const Cell* cells = tile.input.data + *column++ * tile.input.stride;
    asm("" : "+r"(cells));  // one base register: indexed operands decode more slowly
    add(cells, weights, chain);
    weights += kRows;
  };
  while (kChains > 1 && end - column >= kChains) {
    PARE_UNROLL for (int chain = 0; chain < kChains; ++chain) next(chain);
  }
  while (column != end) next(0);
}

// Each vector holds four pixels of several rows.
template <class Product, int kRows>
HWY_INLINE void add_block_to_quad(const Tile& tile, int block, Vector (*sums)[1]) {
  constexpr int kVectors = kRows * kQuad / kLanes;
  constexpr int kChains = 4;
  Vector quads[kChains][kVectors];
  PARE_UNROLL for (int i = 0; i < kChains * kVectors; ++i) quads[i / kVectors][i % kVectors] =
      splat(0);
  for_each_entry<kRows, kChains>(
      tile, block, [&](const Cell* cells, const Cell* weights, int chain) PARE_INLINE_LAMBDA {
        const Vector x = load_quad(cells);
        const auto rows = hn::IndicesFromVec(Floats(), hn::ShiftRight<2>(iota()));
        PARE_UNROLL for (int v = 0; v < kVectors; ++v) {
          const Vector w = hn::TableLookupLanes(load_quad(weights + v * kLanes / kQuad), rows);
          quads[chain][v] = Product::add(quads[chain][v], x, w);
        }
      });
  Cell totals[kRows * kQuad];
  PARE_UNROLL for (int v = 0; v < kVectors; ++v) {
    PARE_UNROLL for (int chain = 1; chain < kChains; ++chain) quads[0][v] =
        add_sums<Product>(quads[0][v], quads[chain][v]);
    hn::StoreU(quads[0][v], Floats(), totals + v * kLanes);
  }
  PARE_UNROLL for (int r = 0; r < kRows; ++r) sums[r][0] =
      add_sums<Product>(sums[r][0], load_quad(totals + r * kQuad));
}

// Adds the entries of one block to the sums of its rows.
template <class Product, int kRows, bool kIsQuad, int kVectors>
HWY_INLINE void add_block(const Tile& tile, int block, Vector (*sums)[kVectors]) {
  if constexpr (kIsQuad) return add_block_to_quad<Product, kRows>(tile, block, sums);
  for_each_entry<kRows, 1>(
      tile, block, [&](const Cell* cells, const Cell* weights, int) PARE_INLINE_LAMBDA {
        // Deep layers meet their weights in the last cache.
        if constexpr (kRows == 8) __builtin_prefetch(weights + 32 * kCellsPerLine);
        Vector x[kVectors];
        PARE_UNROLL for (int v = 0; v < kVectors; ++v) x[v] = load(cells + v * kLanes);
        PARE_UNROLL for (int r = 0; r < kRows; ++r) {
          const Vector w = splat(weights[r]);
          PARE_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
              Product::add(sums[r][v], x[v], w);
        }
      });
}

template <int kVectors>
HWY_INLINE void store_vector(const Tile& tile, Vector cells, Cell* row, int v) {
  if (v + 1 < kVectors) {
    hn::StoreU(cells, Floats(), row + v * kLanes);
  } else {
    store_first(cells, row + v * kLanes, tile.last_pixels);
  }
}

template <int kRows, int kVectors, bool kIsQuad>
void multiply_floats(const Tile& shared) {
  const Tile tile = shared;  // a copy, which no store can alias
  for (int row = 0; row < tile.rows; row += kRows) {
    Vector sums[kRows][kVectors];
    PARE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector bias = splat(tile.bias ? tile.bias[row + r] : 0);
      PARE_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = bias;
    }
    add_block<FloatProduct, kRows, kIsQuad>(tile, row / kRows, sums);
    const FloatCells cells(shared.finish);
    if (tile.addend.data) {
      PARE_UNROLL for (int r = 0; r < kRows; ++r) {
        const Cell* addend =
            tile.addend.data + std::min(row + r, tile.rows - 1) * tile.addend.stride;
        PARE_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] += load(addend + v * kLanes);
      }
    }
    PARE_UNROLL for (int r = 0; r < kRows; ++r) {
      if (r > 0 && row + r >= tile.rows) continue;
      Cell* output = tile.output.data + (row + r) * tile.output.stride;
      PARE_UNROLL for (int v = 0; v < kVectors; ++v)
          store_vector<kVectors>(tile, cells.pack(&sums[r][v]), output, v);
    }
  }
}

template <class Dot, int kRows, int kVectors, bool kIsQuad>
void multiply_bytes(const Tile& shared) {
  constexpr int kAtOnce = std::max(kRows, 4);  // a cell of output needs four rows
  const Tile tile = shared;
  for (int row = 0; row < tile.rows; row += kAtOnce) {
    Vector sums[kAtOnce][kVectors];
    PARE_UNROLL for (int r = 0; r < kAtOnce; r += kRows) {
      PARE_UNROLL for (int i = r; i < r + kRows; ++i) {
        const Vector bias = splat(tile.bias[row + i]);
        PARE_UNROLL for (int v = 0; v < kVectors; ++v) sums[i][v] = bias;
      }
      add_block<Dot, kRows, kIsQuad>(tile, (row + r) / kRows, sums + r);
    }
    const ByteCells cells(shared.finish);
    PARE_UNROLL for (int r = 0; r < kAtOnce; r += 4) {
      if (r > 0 && row + r >= tile.rows) continue;
      Cell* output = tile.output.data + (row + r) / 4 * tile.output.stride;
      Vector scales[4];
      PARE_UNROLL for (int i = 0; i < 4; ++i) scales[i] = splat(tile.scales[row + r + i]);
      PARE_UNROLL for (int v = 0; v < kVectors; ++v) {
        Vector values[4];
        PARE_UNROLL for (int i = 0; i < 4; ++i) values[i] =
            cells.scale_sum(sums[r + i][v], scales[i]);
        store_vector<kVectors>(tile, cells.pack(values), output, v);
      }
    }
  }
}

template <int kChannels>
HWY_INLINE void finish_one_pixel(const Tile& tile, int row, Cell sum) {
  Cell* output = tile.output.data + row / kChannels * tile.output.stride;
  if constexpr (kChannels == 1) {
    if (tile.bias) sum += tile.bias[row];
    if (tile.addend.data) sum += tile.addend.data[row * tile.addend.stride];
    *output = tile.finish.clamp(sum);
  } else {
    const auto total = static_cast<int32_t>(std::bit_cast<uint32_t>(sum) +
                                            std::bit_cast<uint32_t>(tile.bias[row]));
    const hn::CappedTag<float, 1> one;
    const auto value = hn::MulAdd(hn::Set(one, static_cast<float>(total)),
                                  hn::Set(one, tile.scales[row]), hn::Set(one, tile.finish.zero));
    reinterpret_cast<uint8_t*>(output)[row % kChannels] =
        static_cast<uint8_t>(tile.finish.clamp(hn::GetLane(hn::Round(value))));
  }
}

#if HWY_TARGET == HWY_AVX3
// A full block of eight rows streams its weights two entries to a vector.
template <class Product>
HWY_INLINE auto multiply_full_block(const Tile& tile, int block) {
  constexpr int kRows = kLanes / 2;
  constexpr int kChains = 4;
  const int count = static_cast<int>(tile.starts[block + 1] - tile.starts[block]);
  const Cell* weights = tile.weights + size_t{tile.starts[block]} * kRows;
  Vector sums[kChains];
  PARE_UNROLL for (Vector& sum : sums) sum = splat(0);
  const auto add_pair = [&](Vector x, int pair, Vector w, Vector& sum) PARE_INLINE_LAMBDA {
    const auto lanes = hn::ShiftRight<3>(iota()) + hn::Set(Unsigneds(), 2 * pair);
    sum = Product::add(sum, hn::TableLookupLanes(x, hn::IndicesFromVec(Floats(), lanes)), w);
  };
  int column = 0;
  for (; column + kLanes <= count; column += kLanes) {
    const Vector x = load(tile.input.data + column);
    PARE_UNROLL for (int pair = 0; pair < kLanes / 2; ++pair, weights += kLanes)
        add_pair(x, pair, load(weights), sums[pair % kChains]);
  }
  for (; column < count; column += 2, weights += kLanes) {
    add_pair(load_up_to(tile.input.data + column, count - column), 0,
             load_up_to(weights, (count - column) * kRows), sums[0]);
  }
  PARE_UNROLL for (int chain = 1; chain < kChains; ++chain) sums[0] =
      add_sums<Product>(sums[0], sums[chain]);
  const hn::Half<Floats> half;
  return add_sums<Product>(hn::LowerHalf(half, sums[0]), hn::UpperHalf(half, sums[0]));
}
#endif

template <class Product, int kRows>
void multiply_one_pixel(const Tile& shared) {
  constexpr int kChains = 4;
  const hn::CappedTag<float, std::max(kRows, 4)> d;
  const Tile tile = shared;
  for (int row = 0; row < tile.rows; row += kRows) {
    hn::Vec<decltype(d)> sums[kChains];
    PARE_UNROLL for (auto& sum : sums) sum = hn::Zero(d);
    bool is_done = false;
#if HWY_TARGET == HWY_AVX3
    if constexpr (kRows == 8) {
      is_done = tile.is_full && tile.input.stride == 1;
      if (is_done) sums[0] = multiply_full_block<Product>(tile, row / kRows);
    }
#endif
    if (!is_done) {
      for_each_entry<kRows, kChains>(
          tile, row / kRows,
          [&](const Cell* cell, const Cell* weights, int chain) PARE_INLINE_LAMBDA {
            sums[chain] = Product::add(sums[chain], hn::Set(d, *cell),
                                       kRows == 1 ? hn::Set(d, *weights) : hn::LoadU(d, weights));
          });
    }
    PARE_UNROLL for (int chain = 1; chain < kChains; ++chain) sums[0] =
        add_sums<Product>(sums[0], sums[chain]);
    Cell totals[hn::MaxLanes(d)];
    hn::StoreU(sums[0], d, totals);
    for (int r = 0; r < std::min(kRows, tile.rows - row); ++r)
      finish_one_pixel<Product::Cells::kChannels>(tile, row + r, totals[r]);
  }
}

template <class Product, int kRows, int kVectors, bool kIsQuad = false>
TileKernel tile_kernel() {
  if constexpr (Product::Cells::kChannels == 1) {
    return multiply_floats<kRows, kVectors, kIsQuad>;
  } else {
    return multiply_bytes<Product, kRows, kVectors, kIsQuad>;
  }
}

template <class Product, int kRows, int kVectors>
BlockKernels block_kernels() {
  BlockKernels kernels{kRows};
  if constexpr (kVectors > 1) kernels = block_kernels<Product, kRows, kVectors - 1>();
  kernels.most_vectors = kVectors;
  kernels.vectors[kVectors - 1] = tile_kernel<Product, kRows, kVectors>();
  if constexpr (kLanes == 16 && kRows > 1) kernels.quad = tile_kernel<Product, kRows, 1, true>();
  kernels.one_pixel = multiply_one_pixel<Product, kRows>;
  return kernels;
}

// The sums of a tile fill the registers.
template <class Product>
std::vector<BlockKernels> all_block_kernels() {
  constexpr bool kWidens = std::is_same_v<Product, WideningDot>;
#if HWY_TARGET == HWY_AVX3
  return {block_kernels < Product,       1, kWidens ? 4 : 7 > (),
          block_kernels < Product,       4, kWidens ? 4 : 6 > (),
          block_kernels<Product, 8, 3>()};
#else
  constexpr int kBlockVectors = HWY_TARGET == HWY_NEON ? 4 : kWidens ? 2 : 3;
  return {block_kernels < Product, 1, Product::Cells::kChannels == 1 ? 8 : 4 > (),
          block_kernels<Product, 4, kBlockVectors>()};
#endif
}
