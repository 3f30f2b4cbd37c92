// Ops that combine many values: pooling, reductions, normalizations and searches.
#include <numeric>

#include "runtime/delegates/opencl/lowering/families.h"
#include "runtime/ops/normalization.h"

namespace pare::opencl {
namespace {

// As many as an int can sum.
constexpr int64_t kMostSummedBytes = INT32_MAX / 256;
// Both parts of a softmax's term are at most 2^kLowBits.
constexpr int64_t kLongestByteRow = INT32_MAX >> kLowBits;

// Combines the middle axis of [outer, count, inner].
Geometry middle_axis(int64_t outer, int64_t count, int64_t inner) {
  const int32_t size = to_dimension(count);
  const int32_t channels = to_dimension(inner);
  return {to_dimension(outer), {.input = size, .size = size}, {}, channels, channels, channels};
}

// `pool` has the arithmetic, and the geometry gives the rest.
void launch_pool(PlanBuilder& plan, DataType type, Pool pool, const Geometry& g, Slot input,
                 Target y) {
  const int64_t rows = std::min(g.height.size, g.height.input);
  require(!is_8bit(type) || pool.operation != kAdd ||
              rows * std::min(g.width.size, g.width.input) <= kMostSummedBytes,
          "it sums over {} values", kMostSummedBytes);
  pool.rows = slide_of(g.height);
  pool.columns = slide_of(g.width);
  pool.channels = g.in_channels;
  pool.lanes = lanes_for(rows);
  pool.jobs =
      to_dimension(ceiling_of(g.in_channels, kVector) * g.batch * g.height.output * g.width.output);
  plan.launch("pool", type, {pool.jobs, pool.lanes},
              {plan.record(pool), y.values, y.finish, input});
}

// Gives the input as [outer, count, inner]. Reduced axes that lie apart are first moved together.
Geometry line_up(PlanBuilder& plan, const OpContext& context, Slot& input) {
  const Value& x = context.in();
  std::vector<bool> is_reduced(x.rank());
  for (const int64_t axis : context.ints(1)) {
    if (x.rank() > 0) is_reduced[normalize_axis(axis, x.rank())] = true;
  }
  int end = x.rank();
  while (end > 0 && (!is_reduced[end - 1] || x.shape[end - 1] == 1)) --end;
  const Strides strides = strides_of(x.shape);
  Shape region;
  View view;
  const auto take = [&](int first, int last, std::optional<bool> reduced) {
    for (int axis = first; axis < last; ++axis) {
      if (x.shape[axis] == 1 || (reduced && is_reduced[axis] != *reduced)) continue;
      region.push_back(x.shape[axis]);
      view.strides.push_back(strides[axis]);
    }
  };
  take(0, end, false);
  take(0, end, true);
  take(end, x.rank(), std::nullopt);
  if (view.strides != strides_of(region)) {
    const Slot given = std::exchange(input, plan.temporary(x.type, x.size()));
    copy(plan, x.type, region, given, view, plain_target(plan, input), {strides_of(region)});
  }
  const int64_t inner = element_count(x.shape, end, x.rank());
  return middle_axis(context.out().size() / inner, x.size() / context.out().size(), inner);
}

}  // namespace

// A long row is first folded onto a short one, which gives the device more jobs.
Slot row_extremes(PlanBuilder& plan, Operation operation, Slot input, int64_t rows, int64_t size) {
  constexpr int64_t kShortRow = 256;
  const auto fold = [&](int64_t count, int64_t inner) {
    const Slot given = std::exchange(input, plan.temporary(DataType::kFloat32, rows * inner));
    launch_pool(plan, DataType::kFloat32, {.operation = operation}, middle_axis(rows, count, inner),
                given, plain_target(plan, input));
  };
  const int64_t width = size > kShortRow ? std::gcd(size, kShortRow) : 1;
  fold(size / width, width);
  if (width > 1) fold(width, 1);
  return input;
}

void lower_pool(PlanBuilder& plan, const OpContext& context) {
  const Value& x = context.in();
  Geometry g = pooling_geometry(*context.node, x.shape);
  if (g.is_global()) g = middle_axis(g.batch, int64_t{x.dim(1)} * x.dim(2), g.in_channels);
  const bool averages = context.node->op == Op::AVERAGE_POOL_2D;
  Finish finish = activation_of(context);
  if (averages) finish.zero = device_offset(x.type);
  launch_pool(
      plan, x.type,
      {.operation = averages ? kAdd : kLarger, .divides = averages, .input_zero = finish.zero}, g,
      plan.slot_of(context.node->inputs[0]), fused_target(plan, context, finish));
}

void lower_reduction(PlanBuilder& plan, const OpContext& context) {
  const Op op = context.node->op;
  const Value& x = context.in();
  Slot input = plan.slot_of(context.node->inputs[0]);
  const Geometry g = line_up(plan, context, input);
  Pool pool{.operation = op == Op::REDUCE_MAX ? kLarger : op == Op::REDUCE_MIN ? kSmaller : kAdd};
  Finish finish = plain_finish();
  if (is_8bit(x.type) && pool.operation == kAdd) {
    pool.input_zero = zero_of(x);
    pool.scale = scale_of(sum_requantizer(context, g.height.size).multiplier);
    finish.zero = zero_of(context.out());
  } else {
    pool.divides = op == Op::MEAN;
  }
  launch_pool(plan, x.type, pool, g, input, fused_target(plan, context, finish));
}

void lower_normalization(PlanBuilder& plan, const OpContext& context) {
  const Op op = context.node->op;
  const Value& x = context.in();
  const Slot input = plan.slot_of(context.node->inputs[0]);
  Rows rows{.jobs = to_dimension(x.size() / x.dim(-1)),
            .lanes = lanes_for(x.dim(-1)),
            .size = x.dim(-1),
            .norm = op == Op::SOFTMAX       ? kSoftmax
                    : op == Op::LOG_SOFTMAX ? kLogSoftmax
                                            : kUnitLength,
            .beta = op == Op::SOFTMAX ? context.options<fb::SoftmaxOptions>().beta() : 1};
  IntegerSoftmax softmax{};
  if (is_8bit(x.type)) {
    require(rows.norm != kLogSoftmax, "it takes only floats for LOG_SOFTMAX");
    require(rows.size <= kLongestByteRow, "its rows have over {} values", kLongestByteRow);
    if (rows.norm == kSoftmax) softmax = IntegerSoftmax::of(context);
    rows.input_zero = zero_of(x);
    rows.steps = static_cast<int>(softmax.steps);
  }
  const Target y = fused_target(plan, context, activation_of_steps(context));
  plan.launch("normalize_rows", x.type, {rows.jobs, rows.lanes},
              {plan.record(rows), y.values, y.finish, input, plan.table(softmax.exps)});
}

void lower_search(PlanBuilder& plan, const OpContext& context) {
  const Value& x = context.in();
  const int axis = normalize_axis(context.int_scalar(1), x.rank());
  const Axis along{.jobs = to_dimension(context.out().size()),
                   .size = x.shape[axis],
                   .inner = to_dimension(element_count(x.shape, axis + 1, x.rank())),
                   .operation = context.node->op == Op::ARG_MAX ? kLarger : kSmaller,
                   .words = static_cast<int>(size_of(context.out().type) / sizeof(int32_t))};
  plan.launch("search", x.type, {along.jobs},
              {plan.record(along), plan.slot_of_result(context.node->outputs[0]),
               plan.slot_of(context.node->inputs[0])});
}

}  // namespace pare::opencl
