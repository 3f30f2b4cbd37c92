// What packed and dense matrices share: the loop over a tile, and how its sums become results.
// Each kind of output stores a block of rows, or the rows of one pixel that fill a vector.

template <class Product, class V>
HWY_INLINE V add_sums(V a, V b) {
  if constexpr (Product::Cells::kChannels == 1) return a + b;
  const hn::DFromV<V> d;
  const hn::RebindToSigned<decltype(d)> ints;
  return hn::BitCast(d, hn::BitCast(ints, a) + hn::BitCast(ints, b));
}

template <int kVectors>
HWY_INLINE void store_vector(const Tile& tile, Vector cells, Cell* row, int v) {
  if (v + 1 < kVectors) {
    hn::StoreU(cells, Floats(), row + v * kLanes);
  } else {
    store_first(cells, row + v * kLanes, tile.last_pixels);
  }
}

// Vector `v` of a tile's row. A quad is sooner loaded than a whole cache line.
template <int kVectors, bool kEndsInQuad>
HWY_INLINE Vector load_of_tile(const Cell* row, int v) {
  return kEndsInQuad && v + 1 == kVectors ? load_quad(row + v * kLanes) : load(row + v * kLanes);
}

HWY_INLINE Vector load_grid(const Cell* cells, bool uniform, int pixel) {
  return uniform ? splat(*cells) : load(cells + pixel);
}

struct FloatOutput {
  static constexpr int kRowsPerPlane = 1;

  static HWY_INLINE Vector start(const Tile& tile, int row) {
    return splat(tile.bias ? tile.bias[row] : 0);
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void store(const Tile& tile, const Finish& finish, int row,
                               Vector (*sums)[kVectors]) {
    const FloatCells cells(finish);
    const int count = tile.rows - row;
    if (tile.addend.data) {
      const Cell* addend = opaque(tile.addend.data + row * tile.addend.stride);
      PARE_UNROLL for (int r = 0; r < kRows; ++r, addend = opaque(addend + tile.addend.stride)) {
        if (r > 0 && HWY_UNLIKELY(r >= count)) break;
        PARE_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] += load(addend + v * kLanes);
      }
    }
    Cell* output = opaque(tile.output.data + row * tile.output.stride);
    PARE_UNROLL for (int r = 0; r < kRows; ++r, output = opaque(output + tile.output.stride)) {
      if (r > 0 && HWY_UNLIKELY(r >= count)) break;
      PARE_UNROLL for (int v = 0; v < kVectors; ++v)
          store_vector<kVectors>(tile, cells.pack(&sums[r][v]), output, v);
    }
  }

  static HWY_INLINE void store_pixel(const Tile& tile, int row, Vector sums) {
    if (tile.bias) sums += load(tile.bias + row);
    const int count = std::min(kLanes, tile.rows - row);
    const FloatCells cells(tile.finish);
    if (tile.output.stride == 1 && (!tile.addend.data || tile.addend.stride == 1)) {
      if (tile.addend.data) sums += load(tile.addend.data + row);
      return store_first(cells.pack(&sums), tile.output.data + row, count);
    }
    Cell totals[kLanes];
    hn::StoreU(sums, Floats(), totals);
    for (int r = 0; r < count; ++r) {
      if (tile.addend.data) totals[r] += tile.addend.data[(row + r) * tile.addend.stride];
      tile.output.data[(row + r) * tile.output.stride] = tile.finish.clamp(totals[r]);
    }
  }
};

struct ByteOutput {
  static constexpr int kRowsPerPlane = 4;

  static HWY_INLINE Vector start(const Tile& tile, int row) { return splat(tile.bias[row]); }

  // For one row, as soon as it is summed: the CPU then does it while it loads for the next.
  template <int kVectors>
  static HWY_INLINE void scale(const Tile& tile, const Finish& finish, int row,
                               Vector (&sums)[kVectors]) {
    const ByteCells cells(finish);
    const Vector factor = splat(tile.scales[row]);
    PARE_UNROLL for (Vector& sum : sums) sum = in_register(cells.scale_sum(sum, factor));
  }

