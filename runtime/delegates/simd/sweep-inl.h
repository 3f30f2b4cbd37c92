// Windows that slide over planes. Kernels walk down strips that are one vector wide, so that the
// masks for the side edges stay the same from row to row.

// Which of a strip's lanes find tap `tap` inside the image.
HWY_INLINE Mask inside(const Window& width, int strip, int tap) {
  const Unsigneds d;
  const auto first = static_cast<uint32_t>(width.position(strip, tap));
  const auto columns = iota() * hn::Set(d, width.stride) + hn::Set(d, first);
  return hn::RebindMask(Floats(), columns < hn::Set(d, width.input));
}

HWY_INLINE bool is_inside(const Window& height, ptrdiff_t row) {
  return static_cast<size_t>(row) < static_cast<size_t>(height.input);
}

HWY_INLINE Vector load_even(const Cell* cells) {
  return hn::ConcatEven(Floats(), load(cells + kLanes), load(cells));
}

// As load_even(cells + 2). A load that spans two cache lines costs twice, and with AVX-512 each
// unaligned one does.
HWY_INLINE Vector load_next_even(const Cell* cells) {
#if HWY_TARGET == HWY_AVX3
  return as_cells(
      hn::Vec<Ints>{_mm512_alignr_epi32(hn::BitCast(Ints(), splat(cells[2 * kLanes])).raw,
                                        hn::BitCast(Ints(), load_even(cells)).raw, 1)});
#else
  return load_even(cells + 2);
#endif
}

HWY_INLINE Vector load_strided(const Cell* cells, int stride) {
  if (stride == 1) return load(cells);
  if (stride == 2) return load_even(cells);
  Cell gathered[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) gathered[lane] = cells[lane * stride];
  return load(gathered);
}

// Loads the taps of one row of a strip. A plain strip is undilated, and has all of its taps inside
// the image.
template <int kSize, int kStride, bool kIsPlain = false>
class RowLoader {
 public:
  HWY_INLINE RowLoader(const Window& width, int strip, Vector fill)
      : dilation_(kIsPlain ? 1 : width.dilation), fill_(fill) {
    PARE_UNROLL for (int k = 0; k < kSize; ++k) masks_[k] = inside(width, strip, k);
  }

  HWY_INLINE Vector tap(const Cell* cells, int k) const {
    const Cell* pair = cells + k / 2 * 2;
    const Vector loaded = kStride == 1 ? load(cells + k * dilation_)
                          : k == 2     ? load_next_even(cells)
                          : k % 2 == 0 ? load_even(pair)
                                       : hn::ConcatOdd(Floats(), load(pair + kLanes), load(pair));
    return kIsPlain ? loaded : hn::IfThenElse(masks_[k], loaded, fill_);
  }
  HWY_INLINE Vector fill() const { return fill_; }
  HWY_INLINE bool is_contiguous() const { return kStride == 1 && dilation_ == 1; }

 private:
  ptrdiff_t dilation_;
  Vector fill_;
  Mask masks_[kSize];
};

// The first columns of the strips that are plain.
HWY_INLINE Range plain_strips(const Window& width) {
  if (width.dilation != 1) return {};
  const int32_t first = (std::max(width.pad_before, 0) + width.stride - 1) / width.stride;
  const int32_t whole_windows = (width.input + width.pad_before - width.size) / width.stride + 1;
  return {first, std::min(whole_windows, width.output) - kLanes + 1};
}

// The filter of one float plane.
template <int kTaps>
class FloatFilter {
 public:
  using Cells = FloatCells;
  static constexpr int kSize = kTaps;
  static constexpr int kRowVectors = kSize;

  HWY_INLINE FloatFilter(const Sweep& sweep, ptrdiff_t plane) : bias(splat(sweep.bias[plane])) {
    PARE_UNROLL for (int i = 0; i < kSize * kSize; ++i) weights_[i] =
        splat(sweep.weights[plane * kSize * kSize + i]);
  }

