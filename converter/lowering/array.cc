// Shapes, and ops that move data without looking at it.
#include <algorithm>
#include <bit>

#include "converter/building/first_size.h"
#include "converter/lowering/program.h"
#include "converter/lowering/spatial.h"

namespace pare {
namespace {

Wire as_out_type(const Call& c, Wire sizes) {
  return cast(sizes, c.attr.type("out_type", DataType::kInt32));
}

Lowered lower_shapes(const Call& c) {
  Wires shapes;
  for (const Wire& x : c.tensors()) shapes.push_back(as_out_type(c, shape_of(x)));
  return shapes;
}

// Which axes go is known only when it runs. The result is described as if the dynamic ones stayed.
Wire squeeze_when_run(const Call& c) {
  Shape shape = c[0].shape();
  std::erase(shape, 1);
  Tensor result{.type = c[0].type()};
  result.set_signature(shape);
  const Node node{.op = Op::SQUEEZE, .options = Options::make(fb::CreateSqueezeOptions, 0)};
  const Wire y = c.frame.builder().add_opaque_node(node, {c[0]}, {result})[0];
  c.frame.open_ranks[y.id()] = {
      fmt::format("Squeeze '{}' lists no axes, and its input has the shape {}, so the rank of its "
                  "result is known only when the model runs. Export the model with the axes "
                  "listed, or cut the graph with --input",
                  c.node.name(), to_string(c[0].shape())),
      has_rows_of_an_input(c[0])};
  return y;
}

Lowered lower_reshape(const Call& c) {
  return reshape_keeping_rows(c[0].is(Op::SQUEEZE) ? c[0].in(0) : c[0], c[1]);
}

Lowered lower_squeeze(const Call& c) {
  const Wire x = c[0];
  Ints axes = c.attr.integers("squeeze_dims");
  if (axes.empty() && !is_static(x.shape())) return squeeze_when_run(c);
  for (int32_t& axis : axes) axis = normalize_axis(axis, x.rank());
  std::vector<Operand> sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.dim(axis) == 1 : std::ranges::count(axes, axis) > 0) {
      merge_dimensions(x.dim(axis), 1);
    } else {
      sizes.emplace_back(size_along(x, axis));
    }
  }
  return reshape_to_sizes(x, sizes);
}

Wire joined(Wires parts, int32_t axis) {
  const Wire first = parts[0];
  std::erase_if(parts, [&](Wire part) { return part.dim(axis) == 0; });
  return parts.empty() ? first : concat(parts, normalize_axis(axis, first.rank()));
}

Lowered lower_split_v(const Call& c) {
  const int32_t count = c.attr.integer("num_split");
  require(count > 0 && c[1].shape() == Shape{count}, "it needs one size for each part");
  return emit_many(Op::SPLIT_V,
                   {c[0], c.index(1), int_scalar(c[0], normalize_axis(c.integer(2), c[0].rank()))},
                   count, Options::make(fb::CreateSplitVOptions, count));
}

Lowered lower_pad(const Call& c) {
  if (c[0].rank() == 0) return c[0];
  if (c.op() == "MirrorPad")
    return emit(Op::MIRROR_PAD, {c[0], c.index(1)},
                Options::make(fb::CreateMirrorPadOptions, c.attr.text("mode") == "SYMMETRIC"));
  return c.count() < 3 || c[2].uniform_value() == 0 ? emit(Op::PAD, {c[0], c.index(1)})
                                                    : emit(Op::PADV2, {c[0], c.index(1), c[2]});
}

// One axis at a time, which every version of LiteRT can do.
Lowered lower_reverse(const Call& c) {
  Wire y = c[0];
  const Ints listed = ints_of(c[1]);
  for (int i = 0; i < std::ssize(listed); ++i) {
    if (c.op() == "Reverse" && listed[i] == 0) continue;  // the first version has a flag per axis
    y = emit(Op::REVERSE_V2,
             {y, ints(y, {normalize_axis(c.op() == "Reverse" ? i : listed[i], y.rank())})});
  }
  return y;
}

Lowered lower_roll(const Call& c) {
  Wire y = c[0];
  const Wire shifts = reshape(c.index(1), {-1});
  const Ints axes = ints_of(c[2]);
  for (int i = 0; i < std::ssize(axes); ++i) {
    const Wire length = size_along(y, axes[i]);
    y = gather(y, binary(Op::FLOOR_MOD, iota(length) - pick(shifts, 0, i), length),
               normalize_axis(axes[i], y.rank()));
  }
  return y;
}

// For ranks that LiteRT's own op lacks: moves one axis's blocks into or out of the batch.
Wire move_blocks(Wire x, int axis, int32_t block, bool to_batch) {
  const Wire shape = shape_of(x);
  const auto product = [&](int32_t begin, int32_t end) {
    return begin >= end ? int_scalar(x, 1)
                        : reduce(Op::REDUCE_PROD, slice(shape, 0, begin, end), {0});
  };
  const Wire inner = product(axis + 1, x.rank());
  const Wire length = size_along(x, axis);
  const Wire moved = transpose(
      reshape_to_sizes(x, {to_batch ? -1.0 : block, to_batch ? block : -1.0, inner}), {1, 0, 2});
  std::vector<Operand> sizes;
  for (int i = 0; i < x.rank(); ++i) sizes.emplace_back(size_along(x, i));
  sizes[0] = to_batch ? size_along(x, 0) * block : size_along(x, 0) / block;
  sizes[axis] = to_batch ? length / block : length * block;
  return reshape_to_sizes(moved, sizes);
}

