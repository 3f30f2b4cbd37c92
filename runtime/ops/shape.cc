// Ops that read, change or fill shapes without looking at a tensor's values.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/strided_loop.h"

namespace pare {
namespace {

std::vector<int64_t> requested_shape(const OpContext& context) {
  const Value* operand = context.optional_in(1);
  if (operand && operand->rank() == 1) return context.partial_ints(1);
  const auto* stored = context.options<fb::ReshapeOptions>().shape();
  std::vector<int64_t> sizes;
  if (stored) sizes.assign(stored->begin(), stored->end());
  if (sizes == std::vector<int64_t>{0}) sizes.clear();  // how the oldest files spell a scalar
  return sizes;
}

void infer_reshape(const OpContext& context) {
  const Value& x = context.in();
  const std::vector<int64_t> sizes = requested_shape(context);
  require(std::ranges::count(sizes, -1) <= 1, "more than one size is -1");
  Shape shape;
  for (const int64_t size : sizes)
    shape.push_back(size == -1 || size == kUnknown ? kDynamic : to_dimension(size));
  if (is_static(x.shape) && std::ranges::count(shape, kDynamic) == 1) {
    // With an empty tensor, the free size follows from the dimensions that are not zero.
    const auto product = [](Shape dims) {
      std::erase_if(dims, [](int32_t size) { return size <= 0; });
      return element_count(dims);
    };
    const bool both_empty = std::ranges::count(shape, 0) > 0;
    *std::ranges::find(shape, kDynamic) =
        to_dimension((both_empty ? product(x.shape) : x.size()) / product(shape));
  }
  if (is_static(x.shape) && is_static(shape) && element_count(shape) != x.size()) {
    fail("a tensor of shape {} cannot be reshaped to [{}]", to_string(x.shape),
         fmt::join(sizes, ","));
  }
  context.set_output(x.type, shape);
}

void infer_squeeze(const OpContext& context) {
  const Value& x = context.in();
  const auto* axes = context.options<fb::SqueezeOptions>().axes();
  const bool listed = axes && axes->size() > 0;
  require(listed || is_static(x.shape), "with a dynamic input, it needs its axes listed");
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto names_axis = [&](int32_t named) { return normalize_axis(named, x.rank()) == axis; };
    if (listed ? std::any_of(axes->begin(), axes->end(), names_axis) : x.shape[axis] == 1) {
      merge_dimensions(x.shape[axis], 1);
    } else {
      shape.push_back(x.shape[axis]);
    }
  }
  context.set_output(x.type, shape);
}

void infer_expand_dims(const OpContext& context) {
  Shape shape = context.in().shape;
  shape.insert(shape.begin() + normalize_axis(context.int_scalar(1), rank_of(shape) + 1), 1);
  context.set_output(context.in().type, shape);
}

Kernel write_sizes(const Value& output, Shape sizes) {
  return [&output, sizes = std::move(sizes)] {
    for (int i = 0; i < rank_of(sizes); ++i) set_index(output, i, sizes[i]);
  };
}

void infer_shape(const OpContext& context) {
  context.set_output(static_cast<DataType>(context.options<fb::ShapeOptions>().index_type()),
                     {context.in().rank()});
  require_index_type(context.out(), "the output");
}

Kernel prepare_shape(const OpContext& context) {
  return write_sizes(context.out(), context.in().shape);
}

void infer_rank(const OpContext& context) { context.set_output(DataType::kInt32, {}); }

Kernel prepare_rank(const OpContext& context) {
  return write_sizes(context.out(), {context.in().rank()});
}

Shape broadcast_arguments(const OpContext& context) {
  return broadcast_shapes(context.shape_operand(0), context.shape_operand(1));
}

void infer_broadcast_args(const OpContext& context) {
  context.set_output(context.in().type, {rank_of(broadcast_arguments(context))});
}

Kernel prepare_broadcast_args(const OpContext& context) {
  return write_sizes(context.out(), broadcast_arguments(context));
}

void infer_fill(const OpContext& context) {
  require(context.in(1).size() == 1, "its value must be a scalar");
  context.set_output(context.in(1).type, context.shape_operand(0));
}

Kernel prepare_fill(const OpContext& context) {
  return [&value = context.in(1), &y = context.out()] {
    fill_elements(y.data, y.size(), value.data, size_of(y.type));
  };
}

Kernel prepare_zeros(const OpContext& context) {
  return [&y = context.out()] { std::fill_n(y.data, y.bytes(), std::byte{0}); };
}

void infer_range(const OpContext& context) {
  std::array<double, 3> bounds{};
  bool known = true;
  for (size_t i = 0; i < bounds.size(); ++i) {
    const Value& operand = context.in(i);
    require(operand.size() == 1 && operand.type == context.in().type,
            "it needs three scalars of one type");
    known = known && operand.data && !operand.partial;
    if (known) convert_values(operand.type, operand.data, DataType::kFloat64, &bounds[i], 1);
  }
  int32_t length = kDynamic;
  if (known) {
    const auto [start, limit, delta] = bounds;
    const double steps = context.in().type == DataType::kFloat32
                             ? static_cast<float>(limit - start) / static_cast<float>(delta)
                             : (limit - start) / delta;
    require(steps >= 0 && steps <= INT32_MAX, "steps of {} do not lead from {} to {}", delta, start,
            limit);
    length = static_cast<int32_t>(std::ceil(steps));
  }
  context.set_output(context.in().type, {length});
}

Kernel prepare_range(const OpContext& context) {
  return dispatch<float, int32_t, int64_t>(context.in().type, [&]<typename T>(T) -> Kernel {
    return [&y = context.out(), start = *context.in(0).as<T>(), delta = *context.in(2).as<T>()] {
      for (int64_t i = 0, size = y.size(); i < size; ++i) {
        y.as<T>()[i] = wrapping_add(start, wrapping_multiply(static_cast<T>(i), delta));
      }
    };
  });
}

}  // namespace

std::vector<OpDef> shape_ops() {
  return {
      {Op::RESHAPE, infer_reshape, prepare_copy, operands(1)},
      {Op::SQUEEZE, infer_squeeze, prepare_copy},
      {Op::EXPAND_DIMS, infer_expand_dims, prepare_copy, operands(1)},
      {Op::SHAPE, infer_shape, prepare_shape},
      {Op::RANK, infer_rank, prepare_rank},
      {Op::BROADCAST_ARGS, infer_broadcast_args, prepare_broadcast_args, operands(0, 1)},
      {Op::FILL, infer_fill, prepare_fill, operands(0)},
      {Op::ZEROS_LIKE, infer_like_input, prepare_zeros},
      {Op::RANGE, infer_range, prepare_range, operands(0, 1, 2)},
  };
}

}  // namespace pare
