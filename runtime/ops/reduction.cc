// Reductions along axes, running sums and reductions by segment.
#include <cmath>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/strided_loop.h"

namespace pare {
namespace {

enum class Fold { kSum, kProduct, kMax, kMin };

Fold fold_of(Op op) {
  switch (op) {
    case Op::REDUCE_PROD:
    case Op::UNSORTED_SEGMENT_PROD:
      return Fold::kProduct;
    case Op::REDUCE_MAX:
    case Op::REDUCE_ANY:
    case Op::UNSORTED_SEGMENT_MAX:
      return Fold::kMax;
    case Op::REDUCE_MIN:
    case Op::REDUCE_ALL:
    case Op::UNSORTED_SEGMENT_MIN:
      return Fold::kMin;
    default:
      return Fold::kSum;
  }
}

// What folding no values gives. Like stock, the extremes are finite.
template <typename T>
T identity_of(Fold fold) {
  if (fold == Fold::kMax) return std::numeric_limits<T>::lowest();
  if (fold == Fold::kMin) return std::numeric_limits<T>::max();
  return fold == Fold::kProduct ? 1 : 0;
}

template <typename T>
T combine(Fold fold, T total, T x) {
  if (fold == Fold::kSum) return wrapping_add(total, x);
  if (fold == Fold::kProduct) return wrapping_multiply(total, x);
  return (fold == Fold::kMax ? x > total : x < total) ? x : total;
}

// The input's shape with 1 along each reduced axis, and without those axes.
std::pair<Shape, Shape> reduced_shapes(const OpContext& context) {
  const Value& x = context.in();
  std::vector<bool> reduced(x.rank());
  for (const int64_t axis : context.ints(1)) {
    if (x.rank() > 0) reduced[normalize_axis(axis, x.rank())] = true;
  }
  Shape kept;
  Shape dropped;
  for (int axis = 0; axis < x.rank(); ++axis) {
    kept.push_back(reduced[axis] ? 1 : x.shape[axis]);
    if (!reduced[axis]) dropped.push_back(x.shape[axis]);
  }
  return {kept, dropped};
}

void infer_reduction(const OpContext& context) {
  const auto [kept, dropped] = reduced_shapes(context);
  context.set_output(context.in().type,
                     context.options<fb::ReduceOptions>().keep_dims() ? kept : dropped);
}

// Adds up rows as long as `totals`. Several go at once, since each addition to a total waits for
// the last.
template <typename T, typename Total>
void add_rows(const T* values, int64_t count, std::vector<Total>& totals) {
  constexpr int64_t kAtOnce = 8;
  const int64_t width = std::ssize(totals);
  const auto add = [&](auto rows) {
    for (; count >= rows * width && width > 0; count -= rows * width, values += rows * width) {
      for (int64_t i = 0; i < width; ++i) {
        Total sum = values[i];
#pragma GCC unroll 8
        for (int64_t row = 1; row < rows.value; ++row)
          sum = wrapping_add(sum, static_cast<Total>(values[row * width + i]));
        totals[i] = wrapping_add(totals[i], sum);
      }
    }
  };
  add(std::integral_constant<int64_t, kAtOnce>());
  add(std::integral_constant<int64_t, 1>());
}

// Folds values of type T in the wider type Total, and maps each total through `finish`.
template <typename T, typename Total, typename Finish>
Kernel reduce(const OpContext& context, Total start, Finish finish) {
  const Value& x = context.in();
  require(context.out().size() * sizeof(Total) <= limits::kTensorBytes, "its result is too large");
  const StridedLoop loop(
      x.shape, {strides_of(x.shape), broadcast_strides(reduced_shapes(context).first, x.shape)});
  const Fold fold = fold_of(context.node->op);
  // As a mean over time or space does.
  const bool sums_rows =
      fold == Fold::kSum && loop.row_steps()[1] == 1 && loop.row_length() == context.out().size();
  return [=, &x, &y = context.out(), totals = std::vector<Total>(context.out().size())]() mutable {
    std::ranges::fill(totals, start);
    if (sums_rows) {
      add_rows(x.as<T>(), x.size(), totals);
    } else {
      loop.for_each_row([&](const StridedLoop::Offsets& at) {
        for (int64_t i = 0; i < loop.row_length(); ++i) {
          Total& total = totals[at[1] + i * loop.row_steps()[1]];
          // In this order a NaN displaces an extreme and the next value displaces it, as in stock.
          total = combine<Total>(fold, x.as<T>()[at[0] + i], total);
        }
      });
    }
    std::ranges::transform(totals, y.as<T>(),
                           [&](Total total) { return static_cast<T>(finish(total)); });
  };
}

Kernel prepare_reduction(const OpContext& context) {
  const Value& x = context.in();
  const Fold fold = fold_of(context.node->op);
  const int64_t count = x.size() / std::max<int64_t>(context.out().size(), 1);
  if (x.has_scale() && fold == Fold::kSum) {
    return dispatch<uint8_t, int8_t, int16_t>(x.type, [&]<typename T>(T) {
      return reduce<T>(context, -count * x.zero_point(),
                       [requantize = sum_requantizer(context, count)](int64_t sum) {
                         return requantize(static_cast<int32_t>(sum));
                       });
    });
  }
  require(!x.has_scale() || fold != Fold::kProduct, "a quantized product is not supported");
  require_same_grid(x, context.out());
  const int64_t divisor = context.node->op == Op::MEAN ? count : 1;
  if (x.type == DataType::kFloat32) {
    // Infinities count among the values, but the extreme of no values stays finite.
    const bool seeks_extreme = (fold == Fold::kMax || fold == Fold::kMin) && count > 0;
    const float start = identity_of<float>(fold) * (seeks_extreme ? INFINITY : 1);
    return reduce<float, double>(
        context, start, [=](double total) { return total / static_cast<double>(divisor); });
  }
  return dispatch<int32_t, int64_t, uint8_t, int8_t, int16_t, bool>(x.type, [&]<typename T>(T) {
    return reduce<T, int64_t>(context, identity_of<T>(fold),
                              [=](int64_t total) { return total / std::max<int64_t>(divisor, 1); });
  });
}

Kernel prepare_cumsum(const OpContext& context) {
  const Value& x = context.in();
  const int axis = normalize_axis(context.int_scalar(1), x.rank());
  const int64_t length = x.shape[axis];
  const int64_t inner = element_count(x.shape, axis + 1, x.rank());
  return dispatch<float, int32_t, int64_t>(x.type, [&]<typename T>(T) -> Kernel {
    return [=, &x, &y = context.out(), &options = context.options<fb::CumsumOptions>()] {
      for (int64_t line = 0, lines = length > 0 ? x.size() / length : 0; line < lines; ++line) {
        T sum = 0;
        for (int64_t step = 0; step < length; ++step) {
          const int64_t along = options.reverse() ? length - 1 - step : step;
          const int64_t at = (line / inner * length + along) * inner + line % inner;
          const T next = wrapping_add(sum, x.as<T>()[at]);
          y.as<T>()[at] = options.exclusive() ? sum : next;
          sum = next;
        }
      }
    };
  });
}

void infer_segments(const OpContext& context) {
  const Value& x = context.in(0);
  const Value& ids = context.in(1);
  require_index_type(ids, "the segment ids");
  require(ids.rank() <= x.rank() &&
              are_compatible(ids.shape, Shape(x.shape.begin(), x.shape.begin() + ids.rank())),
          "the segment ids do not match the data's leading dimensions");
  Shape shape = {kDynamic};
  if (context.node->op != Op::SEGMENT_SUM) {
    shape = context.shape_operand(2);
    require(shape.size() == 1, "the number of segments must be one value");
  } else if (ids.data && !ids.partial) {
    shape = {ids.size() == 0
                 ? 0
                 : to_dimension(std::min<int64_t>(index_at(ids, ids.size() - 1), INT32_MAX) + 1)};
  }
  shape.insert(shape.end(), x.shape.begin() + ids.rank(), x.shape.end());
  context.set_output(x.type, shape);
}

Kernel prepare_segments(const OpContext& context) {
  return dispatch<float, int32_t>(context.in().type, [&]<typename T>(T) -> Kernel {
    return [&x = context.in(0), &ids = context.in(1), &y = context.out(),
            fold = fold_of(context.node->op)] {
      const int64_t width = element_count(y.shape, 1, y.rank());
      std::fill_n(y.as<T>(), y.size(), identity_of<T>(fold));
      for (int64_t row = 0, rows = ids.size(); row < rows; ++row) {
        const int64_t id = index_at(ids, row);
        if (id < 0) continue;
        require(id < y.dim(0), "segment {} is beyond the {} segments", id, y.dim(0));
        T* totals = y.as<T>() + id * width;
        for (int64_t i = 0; i < width; ++i)
          totals[i] = combine(fold, totals[i], x.as<T>()[row * width + i]);
      }
    };
  });
}

}  // namespace

std::vector<OpDef> reduction_ops() {
  std::vector<OpDef> ops = {
      {Op::CUMSUM, infer_like_input, prepare_cumsum, operands(1)},
      {Op::SEGMENT_SUM, infer_segments, prepare_segments, operands(1)},
  };
  for (const Op op : {Op::SUM, Op::MEAN, Op::REDUCE_PROD, Op::REDUCE_MAX, Op::REDUCE_MIN,
                      Op::REDUCE_ANY, Op::REDUCE_ALL}) {
    ops.push_back({op, infer_reduction, prepare_reduction, operands(1)});
  }
  for (const Op op : {Op::UNSORTED_SEGMENT_SUM, Op::UNSORTED_SEGMENT_PROD, Op::UNSORTED_SEGMENT_MAX,
                      Op::UNSORTED_SEGMENT_MIN}) {
    ops.push_back({op, infer_segments, prepare_segments, operands(2)});
  }
  return ops;
}

}  // namespace pare
