#include <cmath>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/window.h"

namespace pare {
namespace {

void infer_pooling(const OpContext& context) {
  context.set_output(context.in().type,
                     pooling_geometry(*context.node, context.in().shape).output_shape());
  require_same_grid(context.in(), context.out());
}

// Folds each window's values from `start` with `add`, then calls finish(total, number of values).
template <typename T, typename Total, typename Add, typename Finish>
Kernel pool(const OpContext& context, Total start, Add add, Finish finish) {
  const Geometry g = pooling_geometry(*context.node, context.in().shape);
  return [=, &context, totals = std::vector<Total>(g.in_channels)]() mutable {
    T* y = context.out().as<T>();
    for (int64_t n = 0; n < g.batch; ++n) {
      for (int32_t oy = 0; oy < g.height.output; ++oy) {
        for (int32_t ox = 0; ox < g.width.output; ++ox) {
          std::ranges::fill(totals, start);
          int64_t count = 0;
          for (int32_t ky = g.height.first_tap(oy), y_end = g.height.end_tap(oy); ky < y_end;
               ++ky) {
            const int64_t row = (n * g.height.input + g.height.position(oy, ky)) * g.width.input;
            for (int32_t kx = g.width.first_tap(ox), x_end = g.width.end_tap(ox); kx < x_end;
                 ++kx) {
              const T* pixel =
                  context.in().as<T>() + (row + g.width.position(ox, kx)) * g.in_channels;
              std::transform(totals.begin(), totals.end(), pixel, totals.begin(), add);
              ++count;
            }
          }
          for (const Total total : totals) *y++ = static_cast<T>(finish(total, count));
        }
      }
    }
  };
}

Kernel pool_floats(const OpContext& context) {
  const Clamp clamp = Clamp::of(context.node->activation());
  switch (context.node->op) {
    case Op::MAX_POOL_2D:
      return pool<float>(
          context, -std::numeric_limits<float>::infinity(),
          [](float most, float x) { return std::max(most, x); },
          [=](float most, int64_t) { return clamp(most); });
    case Op::AVERAGE_POOL_2D:
      return pool<float>(context, 0.0F, std::plus<>(), [=](float sum, int64_t count) {
        return clamp(sum / static_cast<float>(count));
      });
    default:
      return pool<float>(
          context, 0.0F, [](float sum, float x) { return sum + x * x; },
          [=](float sum, int64_t count) {
            return clamp(std::sqrt(sum / static_cast<float>(count)));
          });
  }
}

Kernel prepare_pooling(const OpContext& context) {
  if (context.in().type == DataType::kFloat32) return pool_floats(context);
  require(context.node->op != Op::L2_POOL_2D, "it needs float32 values");
  return dispatch<uint8_t, int8_t, int16_t>(context.in().type, [&]<typename T>(T) {
    const IntegerRange range = stored_range(context.node->activation(), context.out());
    const auto clamp = [=](int64_t x) { return std::clamp<int64_t>(x, range.min, range.max); };
    if (context.node->op == Op::MAX_POOL_2D) {
      return pool<T>(
          context, std::numeric_limits<T>::min(), [](T most, T x) { return std::max(most, x); },
          [=](T most, int64_t) { return clamp(most); });
    }
    // The mean of the stored values, with ties away from zero.
    return pool<T>(context, int64_t{0}, std::plus<>(), [=](int64_t sum, int64_t count) {
      return clamp((sum > 0 ? sum + count / 2 : sum - count / 2) / count);
    });
  });
}

}  // namespace

std::vector<OpDef> pooling_ops() {
  return {
      {Op::AVERAGE_POOL_2D, infer_pooling, prepare_pooling},
      {Op::MAX_POOL_2D, infer_pooling, prepare_pooling},
      {Op::L2_POOL_2D, infer_pooling, prepare_pooling},
  };
}

}  // namespace pare