  static HWY_INLINE Vector fill(const Sweep& /*sweep*/) { return hn::Zero(Floats()); }
  template <class Loader>
  static HWY_INLINE void load_row(const Loader& loader, const Cell* cells, Vector* row) {
    PARE_UNROLL for (int k = 0; k < kSize; ++k) row[k] = loader.tap(cells, k);
  }
  HWY_INLINE void add(const Vector* row, int filter_row, Vector* sums) const {
    PARE_UNROLL for (int k = 0; k < kSize; ++k)* sums =
        hn::MulAdd(row[k], weights_[filter_row * kSize + k], *sums);
  }
  HWY_INLINE Vector finish(const Cells& cells, const Vector* sums, int /*row*/,
                           int /*strip*/) const {
    return cells.pack(sums);
  }

  Vector bias;

 private:
  Vector weights_[kSize * kSize];
};

// The filters of a plane's four channels. A row is shuffled so that each lane holds four taps of
// one channel, ready for a dot product; vector v then has pixels v, v + 4 and so on.
template <class Dot, int kTaps, int kTerms>
class ByteFilter {
 public:
  using Cells = ByteCells;
  static constexpr int kSize = kTaps;
  static constexpr int kQuads = (kSize + 3) / 4;
  static constexpr int kRowVectors = 4 * kQuads;

  HWY_INLINE ByteFilter(const Sweep& sweep, ptrdiff_t plane)
      : bias(load_quad(sweep.bias + 4 * plane)), scales_(load_quad(sweep.scales + 4 * plane)) {
    PARE_UNROLL for (int i = 0; i < kWeights; ++i) weights_[i] =
        load_quad(sweep.weights + 4 * (plane * kWeights + i));
  }

  static HWY_INLINE Vector fill(const Sweep& sweep) { return splat(sweep.fill); }
  template <class Loader>
  static HWY_INLINE void load_row(const Loader& loader, const Cell* cells, Vector* row) {
    if (kSize == 3 && loader.is_contiguous()) {
      PARE_UNROLL for (int k = 0; k < 4; k += 2) {
        const auto x = hn::BitCast(Bytes(), loader.tap(cells, k));
        row[k] = as_cells(shuffle_bytes<0, 4, 8, 8, 1, 5, 9, 9, 2, 6, 10, 10, 3, 7, 11, 11>(x));
        row[k + 1] =
            as_cells(shuffle_bytes<4, 8, 12, 12, 5, 9, 13, 13, 6, 10, 14, 14, 7, 11, 15, 15>(x));
      }
      return;
    }
    PARE_UNROLL for (int quad = 0; quad < kQuads; ++quad) {
      hn::Vec<Bytes> taps[4];
      PARE_UNROLL for (int k = 0; k < 4; ++k) taps[k] =
          hn::BitCast(Bytes(), loader.tap(cells, std::min(4 * quad + k, kSize - 1)));
      interleave(hn::InterleaveLower(Bytes(), taps[0], taps[1]),
                 hn::InterleaveLower(Bytes(), taps[2], taps[3]), row + 4 * quad);
      interleave(hn::InterleaveUpper(Bytes(), taps[0], taps[1]),
                 hn::InterleaveUpper(Bytes(), taps[2], taps[3]), row + 4 * quad + 2);
    }
  }
  HWY_INLINE void add(const Vector* row, int filter_row, Vector* sums) const {
    PARE_UNROLL for (int term = 0; term < kTerms; ++term) {
      PARE_UNROLL for (int i = 0; i < kRowVectors; ++i) {
        sums[i % 4] =
            Dot::add(sums[i % 4], row[i], weights_[(term * kSize + filter_row) * kQuads + i / 4]);
      }
    }
  }
  HWY_INLINE Vector finish(const Cells& cells, const Vector* sums, int /*row*/,
                           int /*strip*/) const {
    Vector values[4];
    PARE_UNROLL for (int i = 0; i < 4; ++i) values[i] = cells.scale_sum(sums[i], scales_);
    return cells.pack_pixels(values);
  }