Lowered lower_blocks(const Call& c) {
  const bool to_batch = c.op().starts_with("Space");
  const bool is_square = !c.op().ends_with("ND");
  const Ints block = is_square ? Ints(2, c.attr.integer("block_size")) : ints_of(c[1]);
  const Wire margins = c.index(is_square ? 1 : 2);
  Wire x = c[0];
  const Wire direct =
      emit(to_batch ? Op::SPACE_TO_BATCH_ND : Op::BATCH_TO_SPACE_ND, {x, ints(x, block), margins});
  if (!block.empty() && std::ssize(block) == x.rank() - 2 && x.rank() <= 4) return direct;
  Ints amounts = ints_of(margins);
  amounts.insert(amounts.begin(), 2, 0);
  amounts.resize(2 * static_cast<size_t>(x.rank()));
  if (to_batch) x = pad(x, amounts);
  for (size_t step = 0; step < block.size(); ++step) {
    const size_t axis = to_batch ? block.size() - step : step + 1;
    x = move_blocks(x, static_cast<int>(axis), block[axis - 1], to_batch);
    if (!to_batch)
      x = slice(x, static_cast<int>(axis), amounts[2 * axis],
                amounts[2 * axis + 1] > 0 ? -amounts[2 * axis + 1] : INT32_MAX);
  }
  return x;
}

Lowered lower_depth(const Call& c) {
  const Wire x = to_channels_last(c, c[0]);
  const int32_t block = c.attr.integer("block_size");
  return from_channels_last(
      c, c.op() == "DepthToSpace"
             ? emit(Op::DEPTH_TO_SPACE, {x}, Options::make(fb::CreateDepthToSpaceOptions, block))
             : emit(Op::SPACE_TO_DEPTH, {x}, Options::make(fb::CreateSpaceToDepthOptions, block)));
}

Lowered lower_lin_space(const Call& c) {
  const Wire last = cast(maximum(c.index(2) - 1, 1), c[0].type());
  return c[0] + cast(iota(c.index(2)), c[0].type()) * ((c[1] - c[0]) / last);
}

Lowered lower_transpose(const Call& c) {
  Ints order = ints_of(c[1]);
  for (int32_t& axis : order) axis = normalize_axis(axis, c[0].rank());
  return transpose(c[0], order);
}

}  // namespace

// Gives STRIDED_SLICE one entry per input axis and no new or shrunk axes, and leaves those to a
// reshape: versions of LiteRT differ on the other masks, and delegates refuse them.
Wire strided_slice(const Call& c, Wire x) {
  const std::array<Wire, 3> given = {c.saturated(1), c.saturated(2), c.saturated(3)};
  const auto mask = [&](std::string_view name) { return c.attr.integer(name, 0); };
  const Options original =
      Options::make(fb::CreateStridedSliceOptions, mask("begin_mask"), mask("end_mask"),
                    mask("ellipsis_mask"), mask("new_axis_mask"), mask("shrink_axis_mask"), false);
  const Wire direct = emit(Op::STRIDED_SLICE, {x, given[0], given[1], given[2]}, original);
  if (!direct.producer()) return direct;

  const int32_t specs = given[0].dim(0);
  Ints spec_of_axis;  // `specs` stands for a whole axis
  Ints new_axes;
  int output_rank = 0;
  std::array<int32_t, 3> masks{};  // begin, end and shrink
  const auto add_axis = [&](int32_t spec) {
    const auto has = [&](std::string_view name) {
      return spec < specs ? (mask(name) >> spec) & 1 : 0;
    };
    const int32_t whole = spec == specs ? 1 : 0;
    const int32_t shrinks = has("shrink_axis_mask");
    masks[0] |= ((has("begin_mask") | whole) & ~shrinks) << spec_of_axis.size();
    masks[1] |= ((has("end_mask") | whole) & ~shrinks) << spec_of_axis.size();
    masks[2] |= shrinks << spec_of_axis.size();
    spec_of_axis.push_back(spec);
    output_rank += 1 - shrinks;
  };
  for (int32_t spec = 0; spec < specs; ++spec) {
    if ((mask("ellipsis_mask") >> spec) & 1) {
      const int later =
          specs - spec - 1 -
          std::popcount((static_cast<uint32_t>(mask("new_axis_mask")) & ((1U << specs) - 1)) >>
                        (spec + 1));
      while (std::ssize(spec_of_axis) < x.rank() - later) add_axis(specs);
    } else if ((mask("new_axis_mask") >> spec) & 1) {
      new_axes.push_back(output_rank++);
    } else {
      add_axis(spec);
    }
  }
  while (std::ssize(spec_of_axis) < x.rank()) add_axis(specs);

  Wire y = x;
  const int32_t all_axes = (1 << x.rank()) - 1;
  const bool takes_all =
      masks[0] == all_axes && masks[1] == all_axes && given[2].uniform_value() == 1;
  if (!takes_all && x.rank() > 0) {
    const auto per_axis = [&](Wire values, int32_t whole) {
      return spec_of_axis == sequence(specs)
                 ? values
                 : gather(concat({values, ints(x, {whole})}, 0), ints(x, spec_of_axis));
    };
    y = emit(
        Op::STRIDED_SLICE, {x, per_axis(given[0], 0), per_axis(given[1], 0), per_axis(given[2], 1)},
        Options::make(fb::CreateStridedSliceOptions, masks[0], masks[1], 0, 0, masks[2], false));
  }
  for (const int32_t axis : new_axes) y = expand_dims(y, axis);
  return y;
}