  // For rows that are scaled.
  template <int kRows, int kVectors>
  static HWY_INLINE void store(const Tile& tile, const Finish& finish, int row,
                               Vector (*sums)[kVectors]) {
    const ByteCells cells(finish);
    PARE_UNROLL for (int r = 0; r < kRows; r += 4) {
      if (r > 0 && row + r >= tile.rows) continue;
      Cell* output = tile.output.data + (row + r) / 4 * tile.output.stride;
      PARE_UNROLL for (int v = 0; v < kVectors; ++v) {
        Vector values[4];
        PARE_UNROLL for (int i = 0; i < 4; ++i) values[i] = sums[r + i][v];
        store_vector<kVectors>(tile, cells.pack(values), output, v);
      }
    }
  }

  static HWY_INLINE void store_pixel(const Tile& tile, int row, Vector sums) {
    const ByteCells cells(tile.finish);
    const Vector value =
        cells.scale_sum(add_sums<NativeDot>(sums, load(tile.bias + row)), load(tile.scales + row));
    cells.store_channels(value, std::min(kLanes, tile.rows - row),
                         tile.output.data + row / 4 * tile.output.stride, tile.output.stride);
  }
};

// Sums of bytes times 8-bit weights, which become floats.
struct HybridOutput {
  static constexpr int kRowsPerPlane = 1;

  static HWY_INLINE Vector start(const Tile& /*tile*/, int /*row*/) { return splat(0); }

  template <int kRows, int kVectors>
  static HWY_INLINE void store(const Tile& tile, const Finish& finish, int row,
                               Vector (*sums)[kVectors]) {
    PARE_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector scale = load_grid(tile.grids.scales, tile.grids.uniform, v * kLanes);
      const Vector first = load_grid(tile.grids.firsts, tile.grids.uniform, v * kLanes);
      PARE_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vector steps = in_steps(sums[r][v], first, splat(tile.weight_sums[row + r]));
        sums[r][v] =
            hn::MulAdd(steps * scale, splat(tile.scales[row + r]), splat(tile.bias[row + r]));
      }
    }
    FloatOutput::store<kRows>(tile, finish, row, sums);
  }

  static HWY_INLINE void store_pixel(const Tile& tile, int row, Vector sums) {
    const Vector steps = in_steps(sums, splat(*tile.grids.firsts), load(tile.weight_sums + row));
    FloatOutput::store_pixel(tile, row,
                             steps * splat(*tile.grids.scales) * load(tile.scales + row));
  }

 private:
  static HWY_INLINE Vector in_steps(Vector sum, Vector first, Vector weight_sum) {
    if constexpr (kInputOffset != 0) first += splat(kInputOffset);
    return hn::MulAdd(first, weight_sum, hn::ConvertTo(Floats(), hn::BitCast(Ints(), sum)));
  }
};

template <class Product>
using OutputOf = std::conditional_t<Product::Cells::kChannels == 1, FloatOutput, ByteOutput>;

template <class Rows, class Output, int kRows, int kVectors>
void multiply(const Tile& shared) {
  constexpr int kAtOnce = std::max(kRows, Output::kRowsPerPlane);
  const Tile tile = shared;  // a copy, which no store can alias
  for (int row = 0; row < tile.rows; row += kAtOnce) {
    Vector sums[kAtOnce][kVectors];
    PARE_UNROLL for (int r = 0; r < kAtOnce; r += kRows) {
      PARE_UNROLL for (int i = r; i < r + kRows; ++i) {
        const Vector start = Output::start(tile, row + i);
        PARE_UNROLL for (int v = 0; v < kVectors; ++v) sums[i][v] = start;
      }
      Rows::template add<kRows>(tile, row + r, sums + r);
      if constexpr (std::is_same_v<Output, ByteOutput>) {
        PARE_UNROLL for (int i = r; i < r + kRows; ++i)
            Output::scale(tile, shared.finish, row + i, sums[i]);
      }
    }
    Output::template store<kAtOnce>(tile, shared.finish, row, sums);
  }
}
