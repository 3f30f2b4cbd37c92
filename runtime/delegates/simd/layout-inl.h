// Conversion between NHWC and planes, at a region's edges.

// to[column][row] = from[row][column] ^ flip, in blocks of 4x4 cells.
void transpose_cells(const Cell* from, ptrdiff_t from_stride, Cell* to, ptrdiff_t to_stride,
                     int rows, int columns, uint32_t flip) {
  if ((rows == 1 && to_stride == 1) || (columns == 1 && from_stride == 1)) {
    const int count = rows * columns;
    int i = 0;
    for (const Vector mask = splat(std::bit_cast<Cell>(flip)); i + kLanes <= count; i += kLanes)
      hn::StoreU(hn::Xor(load(from + i), mask), Floats(), to + i);
    for (; i < count; ++i) to[i] = std::bit_cast<Cell>(std::bit_cast<uint32_t>(from[i]) ^ flip);
    return;
  }
  const hn::Full128<float> d;
  const auto flips = hn::Set(d, std::bit_cast<Cell>(flip));
  const auto move_cell = [&](ptrdiff_t row, ptrdiff_t column) {
    to[column * to_stride + row] =
        std::bit_cast<Cell>(std::bit_cast<uint32_t>(from[row * from_stride + column]) ^ flip);
  };
  ptrdiff_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    ptrdiff_t column = 0;
    for (; column + 4 <= columns; column += 4) {
      hn::Vec<decltype(d)> v[4];
      PARE_UNROLL for (int i = 0; i < 4; ++i) v[i] =
          hn::Xor(hn::LoadU(d, from + (row + i) * from_stride + column), flips);
      PARE_UNROLL for (int i = 0; i < 4; i += 2) {
        const auto a =
            i == 0 ? hn::InterleaveLower(d, v[0], v[2]) : hn::InterleaveUpper(d, v[0], v[2]);
        const auto b =
            i == 0 ? hn::InterleaveLower(d, v[1], v[3]) : hn::InterleaveUpper(d, v[1], v[3]);
        hn::StoreU(hn::InterleaveLower(d, a, b), d, to + (column + i) * to_stride + row);
        hn::StoreU(hn::InterleaveUpper(d, a, b), d, to + (column + i + 1) * to_stride + row);
      }
    }
    for (; column < columns; ++column) {
      PARE_UNROLL for (int i = 0; i < 4; ++i) move_cell(row + i, column);
    }
  }
  for (; row < rows; ++row) {
    for (ptrdiff_t column = 0; column < columns; ++column) move_cell(row, column);
  }
}

// Colour images, which most models start with. Returns the number of pixels done.
int colours_to_planes(const Interleaving& format, const std::byte* source, Cell* cells,
                      ptrdiff_t stride, int count) {
  int pixel = 0;
  if (format.is_8bit) {
    // Four pixels are three cells. Those go to the start of a quad, and then spread out in it.
    const auto quads = hn::IndicesFromVec(Floats(), iota() - hn::ShiftRight<2>(iota()));
    const auto flips = hn::Set(Bytes(), format.flip);
    for (; 3 * pixel + kLanes * kBytesPerCell <= 3 * count; pixel += kLanes) {
      const auto bytes = hn::LoadU(Bytes(), reinterpret_cast<const uint8_t*>(source) + 3 * pixel);
      const auto spread = shuffle_bytes<0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11>(
          hn::BitCast(Bytes(), hn::TableLookupLanes(as_cells(bytes), quads)));
      hn::StoreU(as_cells(hn::Xor(spread, flips)), Floats(), cells + pixel);
    }
    return pixel;
  }
  for (; pixel + kLanes <= count; pixel += kLanes) {
    Vector v[3];
    hn::LoadInterleaved3(Floats(), reinterpret_cast<const float*>(source) + 3 * pixel, v[0], v[1],
                         v[2]);
    PARE_UNROLL for (int c = 0; c < 3; ++c) hn::StoreU(v[c], Floats(), cells + c * stride + pixel);
  }
  return pixel;
}

// Calls whole_cells(pixel, count, planes, flip) on runs that fill a cache line of each plane, or
// one_byte(offset in the pixels, offset in the planes) where pixels are not whole cells.
template <class WholeCells, class OneByte>
HWY_INLINE void convert_pixels(const Interleaving& format, ptrdiff_t stride, Range pixels,
                               WholeCells whole_cells, OneByte one_byte) {
  const int channels = format.channels;
  if (!format.is_8bit || channels % 4 == 0) {
    for (ptrdiff_t pixel = pixels.begin; pixel < pixels.end; pixel += kCellsPerLine) {
      whole_cells(pixel, std::min<int>(kCellsPerLine, pixels.end - pixel),
                  format.is_8bit ? channels / 4 : channels, format.flip * 0x01010101U);
    }
    return;
  }
  for (ptrdiff_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    for (int c = 0; c < channels; ++c)
      one_byte(pixel * channels + c, (c / 4 * stride + pixel) * kBytesPerCell + c % 4);
  }
}

void to_planes(const Interleaving& format, const std::byte* source, const View& view, Range rows) {
  Cell* cells = view.at(0, rows.begin);
  const ptrdiff_t stride = view.stride;
  const std::byte flip{format.flip};
  const int count = rows.size() * view.width;
  const int done =
      format.channels == 3 ? colours_to_planes(format, source, cells, stride, count) : 0;
  convert_pixels(
      format, stride, {done, count},
      [=](ptrdiff_t pixel, int pixels, int planes, uint32_t flips) HWY_ATTR {
        transpose_cells(reinterpret_cast<const Cell*>(source) + pixel * planes, planes,
                        cells + pixel, stride, pixels, planes, flips);
      },
      [=](ptrdiff_t from, ptrdiff_t to) {
        reinterpret_cast<std::byte*>(cells)[to] = source[from] ^ flip;
      });
}

void from_planes(const Interleaving& format, const View& view, Range rows, std::byte* target) {
  const Cell* cells = view.at(0, rows.begin);
  const ptrdiff_t stride = view.stride;
  const std::byte flip{format.flip};
  convert_pixels(
      format, stride, {0, rows.size() * view.width},
      [=](ptrdiff_t pixel, int pixels, int planes, uint32_t flips) HWY_ATTR {
        transpose_cells(cells + pixel, stride, reinterpret_cast<Cell*>(target) + pixel * planes,
                        planes, planes, pixels, flips);
      },
      [=](ptrdiff_t to, ptrdiff_t from) {
        target[to] = reinterpret_cast<const std::byte*>(cells)[from] ^ flip;
      });
}
