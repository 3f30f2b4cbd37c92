// Copies each tap of a window to planes of its own, and such planes back into one image.

// `kStride` is that along a row, or 0 for any.
template <int kStride>
void unfold_at_stride(const Sweep& sweep, const View input, const View output, const Part part) {
  const Window height = sweep.height;
  const Window width = sweep.width;
  const Range rows = part.rows;
  const Vector fill = splat(sweep.fill);
  const int stride = kStride == 0 ? width.stride : kStride;
  const ptrdiff_t input_step = ptrdiff_t{height.stride} * width.input;
  const ptrdiff_t tap_step = sweep.multiplier * output.stride;
  for (int kx = 0; kx < width.size; ++kx) {
    // As a rule, only the first strip and the last need masks.
    const Mask first_mask = inside(width, 0, kx);
    const int last = (width.output - 1) / kLanes * kLanes;
    const Mask last_mask = inside(width, last, kx);
    const bool is_middle_inside =
        width.position(kLanes, kx) >= 0 && width.position(last - 1, kx) < width.input;
    for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
      for (int ky = 0; ky < height.size; ++ky) {
        ptrdiff_t input_row = height.position(rows.begin, ky);
        const Cell* x = input.at(plane, input_row) + width.position(0, kx);
        Cell* y = output.at(plane, rows.begin) + (ky * width.size + kx) * tap_step;
        for (int row = rows.begin; row < rows.end;
             ++row, input_row += height.stride, x += input_step, y += width.output) {
          if (!is_inside(height, input_row)) {
            for (int strip = 0; strip < last; strip += kLanes)
              hn::StoreU(fill, Floats(), y + strip);
            store_first(fill, y + last, width.output - last);
            continue;
          }
          const auto tap = [&](int strip, Mask mask) PARE_INLINE_LAMBDA {
            return hn::IfThenElse(mask, load_strided(x + strip * stride, stride), fill);
          };
          if (last > 0) hn::StoreU(tap(0, first_mask), Floats(), y);
          for (int strip = kLanes; strip < last; strip += kLanes) {
            hn::StoreU(is_middle_inside ? load_strided(x + strip * stride, stride)
                                        : tap(strip, inside(width, strip, kx)),
                       Floats(), y + strip);
          }
          store_first(tap(last, last_mask), y + last, width.output - last);
        }
      }
    }
  }
}

HWY_INLINE void fill_cells(Cell* cells, int count, Vector fill) {
  for (int i = 0; i < count; i += kLanes) store_first(fill, cells + i, std::min(kLanes, count - i));
}

// Where the output is as wide as the input, a tap is the whole plane shifted. Taking that as one
// long row fills the lanes, however narrow the image is.
void unfold_by_shifting(const Sweep& sweep, const View input, const View output, const Part part) {
  const Unsigneds d;
  const Window height = sweep.height;
  const Window width = sweep.width;
  const Vector fill = splat(sweep.fill);
  const auto columns = hn::Set(d, width.input);
  const auto advance = hn::Set(d, kLanes % width.input);
  uint32_t first_columns[kLanes];
  for (int i = 0; i < kLanes; ++i) first_columns[i] = i % width.input;
  for (int ky = 0; ky < height.size; ++ky) {
    // The output rows that find this row of the window inside the image.
    const auto bounded = [&](int64_t input_row) {
      return static_cast<int>(
          std::clamp<int64_t>(input_row - height.position(0, ky), part.rows.begin, part.rows.end));
    };
    const Range rows{bounded(0), bounded(height.input)};
    const int count = rows.size() * width.input;
    for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
      for (int kx = 0; kx < width.size; ++kx) {
        const ptrdiff_t shift = width.position(0, kx);
        const Cell* x = input.at(plane, height.position(rows.begin, ky)) + shift;
        Cell* y = output.at((ky * width.size + kx) * sweep.multiplier + plane, rows.begin);
        const int above = (rows.begin - part.rows.begin) * width.input;
        fill_cells(y - above, above, fill);
        auto column = hn::LoadU(d, first_columns);
        for (int i = 0; i < count; i += kLanes) {
          const Mask mask =
              hn::RebindMask(Floats(), column + hn::Set(d, static_cast<uint32_t>(shift)) < columns);
          store_first(hn::IfThenElse(mask, load(x + i), fill), y + i, std::min(kLanes, count - i));
          column = hn::Min(column + advance, column + advance - columns);
        }
        fill_cells(y + count, (part.rows.end - rows.end) * width.input, fill);
      }
    }
  }
}

void unfold(const Sweep& sweep, const View& input, const View& output, const Part& part) {
  const int stride = sweep.width.stride;
  if (stride == 1 && sweep.height.stride == 1 && sweep.width.input == sweep.width.output)
    return unfold_by_shifting(sweep, input, output, part);
  (stride == 1   ? unfold_at_stride<1>
   : stride == 2 ? unfold_at_stride<2>
                 : unfold_at_stride<0>)(sweep, input, output, part);
}

void weave(const Sweep& sweep, const View& input, const View& output, const Part& part) {
  const int stride = sweep.height.stride;
  for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
    for (int row = part.rows.begin; row < part.rows.end; ++row) {
      const int y = row + sweep.height.pad_before;
      const auto phase_of = [&](int column) {
        const int x = column + sweep.width.pad_before;
        return input.at((y % stride * 2 + x % 2) * sweep.multiplier + plane, y / stride) + x / 2;
      };
      const Cell* even = phase_of(0);
      const Cell* odd = phase_of(1);
      Cell* target = output.at(plane, row);
      for (int i = 0; 2 * i < output.width; i += kLanes)
        store_in_turns(load(even + i), load(odd + i), target + 2 * i, output.width - 2 * i);
    }
  }
}