  Vector bias;

 private:
  static constexpr int kWeights = kTerms * kSize * kQuads;

  static HWY_INLINE void interleave(hn::Vec<Bytes> first, hn::Vec<Bytes> second, Vector* pixels) {
    const Shorts d;
    pixels[0] = as_cells(hn::InterleaveLower(d, hn::BitCast(d, first), hn::BitCast(d, second)));
    pixels[1] = as_cells(hn::InterleaveUpper(d, hn::BitCast(d, first), hn::BitCast(d, second)));
  }

  Vector scales_;
  Vector weights_[kWeights];
};

#if HWY_TARGET == HWY_AVX3
// Takes a plane as one long row, which fills the lanes. All taps then lie within two vectors.
void narrow_depthwise(const Sweep& sweep, const View& shared_input, const View& shared_output,
                      const Part& part) {
  constexpr int kTaps = 9;
  const Unsigneds d;
  const FloatCells cells(sweep.finish);
  const View input = shared_input;
  const View output = shared_output;
  const int width = input.width;
  const int top = part.rows.begin - 1;
  const int count = part.rows.size() * width;
  uint32_t columns[2 * kLanes];
  for (int i = 0; i < 2 * kLanes; ++i) columns[i] = i < width ? i : columns[i - width];
  for (int pixel = 0; pixel < count; pixel += kLanes) {
    hn::Vec<Unsigneds> lanes[kTaps];
    Mask masks[kTaps];
    PARE_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
      const auto column = hn::LoadU(d, columns + pixel % width) + hn::Set(d, tap % 3 - 1);
      const auto cell = iota() + hn::Set(d, (top + tap / 3) * width + pixel);
      lanes[tap] = iota() + hn::Set(d, tap / 3 * width + tap % 3);
      masks[tap] = hn::RebindMask(Floats(), hn::And(column < hn::Set(d, width),
                                                    cell < hn::Set(d, sweep.height.input * width)));
    }
    const Cell* x = input.at(part.planes.begin, top) + pixel - 1;
    Cell* y = output.at(part.planes.begin, top + 1) + pixel;
    const Cell* weights = sweep.weights + ptrdiff_t{part.planes.begin} * kTaps;
    const Cell* const end = sweep.bias + part.planes.end;
    for (const Cell* bias = sweep.bias + part.planes.begin; bias != end;
         x += input.stride, y += output.stride) {
      const Vector low = load(x);
      const Vector high = load(x + kLanes);
      Vector sums[3] = {splat(*bias++), splat(0), splat(0)};
      PARE_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
        const Vector taps{
            _mm512_maskz_permutex2var_ps(masks[tap].raw, low.raw, lanes[tap].raw, high.raw)};
        sums[tap / 3] = hn::MulAdd(taps, splat(*weights++), sums[tap / 3]);
      }
      sums[0] += sums[1] + sums[2];
      store_first(cells.pack(sums), y, std::min(kLanes, count - pixel));
    }
  }
}
#else
constexpr SweepKernel narrow_depthwise = nullptr;
#endif

