// Ops that change shapes, and that pick or join elements.
#include <algorithm>

#include "converter/keras/call.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

int axis_of(const Call& c, int32_t fallback, int rank) {
  return normalize_axis(c.integer("axis", fallback), rank);
}

Wire sizes_from(const Call& c, std::string_view names) {
  return reshape(cast(c.tensor(c[names]), DataType::kInt32), {-1});
}

// NumPy's ops work on the flattened tensor if they are given no axis.
std::pair<Wire, int> input_and_axis(const Call& c) {
  if (c["axis"].is_null()) return {reshape(c.input(), {-1}), 0};
  return {c.input(), axis_of(c, 0, c.input().rank())};
}

Wires all_inputs(const Call& c) {
  Wires values;
  for (const Flow& input : c.inputs()) values.push_back(input.value);
  require(!values.empty(), "it has no inputs");
  return promoted(values);
}

Results lower_transpose(const Call& c) {
  const Wire x = c.input();
  Ints order = sequence(x.rank());
  std::ranges::reverse(order);
  if (!c["axes perm"].is_null()) order = c["axes perm"].integers();
  for (int32_t& axis : order) axis = normalize_axis(axis, x.rank());
  return transpose(x, order);
}

Results lower_swap_axes(const Call& c) {
  const int rank = c.input().rank();
  Ints order = sequence(rank);
  std::swap(order[normalize_axis(c["axis1"].integer(), rank)],
            order[normalize_axis(c["axis2"].integer(), rank)]);
  return transpose(c.input(), order);
}

Results lower_move_axes(const Call& c) {
  const int rank = c.input().rank();
  const Ints sources = c["source"].integers();
  const Ints targets = c.per_axis("destination", static_cast<int>(sources.size()), 0);
  Ints order(rank, kAbsent);
  for (size_t i = 0; i < sources.size(); ++i)
    order[normalize_axis(targets[i], rank)] = normalize_axis(sources[i], rank);
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(order, axis) == 0 && std::ranges::count(order, kAbsent) > 0)
      *std::ranges::find(order, kAbsent) = axis;
  }
  return transpose(c.input(), order);
}