std::vector<Rule> array_rules() {
  return {
      {"Shape ShapeN VariableShape", lower_shapes},
      {"Rank", [](const Call& c) -> Lowered { return int_scalar(c[0], c[0].rank()); }},
      {"Size",
       [](const Call& c) -> Lowered {
         return as_out_type(c, reduce(Op::REDUCE_PROD, shape_of(c[0]), {0}));
       }},
      {"Reshape", lower_reshape},
      {"Squeeze", lower_squeeze},
      {"ExpandDims", [](const Call& c) -> Lowered { return expand_dims(c[0], c.integer(1)); }},
      {"Transpose", lower_transpose},
      {"Concat", [](const Call& c) -> Lowered { return joined(c.tensors(1), c.integer(0)); }},
      {"ConcatV2",
       [](const Call& c) -> Lowered { return joined(c.tensors(0, 1), c.integer(c.count() - 1)); }},
      {"ParallelConcat", [](const Call& c) -> Lowered { return joined(c.tensors(), 0); }},
      {"Pack",
       [](const Call& c) -> Lowered {
         return pack(c.tensors(), normalize_axis(c.attr.integer("axis", 0), c[0].rank() + 1));
       }},
      {"Unpack",
       [](const Call& c) -> Lowered {
         const int axis = normalize_axis(c.attr.integer("axis", 0), c[0].rank());
         std::vector<Operand> sizes;  // the count may be all that fixes a dynamic size
         for (int i = 0; i < c[0].rank(); ++i)
           sizes.push_back(i == axis ? Operand(to_dimension(c.attr.integer("num")))
                                     : Operand(size_along(c[0], i)));
         return unpack(c[0].dim(axis) == kDynamic ? reshape_to_sizes(c[0], sizes) : c[0], axis);
       }},
      {"Split",
       [](const Call& c) -> Lowered {
         return split(c[1], normalize_axis(c.integer(0), c[1].rank()), c.attr.integer("num_split"));
       }},
      {"SplitV", lower_split_v},
      {"Slice",
       [](const Call& c) -> Lowered {
         return c[0].rank() == 0 ? c[0] : emit(Op::SLICE, {c[0], c.index(1), c.index(2)});
       }},
      {"StridedSlice", [](const Call& c) -> Lowered { return strided_slice(c, c[0]); }},
      {"Pad PadV2 MirrorPad", lower_pad},
      {"Tile",
       [](const Call& c) -> Lowered {
         return c[0].rank() == 0 ? c[0] : emit(Op::TILE, {c[0], c.index(1)});
       }},
      {"BroadcastTo", [](const Call& c) -> Lowered { return broadcast_to(c[0], c.index(1)); }},
      {"BroadcastArgs",
       [](const Call& c) -> Lowered {
         return emit(Op::BROADCAST_ARGS, {c[0], c[1]});
       }},
      {"Fill", [](const Call& c) -> Lowered { return fill(c.index(0), reshape(c[1], Shape{})); }},
      {"ZerosLike OnesLike",
       [](const Call& c) -> Lowered {
         return fill(shape_of(c[0]), scalar(c[0], c.op() == "OnesLike" ? 1 : 0));
       }},
      {"Range",
       [](const Call& c) -> Lowered {
         return emit(Op::RANGE,
                     {reshape(c[0], Shape{}), reshape(c[1], Shape{}), reshape(c[2], Shape{})});
       }},
      {"LinSpace", lower_lin_space},
      {"Reverse ReverseV2", lower_reverse},
      {"ReverseSequence",
       [](const Call& c) -> Lowered {
         return emit(Op::REVERSE_SEQUENCE, {c[0], c.index(1)},
                     Options::make(fb::CreateReverseSequenceOptions,
                                   normalize_axis(c.attr.integer("seq_dim"), c[0].rank()),
                                   normalize_axis(c.attr.integer("batch_dim", 0), c[0].rank())));
       }},
      {"Roll", lower_roll},
      {"SpaceToBatch SpaceToBatchND BatchToSpace BatchToSpaceND", lower_blocks},
      {"SpaceToDepth DepthToSpace", lower_depth},
  };
}

}  // namespace pare