// Loads each input row once, and adds it to all the output rows that are open. A dilated window
// takes one pass for each set of rows that share inputs.
template <class Filter, int kStride>
void depthwise(const Sweep& sweep, const View& input, const View& output, const Part& part) {
  constexpr int kSize = Filter::kSize;
  constexpr int kOpen = (kSize - 1) / kStride + 1;
  constexpr int kSums = Filter::Cells::kChannels;
  const typename Filter::Cells cells(sweep.finish);
  const Window height = sweep.height;
  const Window width = sweep.width;
  const Range rows = part.rows;
  const int step = kStride == 1 ? height.dilation : 1;
  const ptrdiff_t input_step = ptrdiff_t{step} * width.input;
  const ptrdiff_t output_step = ptrdiff_t{step} * width.output;
  const ptrdiff_t next_plane = input.stride;
  const ptrdiff_t next_output = output.stride;
  // Only this filter does so little for each row that its masks and their registers count.
  constexpr bool kHasPlainStrips = std::is_same_v<Filter, FloatFilter<3>>;
  const Range plain = plain_strips(width);
  const Vector fill = Filter::fill(sweep);
  for (int first = rows.begin; first < std::min(rows.end, rows.begin + step); ++first) {
    for (int plane = part.planes.begin; plane < part.planes.end; ++plane) {
      const Filter filter(sweep, plane);
      const Cell* const top = input.at(plane, height.position(first, 0)) - width.pad_before;
      Cell* const target = output.at(plane, first);
      const auto sweep_strip = [&]<bool kIsPlain>(int strip,
                                                  std::bool_constant<kIsPlain>) PARE_INLINE_LAMBDA {
        const RowLoader<kSize, kStride, kIsPlain> loader(width, strip, fill);
        const int pixels = kIsPlain ? kLanes : std::min(kLanes, width.output - strip);
        ptrdiff_t input_row = height.position(first, 0);
        const Cell* x = top + strip * kStride;
        Cell* y = target + strip;
        Vector sums[kOpen][kSums];
        PARE_UNROLL for (int i = 0; i < kOpen * kSums; ++i) sums[i / kSums][i % kSums] =
            filter.bias;
        // `filter_row` is that of the first open output.
        const auto add_row = [&](int filter_row) PARE_INLINE_LAMBDA {
          Vector row[Filter::kRowVectors];
          if (HWY_LIKELY(is_inside(height, input_row))) {
            Filter::load_row(loader, x, row);
            PARE_UNROLL for (int i = 0; i < kStride; ++i)
                __builtin_prefetch(x + next_plane + i * kLanes);
          } else {
            PARE_UNROLL for (Vector& v : row) v = fill;
          }
          PARE_UNROLL for (int open = 0; open < kOpen; ++open) {
            if (filter_row >= open * kStride)
              filter.add(row, filter_row - open * kStride, sums[open]);
          }
          input_row += step;
          x += input_step;
        };
        PARE_UNROLL for (int k = 0; k < kSize - kStride; ++k) add_row(k);
        for (int row = first; row < rows.end; row += step, y += output_step) {
          PARE_UNROLL for (int k = kSize - kStride; k < kSize; ++k) add_row(k);
          store_first(filter.finish(cells, sums[0], row, strip), y, pixels);
          __builtin_prefetch(y + next_output);
          PARE_UNROLL for (int i = 0; i < kOpen * kSums; ++i) {
            sums[i / kSums][i % kSums] =
                i / kSums + 1 < kOpen ? sums[i / kSums + 1][i % kSums] : filter.bias;
          }
        }
      };
      for (int strip = 0; strip < width.output; strip += kLanes) {
        if (kHasPlainStrips && strip >= plain.begin && strip < plain.end) {
          sweep_strip(strip, std::bool_constant<kHasPlainStrips>());
        } else {
          sweep_strip(strip, std::false_type());
        }
      }
    }
  }
}

