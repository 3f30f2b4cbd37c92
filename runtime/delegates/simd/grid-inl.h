// From floats to 8-bit grids, and back.

void fake_quantize(const FakeQuantGrid grid, const View input, const View output, const Part part) {
  const Vector low = splat(grid.min);
  const int pixels = part.rows.size() * output.width;
  for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
    const Cell* x = input.at(plane, part.rows.begin);
    Cell* y = output.at(plane, part.rows.begin);
    for (int pixel = 0; pixel < pixels; pixel += kLanes) {
      const Vector above = clamped(load(x + pixel), low, splat(grid.max)) - low;
      const Vector steps = hn::Floor(rounded_product(above, splat(1 / grid.scale)) + splat(0.5F));
      store_first(rounded_product(steps, splat(grid.scale)) + low, y + pixel,
                  std::min(kLanes, pixels - pixel));
    }
  }
}

// Keeps the least and the greatest of zero and the values, in each lane.
struct Extremes {
  Vector low;
  Vector high;
  // Zero while all values are finite, and NaN from then on.
  Vector poison;

  HWY_INLINE Extremes() : low(splat(0)), high(splat(0)), poison(splat(0)) {}

  HWY_INLINE void include(Vector x) {
    low = hn::Min(x, low);
    high = hn::Max(x, high);
    poison = hn::Or(poison, x - x);
  }
};

Clamp extent(const View& input, int32_t planes, int32_t pixels) {
  if (input.stride == pixels) pixels *= std::exchange(planes, 1);
  Extremes pair[kPair];
  for (int plane = 0; plane < planes; ++plane) {
    const Cell* x = input.at(plane, 0);
    int pixel = 0;
    for (; pixel + kPair * kLanes <= pixels; pixel += kPair * kLanes) {
      PARE_UNROLL for (int v = 0; v < kPair; ++v) pair[v].include(load(x + pixel + v * kLanes));
    }
    PARE_UNROLL for (int v = 0; v < kPair; ++v, pixel += kLanes) {
      if (pixel < pixels) pair[v].include(load_up_to(x + pixel, pixels - pixel));
    }
  }
  const Floats d;
  const float poison = hn::GetLane(hn::SumOfLanes(d, pair[0].poison + pair[1].poison));
  return {hn::GetLane(hn::MinOfLanes(d, hn::Min(pair[0].low, pair[1].low))) + poison,
          hn::GetLane(hn::MaxOfLanes(d, hn::Max(pair[0].high, pair[1].high))) + poison};
}

// The planes of the four channels of a cell. The last stands in for any that are missing.
HWY_INLINE std::array<const Cell*, 4> planes_of_cell(const View& input, int channels, int plane,
                                                     int row) {
  std::array<const Cell*, 4> planes{};
  PARE_UNROLL for (int c = 0; c < 4; ++c) planes[c] =
      input.at(std::min(4 * plane + c, channels - 1), row);
  return planes;
}

void quantize(const View input, int32_t channels, float factor, const Finish finish,
              const View output, const Part part) {
  const ByteCells cells(finish);
  const auto scaled = [&](const Cell* x) PARE_INLINE_LAMBDA {
    // x86 would round an overflow to the least integer.
    return at_most(cells.scale(load(x), splat(factor)), splat(UINT8_MAX));
  };
  if (input.stride == 1 && output.stride == 1) {  // the channels of the one pixel lie side by side
    for (int c = 4 * part.planes.begin; c < 4 * part.planes.end; c += kLanes) {
      cells.store_channels(scaled(input.at(c, part.rows.begin)),
                           std::min(kLanes, 4 * part.planes.end - c),
                           output.at(c / 4, part.rows.begin), output.stride);
    }
    return;
  }
  const int pixels = part.rows.size() * output.width;
  for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
    const std::array<const Cell*, 4> x = planes_of_cell(input, channels, plane, part.rows.begin);
    Cell* y = output.at(plane, part.rows.begin);
    for (int pixel = 0; pixel < pixels; pixel += kLanes) {
      Vector values[4];
      PARE_UNROLL for (int c = 0; c < 4; ++c) values[c] = scaled(x[c] + pixel);
      store_first(cells.pack(values), y + pixel, std::min(kLanes, pixels - pixel));
    }
  }
}

// HybridGrid::of, for a vector of pixels at a time.
void quantize_pixels(const View input, int32_t channels, bool asymmetric, const View output,
                     const Range rows) {
  const ByteCells cells({0, {0, UINT8_MAX}});
  const int planes = (channels + 3) / 4;
  const int pixels = rows.size() * output.width;
  for (int pixel = 0; pixel < pixels; pixel += kPair * kLanes) {
    Extremes pair[kPair];
    const Cell* cell = input.at(0, rows.begin) + pixel;
    for (int c = 0; c < channels; ++c, cell += input.stride) {
      PARE_UNROLL for (int v = 0; v < kPair; ++v) pair[v].include(load(cell + v * kLanes));
    }
    Vector factors[kPair];
    Vector firsts[kPair];
    PARE_UNROLL for (int v = 0; v < kPair; ++v) {
      const auto [low, high, poison] = pair[v];
      const Vector scale =
          asymmetric ? (high - low) / splat(255) : hn::Max(high, hn::Neg(low)) / splat(127);
      factors[v] = hn::IfThenElseZero(scale > splat(0), splat(1) / scale);
      firsts[v] = asymmetric ? hn::Round(low * factors[v]) : splat(-127);
      store_within(scale + poison, output.at(planes, rows.begin) + pixel, v, pixels - pixel);
      store_within(firsts[v], output.at(planes + 1, rows.begin) + pixel, v, pixels - pixel);
    }
    for (int plane = 0; plane < planes; ++plane) {
      const std::array<const Cell*, 4> x = planes_of_cell(input, channels, plane, rows.begin);
      PARE_UNROLL for (int v = 0; v < kPair; ++v) {
        Vector values[4];
        PARE_UNROLL for (int c = 0; c < 4; ++c) values[c] =
            hn::MulSub(load(x[c] + pixel + v * kLanes), factors[v], firsts[v]);
        store_within(cells.pack(values), output.at(plane, rows.begin) + pixel, v, pixels - pixel);
      }
    }
  }
}

void dequantize(const View input, const Grids grids, const View output, const Part part) {
  const int pixels = part.rows.size() * output.width;
  for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
    const Cell* x = input.at(plane / 4, part.rows.begin);
    Cell* y = output.at(plane, part.rows.begin);
    for (int pixel = 0; pixel < pixels; pixel += kLanes) {
      const Vector steps = ByteCells::unpack(load(x + pixel), plane % 4) +
                           load_grid(grids.firsts, grids.uniform, pixel);
      store_first(steps * load_grid(grids.scales, grids.uniform, pixel), y + pixel,
                  std::min(kLanes, pixels - pixel));
    }
  }
}
