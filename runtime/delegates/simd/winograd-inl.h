// The two transforms of Winograd's F(2x2, 3x3), as in Lavin and Gray (2015). A tile is 2x2 outputs,
// and has 16 terms. Plane `term * channels + channel` holds one term of each tile.

void to_winograd(const Sweep& sweep, const View& input, const View& output, const Part& part) {
  const Window height = sweep.height;
  const Window width = sweep.width;
  const ptrdiff_t term_step = sweep.multiplier * output.stride;
  for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
    for (int strip = 0; strip < width.output; strip += kLanes) {
      const RowLoader<4, 2> loader(width, strip, splat(0));
      const int count = std::min(kLanes, width.output - strip);
      // Each row is transformed along itself first. The last two serve the next tile too.
      Vector rows[4][4];
      const auto load_row = [&](int tile, int tap) PARE_INLINE_LAMBDA {
        const ptrdiff_t row = height.position(tile, tap);
        Vector d[4] = {splat(0), splat(0), splat(0), splat(0)};
        if (is_inside(height, row)) {
          const Cell* x = input.at(plane, row) + width.position(strip, 0);
          PARE_UNROLL for (int k = 0; k < 4; ++k) d[k] = loader.tap(x, k);
        }
        rows[tap][0] = d[0] - d[2];
        rows[tap][1] = d[1] + d[2];
        rows[tap][2] = d[2] - d[1];
        rows[tap][3] = d[1] - d[3];
      };
      load_row(part.rows.begin, 0);
      load_row(part.rows.begin, 1);
      for (int tile = part.rows.begin; tile < part.rows.end; ++tile) {
        load_row(tile, 2);
        load_row(tile, 3);
        Cell* y = output.at(plane, tile) + strip;
        PARE_UNROLL for (int k = 0; k < 4; ++k, y += term_step) {
          store_first(rows[0][k] - rows[2][k], y, count);
          store_first(rows[1][k] + rows[2][k], y + 4 * term_step, count);
          store_first(rows[2][k] - rows[1][k], y + 8 * term_step, count);
          store_first(rows[1][k] - rows[3][k], y + 12 * term_step, count);
          rows[0][k] = rows[2][k];
          rows[1][k] = rows[3][k];
        }
      }
    }
  }
}

// The input's rows are those of tiles. The part counts the output's, from an even one.
void from_winograd(const Sweep& sweep, const View& input, const View& output, const Part& part) {
  const FloatCells cells(sweep.finish);
  const ptrdiff_t term_step = sweep.multiplier * input.stride;
  for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
    const Vector bias = splat(sweep.bias[plane]);
    for (int row = part.rows.begin; row < part.rows.end; row += 2) {
      for (int strip = 0; strip < input.width; strip += kLanes) {
        const Cell* x = input.at(plane - part.planes.begin, row / 2) + strip;
        Vector rows[2][4];
        PARE_UNROLL for (int k = 0; k < 4; ++k, x += term_step) {
          const Vector second = load(x + 4 * term_step);
          const Vector third = load(x + 8 * term_step);
          rows[0][k] = load(x) + second + third;
          rows[1][k] = second - third - load(x + 12 * term_step);
        }
        PARE_UNROLL for (int i = 0; i < 2; ++i) {
          if (row + i == part.rows.end) continue;
          const Vector* m = rows[i];
          store_in_turns(cells.clamp(m[0] + m[1] + m[2] + bias),
                         cells.clamp(m[1] - m[2] - m[3] + bias),
                         output.at(plane, row + i) + 2 * strip, output.width - 2 * strip);
        }
      }
    }
  }
}