// Goes column by column of the window, over as many output rows as it has. Each loaded vector then
// serves up to seven sums, and all of it fits in 16 registers.
void tall_depthwise(const Sweep& sweep, const View& input, const View& output, const Part& part) {
  constexpr int kSize = 7;
  const FloatCells cells(sweep.finish);
  const Window height = sweep.height;
  const Window width = sweep.width;
  const Range rows = part.rows;
  const auto end = std::min<ptrdiff_t>(height.input, height.position(rows.end - 1, kSize));
  for (ptrdiff_t plane = part.planes.begin; plane < part.planes.end; ++plane) {
    const Cell* const filter = sweep.weights + plane * kSize * width.size;
    for (int row = rows.begin; row < rows.end; row += kSize) {
      const ptrdiff_t top = height.position(row, 0);
      for (int strip = 0; strip < width.output; strip += kLanes) {
        Vector sums[kSize];
        PARE_UNROLL for (Vector& sum : sums) sum = splat(sweep.bias[plane]);
        for (int kx = 0; kx < width.size; ++kx) {
          const Mask mask = inside(width, strip, kx);
          Vector weights[kSize];
          PARE_UNROLL for (int ky = 0; ky < kSize; ++ky) weights[ky] =
              splat(filter[ky * width.size + kx]);
          const Cell* x = input.at(plane, top) + width.position(strip, kx);
          PARE_UNROLL for (int i = 0; i < 2 * kSize - 1; ++i, x += width.input) {
            if (top + i < 0 || top + i >= end) continue;
            const Vector tap = hn::IfThenElseZero(mask, load(x));
            PARE_UNROLL for (int out = 0; out < kSize; ++out) {
              if (i >= out && i - out < kSize)
                sums[out] = hn::MulAdd(tap, weights[i - out], sums[out]);
            }
          }
        }
        PARE_UNROLL for (int out = 0; out < kSize; ++out) {
          if (row + out < rows.end)
            store_first(cells.pack(&sums[out]), output.at(plane, row + out) + strip,
                        std::min(kLanes, width.output - strip));
        }
      }
    }
  }
}

enum class Fold { kWeightedSum, kAverage };

// Any window, tap by tap, in float.
template <class Cells, Fold kFold>
void fold_windows(const Sweep& shared, const View& input, const View& output, const Part& part) {
  constexpr int kChannels = Cells::kChannels;
  const Sweep sweep = shared;
  const Window& height = sweep.height;
  const Window& width = sweep.width;
  const Cells cells(sweep.finish);
  const Vector fill = splat(sweep.fill);
  const Vector zero = Cells::unpack(fill, 0);
  const ptrdiff_t input_step = ptrdiff_t{height.dilation} * width.input;
  for (ptrdiff_t plane = part.planes.begin; plane < part.planes.end; ++plane) {
    const int source = static_cast<int>(plane) / sweep.multiplier;
    for (int row = part.rows.begin; row < part.rows.end; ++row) {
      const ptrdiff_t top = height.position(row, 0);
      for (int strip = 0; strip < width.output; strip += kLanes) {
        Vector totals[kChannels];
        PARE_UNROLL for (int c = 0; c < kChannels; ++c) {
          totals[c] =
              kFold == Fold::kWeightedSum ? splat(sweep.bias[plane * kChannels + c]) : splat(0);
        }
        for (int kx = 0; kx < width.size; ++kx) {
          const Mask mask = inside(width, strip, kx);
          const Cell* x = input.at(source, top) + width.position(strip, kx);
          for (int ky = 0; ky < height.size; ++ky, x += input_step) {
            if (!is_inside(height, top + ky * height.dilation)) continue;
            const Vector tap = hn::IfThenElse(mask, load_strided(x, width.stride), fill);
            const ptrdiff_t weight = ((plane * height.size + ky) * width.size + kx) * kChannels;
            PARE_UNROLL for (int c = 0; c < kChannels; ++c) {
              const Vector value = kChannels == 1 ? tap : Cells::unpack(tap, c) - zero;
              totals[c] = kFold == Fold::kAverage
                              ? totals[c] + value
                              : hn::MulAdd(value, splat(sweep.weights[weight + c]), totals[c]);
            }
          }
        }
        PARE_UNROLL for (int c = 0; c < kChannels; ++c) {
          if (kFold == Fold::kAverage)
            totals[c] *= load(sweep.column_factors + strip) * splat(sweep.row_factors[row]);
          if (kChannels > 1) {
            const bool scaled = kFold == Fold::kWeightedSum;
            totals[c] = cells.scale(totals[c], splat(scaled ? sweep.scales[4 * plane + c] : 1));
          }
        }
        store_first(cells.pack(totals), output.at(plane, row) + strip,
                    std::min(kLanes, width.output - strip));
      }
    }
  }
}