Ints sorted_axes(const Call& c, int rank) {
  Ints axes = c["axis"].integers();
  for (int32_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  return axes;
}

Results lower_expand_dims(const Call& c) {
  Wire y = c.input();
  for (const int32_t axis :
       sorted_axes(c, y.rank() + static_cast<int>(c["axis"].integers().size())))
    y = expand_dims(y, axis);
  return y;
}

// Without axes, it leaves an open batch alone, as the shapes that Keras inferred do.
Results lower_squeeze(const Call& c) {
  Wire y = c.input();
  const Ints axes = c["axis"].is_null() ? Ints() : sorted_axes(c, y.rank());
  for (int axis = y.rank() - 1; axis >= 0; --axis) {
    if (c["axis"].is_null() ? y.dim(axis) == 1 : std::ranges::count(axes, axis) > 0)
      y = squeeze(y, axis);
  }
  return y;
}

Results lower_flip(const Call& c) {
  Wire y = c.input();
  for (const int32_t axis : c["axis"].is_null() ? sequence(y.rank()) : c["axis"].integers())
    y = flipped(y, axis);
  return y;
}

Results lower_roll(const Call& c) {
  Wire y = c["axis"].is_null() ? reshape(c.input(), {-1}) : c.input();
  const Ints axes = c["axis"].is_null() ? Ints{0} : c["axis"].integers();
  const Ints shifts = c.per_axis("shift", static_cast<int>(axes.size()), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Wire length = size_along(y, axes[i]);
    y = gather(y, binary(Op::FLOOR_MOD, iota(length) - shifts[i], length),
               normalize_axis(axes[i], y.rank()));
  }
  return c["axis"].is_null() ? reshape(y, shape_of(c.input())) : y;
}

// Keras lists the places of the cuts, and TensorFlow the sizes of the parts.
Results lower_split(const Call& c) {
  const Wire x = c.input();
  const int axis = axis_of(c, 0, x.rank());
  const Setting& parts = c["indices_or_sections num_or_size_splits"];
  if (!parts.is_list()) return split(x, axis, parts.integer());
  Ints cuts = parts.integers();
  if (!c.layer.is_op) {
    const auto count = static_cast<int32_t>(cuts.size());
    return emit_many(Op::SPLIT_V, {x, ints(x, cuts), int_scalar(x, axis)}, count,
                     Options::make(fb::CreateSplitVOptions, count));
  }
  cuts.insert(cuts.begin(), 0);
  cuts.push_back(INT32_MAX);
  Wires results;
  for (size_t i = 0; i + 1 < cuts.size(); ++i)
    results.push_back(slice(x, axis, cuts[i], cuts[i + 1]));
  return results;
}

Results lower_tile(const Call& c) {
  Wire x = c.input();
  Wire times = sizes_from(c, "repeats multiples");
  while (x.rank() < times.dim(0)) x = expand_dims(x, 0);
  if (times.dim(0) < x.rank())
    times = concat({ints(x, Ints(x.rank() - times.dim(0), 1)), times}, 0);
  return emit(Op::TILE, {x, times});
}

Results lower_repeat(const Call& c) {
  const auto [x, axis] = input_and_axis(c);
  const Setting& times = c["repeats"];
  if (times.is_integer()) return repeated(x, axis, times.integer());
  // The place of each output among the running totals.
  const Wire totals = cumsum(sizes_from(c, "repeats"), 0);
  require(totals.dim(0) == x.dim(axis), "it needs a count for each element");
  const Wire places = iota(pick(totals, 0, -1));
  return gather(
      x, reduce(Op::SUM, cast(less_equal(totals, expand_dims(places, 1)), DataType::kInt32), {1}),
      axis);
}

Results lower_pad(const Call& c) {
  const Wire x = c.input();
  const Wire amounts = broadcast_to(cast(c.tensor(c["pad_width paddings"]), DataType::kInt32),
                                    ints(x, {x.rank(), 2}));
  const std::string mode = lowercase(c.text("mode", "constant"));
  const Setting& value = c.argument(1, "constant_values");
  if (mode == "constant") return pad(x, ints_of(amounts), value.is_null() ? 0 : value.number());
  require(is_one_of(mode, "reflect symmetric"), "its mode '{}' is unknown", mode);
  return emit(Op::MIRROR_PAD, {x, amounts},
              Options::make(fb::CreateMirrorPadOptions, mode == "symmetric"));
}

// NumPy counts a negative index from the end.
Wire from_start(Wire indices, Wire size) {
  indices = cast(indices, DataType::kInt32);
  return select(less(indices, 0), indices + size, indices);
}

Results lower_take(const Call& c) {
  const auto [x, axis] = input_and_axis(c);
  return gather(x, from_start(c.tensor(c.argument(1, "indices")), size_along(x, axis)), axis);
}

Results lower_take_along_axis(const Call& c) {
  const auto [given, axis] = input_and_axis(c);
  const Wire x = move_axis(given, axis, -1);
  const Wire indices =
      move_axis(from_start(c.tensor(c.argument(1, "indices")), size_along(x, -1)), axis, -1);
  std::vector<Operand> rows = sizes_of(x, 0, x.rank() - 1);
  rows.emplace_back(1);
  const Wire starts =
      reshape_to_sizes(iota(size_across(x, 0, x.rank() - 1)) * size_along(x, -1), rows);
  return move_axis(gather(reshape(x, {-1}), starts + indices), -1, axis);
}

Results lower_gather(const Call& c) {
  const int32_t batch_axes = c.integer("batch_dims", 0);
  c.ignore("validate_indices");
  return gather(c.input(), cast(c.tensor(c["indices"]), DataType::kInt32),
                axis_of(c, batch_axes, c.input().rank()), batch_axes);
}

Wire sliced(const Call& c, Wire x, int axis, const Setting& bounds) {
  const auto per_axis = [&](const Setting& value, int32_t others) {
    Wires values(x.rank(), int_scalar(x, others));
    if (!value.is_null()) values[axis] = cast(c.tensor(value), DataType::kInt32);
    return pack(values, 0);
  };
  const auto open_ends = [&](const Setting& value) {
    return ((1 << x.rank()) - 1) ^ (value.is_null() ? 0 : 1 << axis);
  };
  if (bounds["start"].is_null() && bounds["stop"].is_null() && bounds["step"].is_null()) return x;
  return emit(
      Op::STRIDED_SLICE,
      {x, per_axis(bounds["start"], 0), per_axis(bounds["stop"], 0), per_axis(bounds["step"], 1)},
      Options::make(fb::CreateStridedSliceOptions, open_ends(bounds["start"]),
                    open_ends(bounds["stop"]), 0, 0, 0, false));
}

// x[key], where each part of the key is a slice, an index, one array of indices, None or "...".
Results lower_get_item(const Call& c) {
  const Setting& key = c.argument(1, "key slice_spec");
  const Setting::List parts = key.is_list() ? key.list() : Setting::List{key};
  const auto is_ellipsis = [](const Setting& part) {
    return part["class_name"].is("__ellipsis__");
  };
  const auto takes_axis = [&](const Setting& part) {
    return !part.is_null() && !is_ellipsis(part);
  };
  Wire y = c.input();
  const auto skipped = static_cast<int>(y.rank() - std::ranges::count_if(parts, takes_axis));
  require(skipped >= 0 && std::ranges::count_if(parts, is_ellipsis) <= 1,
          "its key does not fit the shape {}", to_string(y.shape()));
  int axis = 0;
  int arrays = 0;
  for (const Setting& part : parts) {
    if (is_ellipsis(part)) {
      axis += skipped;
    } else if (part.is_null()) {
      y = expand_dims(y, axis++);
    } else if (part.is_map()) {
      y = sliced(c, y, axis++, part["class_name"].is("__slice__") ? part["config"] : part);
    } else if (part.is_integer()) {
      y = pick(y, axis, part.integer());
    } else {
      const Wire indices = c.tensor(part);
      require(is_index(indices.type()) && (indices.rank() == 0 || ++arrays == 1),
              "it picks with a mask, or with several arrays. {}", kExportRemedy);
      y = gather(y, from_start(indices, size_along(y, axis)), axis);
      axis += indices.rank();
    }
  }
  return y;
}

Results lower_slice(const Call& c) {
  return emit(Op::SLICE,
              {c.input(), cast(c.tensor(c.argument(1, "start_indices begin")), DataType::kInt32),
               reshape(cast(c.tensor(c.argument(2, "shape size")), DataType::kInt32), {-1})});
}

template <int kValue>
Results filled_like(const Call& c) {
  const Setting& given = c.argument(1, "fill_value");
  return fill(shape_of(c.input()),
              c.constant(Array::filled(c.result_type(c.input().type()), {},
                                       given.is_null() ? kValue : given.number())));
}

template <bool kKeepsLower>
Results lower_triangle(const Call& c) {
  const Wire x = c.input();
  const Wire offsets = iota(size_along(x, -1)) - expand_dims(iota(size_along(x, -2)), 1);
  const int32_t diagonal = c.integer("k", 0);
  return select(kKeepsLower ? less_equal(offsets, diagonal) : less_equal(diagonal, offsets), x, 0);
}

Results lower_one_hot(const Call& c) {
  const Wire indices = cast(c.input(), DataType::kInt32);
  const Wire one = c.constant(Array::filled(c.result_type(DataType::kFloat32), {}, 1));
  return emit(Op::ONE_HOT,
              {indices, int_scalar(one, c["num_classes depth"].integer()), one, scalar(one, 0)},
              Options::make(fb::CreateOneHotOptions, axis_of(c, -1, indices.rank() + 1)));
}

}  // namespace

