// Reductions, by axis and by segment, and searches.
#include <algorithm>
#include <limits>

#include "converter/lowering/call.h"

namespace pare {
namespace {

template <Op kOp>
Lowered along_axes(const Call& c) {
  return reduce(kOp, c[0], ints_of(c[1]), c.attr.flag("keep_dims"));
}

Lowered lower_arg_extreme(const Call& c) {
  const auto type = static_cast<int8_t>(c.attr.type("output_type", DataType::kInt64));
  const Wire axis = int_scalar(c[0], normalize_axis(c.integer(1), c[0].rank()));
  return c.op() == "ArgMax"
             ? emit(Op::ARG_MAX, {c[0], axis}, Options::make(fb::CreateArgMaxOptions, type))
             : emit(Op::ARG_MIN, {c[0], axis}, Options::make(fb::CreateArgMinOptions, type));
}

// Each step multiplies by the values from twice as far back, so a length of n takes log n steps.
Lowered lower_cumprod(const Call& c) {
  const int axis = normalize_axis(c.integer(1), c[0].rank());
  const int32_t length = c[0].dim(axis);
  const bool reverse = c.attr.flag("reverse");
  require(length != kDynamic, "the length of its axis must be known");
  const auto shifted = [&](Wire x, int32_t distance) {
    Ints amounts(2 * static_cast<size_t>(x.rank()));
    amounts[2 * axis + (reverse ? 1 : 0)] = distance;
    return slice(pad(x, amounts, 1), axis, reverse ? distance : 0, reverse ? INT32_MAX : length);
  };
  Wire y = c.attr.flag("exclusive") ? shifted(c[0], 1) : c[0];
  for (int64_t distance = 1; distance < length; distance *= 2)
    y = y * shifted(y, static_cast<int32_t>(distance));
  return y;
}

Wires top_k(Wire x, Wire k) { return emit_many(Op::TOPK_V2, {x, k}, 2); }

Lowered lower_nth_element(const Call& c) {
  const bool largest_first = c.attr.flag("reverse");
  const Wire k = largest_first ? c.index(1) + 1 : size_along(c[0], -1) - c.index(1);
  return reduce(Op::REDUCE_MIN, top_k(c[0], k)[0], {-1});
}

// A target is among the top k if fewer than k scores beat it and none is infinite or NaN.
Lowered lower_in_top_k(const Call& c) {
  const Wire scores = c[0];
  const Wire is_target = equal(expand_dims(c.saturated(1), 1), iota(size_along(scores, 1)));
  const Wire own = reduce(Op::SUM, select(is_target, scores, 0), {1}, true);
  const Wire better = reduce(Op::SUM, cast(less(own, scores), DataType::kInt32), {1});
  const Wire finite = reduce(
      Op::REDUCE_ALL, less(unary(Op::ABS, scores), std::numeric_limits<double>::infinity()), {1});
  const Wire k = c.count() > 2 ? c.saturated(2) : int_scalar(scores, c.attr.integer("k"));
  return both(both(less(better, k), finite), reduce(Op::REDUCE_ANY, is_target, {1}));
}

Wire by_segment(Op op, Wire data, Wire ids, Wire count) {
  if (ids.rank() != 1) {
    data = reshape(data, concat({ints(data, {-1}), slice(shape_of(data), 0, ids.rank())}, 0));
    ids = reshape(ids, {-1});
  }
  return emit(op, {data, ids, count});
}

Wire segment_sizes(Wire ids, Wire count) {
  return by_segment(Op::UNSORTED_SEGMENT_SUM, fill(shape_of(ids), scalar(ids, 1)), ids, count);
}

Op segment_op(const std::string& name) {
  if (name.ends_with("Max")) return Op::UNSORTED_SEGMENT_MAX;
  if (name.ends_with("Min")) return Op::UNSORTED_SEGMENT_MIN;
  return name.ends_with("Prod") ? Op::UNSORTED_SEGMENT_PROD : Op::UNSORTED_SEGMENT_SUM;
}

// The sorted kinds count their own segments, and give 0 for the extremes and the mean of none.
Wire sorted_segments(const std::string& name, Wire data, Wire ids) {
  const Wire count = reduce(Op::REDUCE_MAX, ids, {0}) + 1;
  const Wire totals = by_segment(segment_op(name), data, ids, count);
  if (name.ends_with("Sum") || name.ends_with("Prod")) return totals;
  Wire sizes = segment_sizes(ids, count);
  while (sizes.rank() < totals.rank()) sizes = expand_dims(sizes, -1);
  const Wire divisor = cast(maximum(sizes, 1), totals.type());
  if (name.ends_with("SqrtN")) return totals * unary(Op::RSQRT, divisor);
  return name.ends_with("Mean") ? totals / divisor : select(equal(sizes, 0), 0, totals);
}

Lowered lower_bincount(const Call& c) {
  require(c.op() == "Bincount" || c[0].rank() == 1, "only a vector of values is supported");
  const Wire values = reshape(c.saturated(0), {-1});
  const Wire bins = reshape(c.index(1), Shape{});
  const Wire weights = element_count(c[2].shape()) == 0 ? fill(shape_of(values), scalar(c[2], 1))
                                                        : reshape(c[2], {-1});
  const Wire counts = by_segment(Op::UNSORTED_SEGMENT_SUM, select(less(values, bins), weights, 0),
                                 minimum(values, bins - 1), bins);
  return c.attr.flag("binary_output") ? minimum(counts, 1) : counts;
}

Lowered lower_unique(const Call& c) {
  const Wires found =
      emit_many(Op::UNIQUE, {c[0]}, 2,
                Options::make(fb::CreateUniqueOptions, static_cast<int8_t>(DataType::kInt32)));
  const DataType type = c.attr.type("out_idx", DataType::kInt32);
  return Wires{found[0], cast(found[1], type),
               cast(segment_sizes(found[1], size_along(found[0], 0)), type)};
}

// Counts the boundaries that each value has reached or passed.
Wire boundaries_passed(Wire values, Wire boundaries, Op comparison) {
  return reduce(Op::SUM,
                cast(binary(comparison, expand_dims(values, -1), boundaries), DataType::kInt32),
                {-1});
}

Lowered lower_bucketize(const Call& c) {
  const auto& boundaries = c.attr.at("boundaries").list().f();
  return boundaries_passed(
      cast(c[0], DataType::kFloat32),
      c.constant(Array::vector(std::vector<float>(boundaries.begin(), boundaries.end()))),
      Op::GREATER_EQUAL);
}

}  // namespace

std::vector<Rule> reduction_rules() {
  return {
      {"Sum", along_axes<Op::SUM>},
      {"Mean", along_axes<Op::MEAN>},
      {"Prod", along_axes<Op::REDUCE_PROD>},
      {"Max", along_axes<Op::REDUCE_MAX>},
      {"Min", along_axes<Op::REDUCE_MIN>},
      {"Any", along_axes<Op::REDUCE_ANY>},
      {"All", along_axes<Op::REDUCE_ALL>},
      {"EuclideanNorm",
       [](const Call& c) -> Lowered {
         return unary(Op::SQRT,
                      reduce(Op::SUM, c[0] * c[0], ints_of(c[1]), c.attr.flag("keep_dims")));
       }},
      {"ArgMax ArgMin", lower_arg_extreme},
      {"Cumsum",
       [](const Call& c) -> Lowered {
         return cumsum(c[0], c.integer(1), c.attr.flag("exclusive"), c.attr.flag("reverse"));
       }},
      {"Cumprod", lower_cumprod},
      {"TopK TopKV2",
       [](const Call& c) -> Lowered {
         const Wires found =
             top_k(c[0], c.count() > 1 ? c.index(1) : int_scalar(c[0], c.attr.integer("k")));
         return Wires{found[0], cast(found[1], c.attr.type("index_type", DataType::kInt32))};
       }},
      {"NthElement", lower_nth_element},
      {"InTopK InTopKV2", lower_in_top_k},
      {"UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin",
       [](const Call& c) -> Lowered {
         return by_segment(segment_op(c.op()), c[0], c.saturated(1), c.index(2));
       }},
      {"SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean",
       [](const Call& c) -> Lowered { return sorted_segments(c.op(), c[0], c.index(1)); }},
      {"SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN",
       [](const Call& c) -> Lowered {
         return sorted_segments(c.op(), gather(c[0], c[1]), c.index(2));
       }},
      {"Bincount DenseBincount", lower_bincount},
      {"Unique UniqueWithCounts", lower_unique},
      {"Where",
       [](const Call& c) -> Lowered { return unary(Op::WHERE, cast(c[0], DataType::kBool)); }},
      {"Bucketize", lower_bucketize},
      {"LowerBound UpperBound",
       [](const Call& c) -> Lowered {
         return cast(boundaries_passed(c[1], expand_dims(c[0], 1),
                                       c.op() == "LowerBound" ? Op::GREATER : Op::GREATER_EQUAL),
                     c.attr.type("out_type", DataType::kInt32));
       }},
  };
}

}  // namespace pare
