#include "training/kernels.h"

#include <algorithm>

#include "training/taps.h"

// Only AVX2 and AVX-512 are worth a copy of their own on x86.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "training/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pare::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Wide = hn::ScalableTag<float>;
using Single = hn::CappedTag<float, 1>;

constexpr int64_t kLanes = hn::MaxLanes(Wide());
// A tile of sums stays in registers, and a panel of b in the first-level cache.
constexpr int kTileRows = 6;
constexpr int kTileVectors = kLanes == 16 || kLanes == 1 ? 4 : 2;
constexpr int64_t kPanelDepth = 128;
constexpr int64_t kRowBlock = 1020;

// Calls visit(tag, index) for whole vectors, and then for the single elements that remain.
template <typename Visit>
HWY_INLINE void for_each_vector(int64_t count, const Visit& visit) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) visit(Wide(), i);
  for (; i < count; ++i) visit(Single(), i);
}

template <int kVectors>
HWY_INLINE void add_tile(const MatrixView& a, const float* panel, int64_t width, float* c,
                         int64_t c_step) {
  const Wide d;
  hn::Vec<Wide> sums[kTileRows][kVectors];
  const float* rows[kTileRows];
#pragma GCC unroll 6
  for (int i = 0; i < kTileRows; ++i) {
    // Rows past the end repeat the last one, and are not stored.
    rows[i] = a.data + std::min<int64_t>(i, a.rows - 1) * a.row_step;
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) sums[i][j] = hn::Zero(d);
  }
  for (int64_t k = 0, offset = 0; k < a.columns; ++k, offset += a.column_step) {
    hn::Vec<Wide> b[kVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) b[j] = hn::Load(d, panel + (k * kVectors + j) * kLanes);
#pragma GCC unroll 6
    for (int i = 0; i < kTileRows; ++i) {
      const auto factor = hn::Set(d, rows[i][offset]);
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) sums[i][j] = hn::MulAdd(factor, b[j], sums[i][j]);
    }
  }
  HWY_ALIGN float tile[kTileRows][kVectors * kLanes];
#pragma GCC unroll 6
  for (int i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) hn::Store(sums[i][j], d, tile[i] + j * kLanes);
  }
  for (int64_t i = 0; i < a.rows; ++i, c += c_step) {
    for_each_vector(width, [&](auto tag, int64_t j) HWY_ATTR {
      hn::StoreU(hn::Add(hn::LoadU(tag, c + j), hn::LoadU(tag, tile[i] + j)), tag, c + j);
    });
  }
}

template <int kVectors>
void add_panel(const MatrixView& a, const MatrixView& b, float* c, int64_t c_step) {
  constexpr int64_t kWidth = kVectors * kLanes;
  HWY_ALIGN float panel[kPanelDepth * kWidth];
  if (b.columns < kWidth) std::fill_n(panel, b.rows * kWidth, 0.0F);
  for (int64_t k = 0; k < b.rows; ++k) {
    const float* row = b.data + k * b.row_step;
    float* target = panel + k * kWidth;
    if (b.column_step == 1) {
      for_each_vector(b.columns, [&](auto tag, int64_t j) HWY_ATTR {
        hn::StoreU(hn::LoadU(tag, row + j), tag, target + j);
      });
    } else {
      for (int64_t j = 0; j < b.columns; ++j) target[j] = row[j * b.column_step];
    }
  }
  for (int64_t i = 0; i < a.rows; i += kTileRows) {
    add_tile<kVectors>(a.row_range(i, std::min<int64_t>(kTileRows, a.rows - i)), panel, b.columns,
                       c + i * c_step, c_step);
  }
}

void add_product(const MatrixView& a, const MatrixView& b, float* c, int64_t c_step) {
  constexpr int64_t kWidth = kTileVectors * kLanes;
  for (int64_t i = 0; i < a.rows; i += kRowBlock) {
    for (int64_t k = 0; k < a.columns; k += kPanelDepth) {
      const int64_t depth = std::min(kPanelDepth, a.columns - k);
      const MatrixView block =
          a.row_range(i, std::min(kRowBlock, a.rows - i)).column_range(k, depth);
      for (int64_t j = 0; j < b.columns; j += kWidth) {
        const MatrixView panel =
            b.row_range(k, depth).column_range(j, std::min(kWidth, b.columns - j));
        const auto add =
            2 * panel.columns <= kWidth ? add_panel<kTileVectors / 2> : add_panel<kTileVectors>;
        add(block, panel, c + i * c_step + j, c_step);
      }
    }
  }
}

// Calls visit(input, tap, output) with the offsets of the channels that meet in each product.
template <typename Visit>
HWY_INLINE void for_each_product(const Geometry& g, const Visit& visit) {
  const int64_t channels = g.in_channels;
  const int64_t outputs = int64_t{g.batch} * g.height.output * g.width.output;
  for (int64_t output = 0; output < outputs; ++output) {
    for_each_tap(g, output, [&](int64_t pixel, int32_t tap) HWY_ATTR {
      visit(pixel * channels, tap * channels, output * channels);
    });
  }
}

