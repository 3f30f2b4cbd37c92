// Packed matrices times planes.

// Calls add(cells, weights, chain) for each entry of a block. The chains are independent sums,
// which hide the latency of a multiplication.
template <int kRows, int kChains, class Column, class Add>
HWY_INLINE void for_each_entry(const Tile& tile, const Column* columns, ptrdiff_t stride, int block,
                               Add add) {
  const Column* column = columns + tile.starts[block];
  const Column* const end = columns + tile.starts[block + 1];
  const Cell* weights = tile.weights + size_t{tile.starts[block]} * kRows;
  const auto next = [&](int chain) PARE_INLINE_LAMBDA {
    add(opaque(tile.input.data + *column++ * stride), weights, chain);
    weights += kRows;
  };
  while (kChains > 1 && end - column >= kChains) {
    PARE_UNROLL for (int chain = 0; chain < kChains; ++chain) next(chain);
  }
  while (column != end) next(0);
}

// The sums of a block for up to four pixels. Each vector holds those of several rows.
template <class Product, int kRows>
class QuadSums {
 public:
  HWY_INLINE QuadSums() { PARE_UNROLL for (Vector& sum : sums_) sum = splat(0); }

  HWY_INLINE void add(const Cell* cells, const Cell* weights) {
    const Vector x = load_quad(cells);
    const auto rows = hn::IndicesFromVec(Floats(), hn::ShiftRight<2>(iota()));
    PARE_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector w = hn::TableLookupLanes(load_quad(weights + v * kLanes / kQuad), rows);
      sums_[v] = Product::add(sums_[v], x, w);
    }
  }

  // Adds them to the last vector of each row.
  template <int kTileVectors>
  HWY_INLINE void add_to(Vector (*tile)[kTileVectors]) const {
    Cell totals[kRows * kQuad];
    PARE_UNROLL for (int v = 0; v < kVectors; ++v)
        hn::StoreU(sums_[v], Floats(), totals + v * kLanes);
    PARE_UNROLL for (int r = 0; r < kRows; ++r) tile[r][kTileVectors - 1] =
        add_sums<Product>(tile[r][kTileVectors - 1], load_quad(totals + r * kQuad));
  }

 private:
  static constexpr int kVectors = kRows * kQuad / kLanes;
  Vector sums_[kVectors];
};

// Adds one entry to the first `kWhole` vectors of each row. The fewer of the weights and the inputs
// stay in registers, and the others pass by.
template <class Product, int kRows, int kWhole, int kVectors>
HWY_INLINE void add_entry(const Cell* cells, const Cell* weights, Vector (*sums)[kVectors]) {
  // Deep layers meet their weights in the last cache.
  if constexpr (kRows == 8) __builtin_prefetch(weights + 32 * kCellsPerLine);
  if constexpr (kRows < kWhole) {
    Vector w[kRows];
    PARE_UNROLL for (int r = 0; r < kRows; ++r) w[r] = splat(weights[r]);
    PARE_UNROLL for (int v = 0; v < kWhole; ++v) {
      const Vector x = load(cells + v * kLanes);
      PARE_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = Product::add(sums[r][v], x, w[r]);
    }
  } else if constexpr (kWhole > 0) {
    Vector x[kWhole];
    PARE_UNROLL for (int v = 0; v < kWhole; ++v) x[v] = load(cells + v * kLanes);
    PARE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector w = splat(weights[r]);
      PARE_UNROLL for (int v = 0; v < kWhole; ++v) sums[r][v] = Product::add(sums[r][v], x[v], w);
    }
  }
}

// With a dot product instruction and vectors of a whole line, a single row is bound by its loads.
// Widening keeps the CPU busy anyway.
template <class Product>
constexpr bool is_bound_by_loads(int rows) {
  return kLanes == kCellsPerLine && std::is_same_v<Product, NativeDot> && rows == 1;
}

// A row of few vectors would wait for its own sums, so its entries take turns on two chains.
constexpr int kMostVectorsOfTwoChains = 5;

// Any load takes the place of a vector's, so one gets four weights, and another two offsets.
template <class Product, bool kEndsInQuad, int kVectors>
HWY_INLINE void add_single_row(const Tile& tile, int row, Vector (&sums)[kVectors]) {
  constexpr int kChains = kVectors <= kMostVectorsOfTwoChains ? 2 : 1;
  Vector chains[kChains][kVectors];
  PARE_UNROLL for (int i = 0; i < kChains * kVectors; ++i) chains[i / kVectors][i % kVectors] =
      in_register(i < kVectors ? sums[i] : splat(0));
  const auto add = [&](size_t offset, Vector w, int turn) PARE_INLINE_LAMBDA {
    const Cell* x = opaque(tile.input.data + offset);
    Vector* chain = chains[turn % kChains];
    PARE_UNROLL for (int v = 0; v < kVectors; ++v) chain[v] =
        Product::add(chain[v], load_of_tile<kVectors, kEndsInQuad>(x, v), w);
  };
  const size_t end = tile.starts[row + 1];
  for (size_t entry = tile.starts[row]; entry < end; entry += kQuad) {
    const Vector weights = load_quad(tile.weights + entry);
    const auto [first, second] = load_two(tile.entry_offsets + entry);
    add(first, hn::Broadcast<0>(weights), 0);
    if (entry + 1 == end) break;
    add(second, hn::Broadcast<1>(weights), 1);
    if (entry + 2 == end) break;
    const auto [third, fourth] = load_two(tile.entry_offsets + entry + 2);
    add(third, hn::Broadcast<2>(weights), 2);
    if (entry + 3 == end) break;
    add(fourth, hn::Broadcast<3>(weights), 3);
  }
  PARE_UNROLL for (int v = 0; v < kVectors; ++v) {
    sums[v] = in_register(chains[0][v]);
    if constexpr (kChains == 2) sums[v] = add_sums<Product>(sums[v], in_register(chains[1][v]));
  }
}

