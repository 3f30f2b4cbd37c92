// Gathers and scatters.
#include "converter/lowering/call.h"
#include "runtime/base/limits.h"

namespace pare {
namespace {

Lowered lower_gather(const Call& c) {
  int batch_dims = c.attr.integer("batch_dims", 0);
  if (batch_dims < 0) batch_dims += c[1].rank();
  return gather(c[0], c[1],
                normalize_axis(c.op() == "GatherV2" ? c.integer(2) : batch_dims, c[0].rank()),
                batch_dims);
}

// Index vectors, of which those out of range are to be passed over if the node says so.
struct CheckedIndices {
  // With zeros for those.
  Wire safe;
  // One boolean for each vector. Absent if a bad one is an error, as it is in LiteRT.
  Wire in_range;

  static bool are_ignored(const Call& c) {
    const std::string policy = c.attr.text("bad_indices_policy");
    require(policy.empty() || is_one_of(policy, "DEFAULT ERROR IGNORE"),
            "its bad_indices_policy '{}' is unknown", policy);
    return policy == "IGNORE";
  }

  static CheckedIndices of(const Call& c, Wire indices, Wire shape) {
    if (!are_ignored(c)) return {indices};
    require(indices.dim(-1) > 0, "the length of its index vectors must be known");
    const Wire sizes = cast(slice(shape, 0, 0, indices.dim(-1)), indices.type());
    const Wire fits = both(less_equal(0, indices), less(indices, sizes));
    return {select(fits, indices, 0), reduce(Op::REDUCE_ALL, fits, {-1})};
  }

  // `values` has a slice for each vector. Those of bad vectors become `fallback`.
  Wire masked(Wire values, double fallback = 0) const {
    if (!in_range) return values;
    Wire mask = in_range;
    while (mask.rank() < values.rank()) mask = expand_dims(mask, -1);
    return select(mask, values, fallback);
  }
};

Lowered lower_gather_nd(const Call& c) {
  const auto indices = CheckedIndices::of(c, c[1], shape_of(c[0]));
  return indices.masked(emit(Op::GATHER_ND, {c[0], indices.safe}));
}

// For each of `count` places, the last row of `rows` that is sent there, or else that of `base`.
Wire overwrite_rows(Wire base, Wire places, Wire rows) {
  const Wire count = size_along(base, 0);
  const Wire newest =
      emit(Op::UNSORTED_SEGMENT_MAX, {iota(size_along(places, 0)) + count, places, count});
  return gather(concat({base, rows}, 0), maximum(newest, iota(count)));
}

Lowered lower_stitch(const Call& c) {
  const size_t parts = c.count() / 2;
  const Wire row_shape = slice(shape_of(c[parts]), 0, c[0].rank());
  Wires places;
  Wires rows;
  for (size_t i = 0; i < parts; ++i) {
    places.push_back(reshape(c.index(i), {-1}));
    rows.push_back(reshape(c[parts + i], concat({shape_of(places.back()), row_shape}, 0)));
  }
  const Wire all_places = concat(places, 0);
  const Wire count = reduce(Op::REDUCE_MAX, all_places, {0}, true) + 1;
  return overwrite_rows(fill(concat({count, row_shape}, 0), scalar(rows[0], 0)), all_places,
                        concat(rows, 0));
}

Lowered lower_partition(const Call& c) {
  const Wire rows =
      reshape(c[0], concat({ints(c[0], {-1}), slice(shape_of(c[0]), 0, c[1].rank())}, 0));
  const Wire groups = reshape(c[1], {-1});
  require(c.attr.integer("num_partitions") <= limits::kOutputs, "it has too many outputs");
  Wires parts;
  for (int32_t group = 0; group < c.attr.integer("num_partitions"); ++group)
    parts.push_back(gather(rows, reshape(unary(Op::WHERE, equal(groups, group)), {-1})));
  return parts;
}

Lowered lower_one_hot(const Call& c) {
  Wire indices = is_index(c[0].type()) ? c[0] : c.index(0);
  // Stock cuts an index to 32 bits, which could bring one that is out of range back in.
  const Node* maker = indices.producer();
  const bool is_narrow = maker && (maker->op == Op::ARG_MAX || maker->op == Op::ARG_MIN);
  if (indices.type() == DataType::kInt64 && !is_narrow)
    indices = minimum(maximum(indices, -1), INT32_MAX);
  return emit(Op::ONE_HOT, {indices, c.index(1), c[2], c[3]},
              Options::make(fb::CreateOneHotOptions,
                            normalize_axis(c.attr.integer("axis", -1), indices.rank() + 1)));
}

}  // namespace

Wire scatter(const Call& c, Wire indices, Wire updates, Wire shape) {
  if (indices.rank() == 1)
    indices = expand_dims(indices, updates.rank() > 0 && shape.dim(0) == updates.rank() &&
                                           indices.dim(0) == updates.dim(0)
                                       ? 1
                                       : 0);
  const int32_t depth = indices.dim(-1);
  require(depth > 0, "the length of its index vectors must be known");
  const auto checked = CheckedIndices::of(c, reshape(indices, {-1, depth}), shape);
  const Wire rows = reshape(updates, concat({ints(shape, {-1}), slice(shape, 0, depth)}, 0));
  return emit(Op::SCATTER_ND, {cast(checked.safe, DataType::kInt32), checked.masked(rows), shape});
}

Wire scatter_update(const Call& c, Wire base, Wire vectors, Wire updates) {
  const Wire shape = shape_of(base);
  const int32_t depth = vectors.dim(-1);
  require(depth > 0, "the length of its index vectors must be known");
  const auto checked = CheckedIndices::of(c, reshape(vectors, {-1, depth}), shape);
  const Wire indices = cast(checked.safe, DataType::kInt32);
  Wire places = pick(indices, 1, 0);
  for (int32_t axis = 1; axis < depth; ++axis)
    places = places * size_along(base, axis) + pick(indices, 1, axis);
  places = checked.masked(places, -1);  // a negative segment is left out
  const Wire as_rows = concat({ints(shape, {-1}), slice(shape, 0, depth)}, 0);
  return reshape(overwrite_rows(reshape(base, as_rows), places, reshape(updates, as_rows)), shape);
}

std::vector<Rule> indexing_rules() {
  return {
      {"Gather GatherV2 ResourceGather", lower_gather},
      {"GatherNd ResourceGatherNd", lower_gather_nd},
      {"ScatterNd", [](const Call& c) -> Lowered { return scatter(c, c[0], c[1], c.index(2)); }},
      {"TensorScatterAdd",
       [](const Call& c) -> Lowered { return c[0] + scatter(c, c[1], c[2], shape_of(c[0])); }},
      {"TensorScatterSub",
       [](const Call& c) -> Lowered { return c[0] - scatter(c, c[1], c[2], shape_of(c[0])); }},
      {"TensorScatterUpdate",
       [](const Call& c) -> Lowered { return scatter_update(c, c[0], c[1], c[2]); }},
      {"XlaDynamicUpdateSlice",
       [](const Call& c) -> Lowered {
         return emit(Op::DYNAMIC_UPDATE_SLICE, {c[0], c[1], c.index(2)});
       }},
      {"DynamicStitch ParallelDynamicStitch", lower_stitch},
      {"DynamicPartition", lower_partition},
      {"OneHot", lower_one_hot},
      {"SparseToDense",
       [](const Call& c) -> Lowered {
         return emit(Op::SPARSE_TO_DENSE, {c.index(0), c.index(1), c[2], c[3]},
                     Options::make(fb::CreateSparseToDenseOptions, false));
       }},
  };
}

}  // namespace pare
