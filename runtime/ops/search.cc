// Ops that find positions: of extremes, of the largest few, of true values and of distinct ones.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "runtime/ops/registry.h"

namespace pare {
namespace {

template <typename Action>
Kernel dispatch_ordered(DataType type, const Action& action) {
  return dispatch<float, int32_t, int64_t, uint8_t, int8_t, int16_t, bool>(type, action);
}

void infer_arg_extreme(const OpContext& context) {
  Shape shape = context.in().shape;
  const int axis = normalize_axis(context.int_scalar(1), rank_of(shape));
  require(shape[axis] != 0, "its axis is empty");
  shape.erase(shape.begin() + axis);
  const auto type = static_cast<DataType>(context.node->op == Op::ARG_MAX
                                              ? context.options<fb::ArgMaxOptions>().index_type()
                                              : context.options<fb::ArgMinOptions>().index_type());
  context.set_output(type, shape);
  require_index_type(context.out(), "the output");
}

Kernel prepare_arg_extreme(const OpContext& context) {
  const Value& x = context.in();
  const int axis = normalize_axis(context.int_scalar(1), x.rank());
  const int64_t length = x.shape[axis];
  const int64_t inner = element_count(x.shape, axis + 1, x.rank());
  const bool largest = context.node->op == Op::ARG_MAX;
  return dispatch_ordered(x.type, [&]<typename T>(T) -> Kernel {
    return [=, &x, &y = context.out()] {
      for (int64_t line = 0, lines = y.size(); line < lines; ++line) {
        const T* values = x.as<T>() + line / inner * length * inner + line % inner;
        int64_t best = 0;
        for (int64_t i = 1; i < length; ++i) {
          if (largest ? values[i * inner] > values[best * inner]
                      : values[i * inner] < values[best * inner])
            best = i;
        }
        set_index(y, line, best);
      }
    };
  });
}

void infer_top_k(const OpContext& context) {
  const Value& x = context.in();
  const Shape k = context.shape_operand(1);
  require(k.size() == 1 && (x.dim(-1) == kDynamic || k[0] <= x.dim(-1)),
          "k must be one value, no more than the row holds");
  Shape shape = x.shape;
  shape.back() = k[0];
  context.set_output(x.type, shape, 0);
  context.set_output(DataType::kInt32, shape, 1);
}

// A total order, as sorting needs: NaN counts as the largest value.
template <typename T>
bool is_greater(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a) || std::isnan(b)) return !std::isnan(b);
  }
  return a > b;
}

Kernel prepare_top_k(const OpContext& context) {
  const Value& x = context.in();
  return dispatch<float, int32_t, int64_t, uint8_t, int8_t, int16_t>(
      x.type, [&]<typename T>(T) -> Kernel {
        return [&context, &x, order = std::vector<int32_t>(x.dim(-1))]() mutable {
          const int64_t k = context.out().dim(-1);
          for (int64_t row = 0, size = context.out().size(); row * k < size; ++row) {
            const T* values = x.as<T>() + row * order.size();
            std::iota(order.begin(), order.end(), 0);
            std::partial_sort(order.begin(), order.begin() + k, order.end(),
                              [&](int32_t a, int32_t b) {
                                return is_greater(values[a], values[b]) ||
                                       (!is_greater(values[b], values[a]) && a < b);
                              });
            for (int64_t i = 0; i < k; ++i) {
              context.out(0).as<T>()[row * k + i] = values[order[i]];
              context.out(1).as<int32_t>()[row * k + i] = order[i];
            }
          }
        };
      });
}

Array truth_of(const Value& value) { return value.to_array().cast(DataType::kBool); }

void infer_where(const OpContext& context) {
  const Value& x = context.in();
  const int32_t count = x.data && !x.partial
                            ? to_dimension(std::ranges::count(truth_of(x).as<bool>(), true))
                            : kDynamic;
  context.set_output(DataType::kInt64, {count, x.rank()});
}

Kernel prepare_where(const OpContext& context) {
  return [&x = context.in(), &y = context.out(), truth = truth_of(context.in()),
          strides = strides_of(context.in().shape)] {
    auto* coordinates = y.as<int64_t>();
    for (int64_t i = 0, size = x.size(); i < size; ++i) {
      if (!truth.as<bool>()[i]) continue;
      for (int axis = 0; axis < x.rank(); ++axis)
        *coordinates++ = i / strides[axis] % x.shape[axis];
    }
  };
}

struct Distinct {
  // Where each distinct value first occurs, and for each element the number of its value.
  std::vector<int64_t> firsts;
  std::vector<int64_t> numbers;

  static Distinct of(const Value& x) {
    Distinct result;
    dispatch<float, int32_t, int64_t, uint8_t, int8_t, int16_t>(x.type, [&]<typename T>(T) {
      using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, float>;
      std::map<Wide, int64_t, bool (*)(Wide, Wide)> seen(is_greater<Wide>);
      for (int64_t i = 0; i < x.size(); ++i) {
        const auto [entry, is_new] = seen.try_emplace(x.as<T>()[i], std::ssize(result.firsts));
        if (is_new) result.firsts.push_back(i);
        result.numbers.push_back(entry->second);
      }
    });
    return result;
  }
};

void infer_unique(const OpContext& context) {
  const Value& x = context.in();
  require_rank(x, 1, "the input");
  context.set_output(
      x.type, {x.data && !x.partial ? to_dimension(std::ssize(Distinct::of(x).firsts)) : kDynamic});
  context.set_output(static_cast<DataType>(context.options<fb::UniqueOptions>().index_type()),
                     x.shape, 1);
  require_index_type(context.out(1), "the second output");
}

Kernel prepare_unique(const OpContext& context) {
  return [&context, distinct = Distinct::of(context.in()), width = size_of(context.in().type)] {
    for (size_t i = 0; i < distinct.firsts.size(); ++i) {
      std::memcpy(context.out(0).data + i * width, context.in().data + distinct.firsts[i] * width,
                  width);
    }
    for (int64_t i = 0; i < std::ssize(distinct.numbers); ++i)
      set_index(context.out(1), i, distinct.numbers[i]);
  };
}

void infer_bucketize(const OpContext& context) {
  context.set_output(DataType::kInt32, context.in().shape);
}

Kernel prepare_bucketize(const OpContext& context) {
  const auto* listed = context.options<fb::BucketizeOptions>().boundaries();
  require(listed != nullptr, "it has no boundaries");
  const std::vector<float> boundaries(listed->begin(), listed->end());
  require(std::ranges::is_sorted(boundaries), "its boundaries are not in rising order");
  return dispatch<float, double, int32_t, int64_t>(context.in().type, [&]<typename T>(T) -> Kernel {
    return [boundaries, &x = context.in(), &y = context.out()] {
      std::transform(x.as<T>(), x.as<T>() + x.size(), y.as<int32_t>(), [&](T value) {
        const auto passed =
            std::ranges::count_if(boundaries, [&](float at) { return !(value < at); });
        return static_cast<int32_t>(passed);
      });
    };
  });
}

}  // namespace

std::vector<OpDef> search_ops() {
  return {
      {Op::ARG_MAX, infer_arg_extreme, prepare_arg_extreme, operands(1)},
      {Op::ARG_MIN, infer_arg_extreme, prepare_arg_extreme, operands(1)},
      {Op::TOPK_V2, infer_top_k, prepare_top_k, operands(1)},
      {Op::BUCKETIZE, infer_bucketize, prepare_bucketize},
      {Op::WHERE, infer_where, prepare_where, operands(0)},
      {Op::UNIQUE, infer_unique, prepare_unique, operands(0)},
  };
}

}  // namespace pare