// Adds the entries of one block to the sums of its rows.
template <class Product, bool kEndsInQuad>
struct PackedRows {
  template <int kRows, int kVectors>
  static HWY_INLINE void add(const Tile& tile, int row, Vector (*sums)[kVectors]) {
    if constexpr (is_bound_by_loads<Product>(kRows)) {
      add_single_row<Product, kEndsInQuad>(tile, row, sums[0]);
    } else if constexpr (kEndsInQuad) {
      constexpr int kChains = kVectors == 1 ? 4 : 1;
      QuadSums<Product, kRows> quads[kChains];
      for_each_entry<kRows, kChains>(
          tile, tile.entry_offsets, 1, row / kRows,
          [&](const Cell* cells, const Cell* weights, int chain) PARE_INLINE_LAMBDA {
            add_entry<Product, kRows, kVectors - 1>(cells, weights, sums);
            quads[chain].add(cells + (kVectors - 1) * kLanes, weights);
          });
      PARE_UNROLL for (const auto& quad : quads) quad.add_to(sums);
    } else {
      for_each_entry<kRows, 1>(tile, tile.entry_offsets, 1, row / kRows,
                               [&](const Cell* cells, const Cell* weights, int) PARE_INLINE_LAMBDA {
                                 add_entry<Product, kRows, kVectors>(cells, weights, sums);
                               });
    }
  }
};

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

template <class Product, int kRows>
void multiply_one_pixel(const Tile& shared) {
  constexpr int kChains = 4;
  const hn::CappedTag<float, std::max(kRows, 4)> d;
  const Tile tile = shared;
  for (int row = 0; row < tile.rows; row += kRows) {
    hn::Vec<decltype(d)> sums[kChains];
    PARE_UNROLL for (auto& sum : sums) sum = hn::Zero(d);
    for_each_entry<kRows, kChains>(
        tile, tile.entry_columns, tile.input.stride, row / kRows,
        [&](const Cell* cell, const Cell* weights, int chain) PARE_INLINE_LAMBDA {
          sums[chain] = Product::add(sums[chain], hn::Set(d, *cell),
                                     kRows == 1 ? hn::Set(d, *weights) : hn::LoadU(d, weights));
        });
    PARE_UNROLL for (int chain = 1; chain < kChains; ++chain) sums[0] =
        add_sums<Product>(sums[0], sums[chain]);
    Cell totals[hn::MaxLanes(d)];
    hn::StoreU(sums[0], d, totals);
    for (int r = 0; r < std::min(kRows, tile.rows - row); ++r)
      finish_one_pixel<Product::Cells::kChannels>(tile, row + r, totals[r]);
  }
}

template <class Product, int kRows, int kVectors, bool kEndsInQuad = false>
TileKernel tile_kernel() {
  return multiply<PackedRows<Product, kEndsInQuad>, OutputOf<Product>, kRows, kVectors>;
}

template <class Product, int kRows, int kVectors>
BlockKernels block_kernels() {
  BlockKernels kernels{kRows};
  if constexpr (kVectors > 1) kernels = block_kernels<Product, kRows, kVectors - 1>();
  kernels.most_vectors = kVectors;
  kernels.vectors[kVectors - 1] = tile_kernel<Product, kRows, kVectors>();
  if constexpr (is_bound_by_loads<Product>(kRows) && kVectors <= kMostVectorsOfTwoChains) {
    kernels.and_quad[kVectors - 1] = tile_kernel<Product, kRows, kVectors, true>();
  } else if constexpr (kLanes == kCellsPerLine && kRows > 1) {
    kernels.and_quad[0] = tile_kernel<Product, kRows, 1, true>();
    kernels.and_quad[kVectors] = tile_kernel<Product, kRows, kVectors + 1, true>();
  }
  kernels.one_pixel = multiply_one_pixel<Product, kRows>;
  return kernels;
}

// The sums of a tile fill the registers.
template <class Product>
std::vector<BlockKernels> all_block_kernels() {
  constexpr bool kWidens = std::is_same_v<Product, WideningDot>;
  constexpr bool kIsAvx512 = HWY_TARGET == HWY_AVX3;
  constexpr int kRowVectors = kIsAvx512 && !kWidens ? 7 : 4;
  constexpr int kNarrowBlockVectors = HWY_TARGET == HWY_NEON ? 4 : kWidens ? 2 : 3;
  constexpr int kBlockVectors = !kIsAvx512 ? kNarrowBlockVectors : kWidens ? 4 : 6;
  std::vector<BlockKernels> blocks;
  if constexpr (std::is_same_v<Product, FloatProduct>) {
    blocks.push_back({.rows = 1, .one_pixel = multiply_one_pixel<Product, 1>});
  } else {
    blocks.push_back(block_kernels<Product, 1, kRowVectors>());
  }
  blocks.push_back(block_kernels<Product, 4, kBlockVectors>());
  // For uint8 weights, which are packed even if they are dense.
  if constexpr (kIsAvx512 && std::is_same_v<Product, NativeDot>)
    blocks.push_back(block_kernels<Product, 8, 3>());
  return blocks;
}