HWY_INLINE void add_products(const float* a, const float* b, float* sums, int64_t count) {
  for_each_vector(count, [=](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(hn::MulAdd(hn::LoadU(d, a + i), hn::LoadU(d, b + i), hn::LoadU(d, sums + i)), d,
               sums + i);
  });
}

void add_depthwise(const Geometry& geometry, const float* x, const float* weights, float* y) {
  const int64_t channels = geometry.in_channels;
  for_each_product(geometry, [=](int64_t input, int64_t tap, int64_t output) HWY_ATTR {
    add_products(x + input, weights + tap, y + output, channels);
  });
}

void add_depthwise_gradients(const Geometry& geometry, const float* x, const float* weights,
                             const float* dy, float* dx, float* dweights) {
  const int64_t channels = geometry.in_channels;
  for_each_product(geometry, [=](int64_t input, int64_t tap, int64_t output) HWY_ATTR {
    if (dx) add_products(dy + output, weights + tap, dx + input, channels);
    if (dweights) add_products(dy + output, x + input, dweights + tap, channels);
  });
}

void repeat_row(const float* row, int64_t columns, int64_t rows, float* y) {
  for (; rows > 0; --rows, y += columns) {
    for_each_vector(
        columns, [=](auto d, int64_t i) HWY_ATTR { hn::StoreU(hn::LoadU(d, row + i), d, y + i); });
  }
}

void add_rows(const float* x, int64_t columns, int64_t rows, float* sums) {
  for (; rows > 0; --rows, x += columns) {
    for_each_vector(columns, [=](auto d, int64_t i) HWY_ATTR {
      hn::StoreU(hn::Add(hn::LoadU(d, x + i), hn::LoadU(d, sums + i)), d, sums + i);
    });
  }
}

// Comparisons rather than Min and Max, so that NaN passes through and divergence shows.
void apply_clamp(Clamp clamp, float* y, int64_t count) {
  for_each_vector(count, [=](auto d, int64_t i) HWY_ATTR {
    const auto low = hn::Set(d, clamp.min);
    const auto high = hn::Set(d, clamp.max);
    const auto x = hn::LoadU(d, y + i);
    hn::StoreU(hn::IfThenElse(hn::Lt(x, low), low, hn::IfThenElse(hn::Gt(x, high), high, x)), d,
               y + i);
  });
}

void gate_by_clamp(Clamp clamp, const float* y, float* dy, int64_t count) {
  for_each_vector(count, [=](auto d, int64_t i) HWY_ATTR {
    const auto x = hn::LoadU(d, y + i);
    const auto inside = hn::And(hn::Gt(x, hn::Set(d, clamp.min)), hn::Lt(x, hn::Set(d, clamp.max)));
    hn::StoreU(hn::IfThenElseZero(inside, hn::LoadU(d, dy + i)), d, dy + i);
  });
}

}  // namespace
}  // namespace pare::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pare {

HWY_EXPORT(add_product);
HWY_EXPORT(add_depthwise);
HWY_EXPORT(add_depthwise_gradients);
HWY_EXPORT(repeat_row);
HWY_EXPORT(add_rows);
HWY_EXPORT(apply_clamp);
HWY_EXPORT(gate_by_clamp);

void add_product(const MatrixView& a, const MatrixView& b, float* c, int64_t c_step) {
  HWY_DYNAMIC_DISPATCH(add_product)(a, b, c, c_step);
}

void add_depthwise(const Geometry& geometry, const float* x, const float* weights, float* y) {
  HWY_DYNAMIC_DISPATCH(add_depthwise)(geometry, x, weights, y);
}

void add_depthwise_gradients(const Geometry& geometry, const float* x, const float* weights,
                             const float* dy, float* dx, float* dweights) {
  HWY_DYNAMIC_DISPATCH(add_depthwise_gradients)(geometry, x, weights, dy, dx, dweights);
}

void repeat_row(const float* row, int64_t columns, int64_t rows, float* y) {
  HWY_DYNAMIC_DISPATCH(repeat_row)(row, columns, rows, y);
}

void add_rows(const float* x, int64_t columns, int64_t rows, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_rows)(x, columns, rows, sums);
}

void apply_clamp(Clamp clamp, float* y, int64_t count) {
  HWY_DYNAMIC_DISPATCH(apply_clamp)(clamp, y, count);
}

void gate_by_clamp(Clamp clamp, const float* y, float* dy, int64_t count) {
  HWY_DYNAMIC_DISPATCH(gate_by_clamp)(clamp, y, dy, count);
}

}  // namespace pare
#endif