std::vector<Kind> array_ops() {
  return {
      {"shape",
       [](const Call& c) -> Results {
         return cast(shape_of(c.input()), c.result_type(DataType::kInt32));
       }},
      {"Reshape",
       [](const Call& c) -> Results {
         return reshape(c.input(), sizes_from(c, "newshape shape"));
       }},
      {"Ravel", [](const Call& c) -> Results { return reshape(c.input(), {-1}); }},
      {"BroadcastTo",
       [](const Call& c) -> Results { return broadcast_to(c.input(), sizes_from(c, "shape")); }},
      {"Transpose", lower_transpose},
      {"Swapaxes", lower_swap_axes},
      {"Moveaxis", lower_move_axes},
      {"ExpandDims", lower_expand_dims},
      {"Squeeze", lower_squeeze},
      {"Flip reverse", lower_flip},
      {"Roll", lower_roll},
      {"Concatenate concat",
       [](const Call& c) -> Results {
         return concat(all_inputs(c), axis_of(c, 0, all_inputs(c)[0].rank()));
       }},
      {"Stack",
       [](const Call& c) -> Results {
         return pack(all_inputs(c), axis_of(c, 0, all_inputs(c)[0].rank() + 1));
       }},
      {"Unstack",
       [](const Call& c) -> Results {
         c.ignore("num");
         return unpack(c.input(), axis_of(c, 0, c.input().rank()));
       }},
      {"Split", lower_split},
      {"Tile", lower_tile},
      {"Repeat", lower_repeat},
      {"Pad", lower_pad},
      {"Take", lower_take},
      {"TakeAlongAxis", lower_take_along_axis},
      {"gather", lower_gather},
      {"GetItem", lower_get_item},
      {"Slice", lower_slice},
      {"ZerosLike FullLike", filled_like<0>},
      {"OnesLike", filled_like<1>},
      {"Tril", lower_triangle<true>},
      {"Triu", lower_triangle<false>},
      {"OneHot", lower_one_hot},
  };
}

}  // namespace pare::keras
