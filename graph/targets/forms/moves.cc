// Ops that work along one axis get a tensor of four axes with a batch of 1, whatever their rank:
// the one layout that every target handles rightly.
#include <algorithm>

#include "graph/targets/forms/forms.h"
#include "graph/targets/stock/fewer_axes.h"
#include "graph/targets/table.h"

namespace pare {
namespace {

constexpr int kWidth = 2;
constexpr int kChannels = 3;

int32_t span_of(Wire x, int begin, int end) {
  return to_dimension(element_count(x.shape(), begin, end));
}

// As [1, before, the axis, after].
Wire along_width(Wire x, int axis) {
  return reshape(x, {1, span_of(x, 0, axis), x.dim(axis), span_of(x, axis + 1, x.rank())});
}

// An image with one axis of `source` kept whole. A last axis stays last, as the GPU would pad a
// single channel to four.
struct Line {
  Wire source;
  int source_axis;
  Wire x;
  int axis;

  static Line of(Wire x, int axis) {
    axis = normalize_axis(axis, x.rank());
    if (x.rank() <= kImageRank) return {x, axis, as_image(x), axis + kImageRank - x.rank()};
    if (axis < x.rank() - 1) return {x, axis, along_width(x, axis), kWidth};
    return {x, axis, reshape(x, {1, 1, span_of(x, 0, axis), x.dim(axis)}), kChannels};
  }

  // Back in the source's rank. Only the size along the axis may have changed.
  Wire restore(Wire changed) const {
    Shape shape = source.shape();
    shape[source_axis] = changed.dim(axis);
    return reshape(changed, shape);
  }
};

Wire gathered(Wire x, int axis, const Ints& positions) {
  const Line line = Line::of(x, axis);
  return line.restore(gather(line.x, ints(x, positions), line.axis));
}

struct Box {
  Ints begin = Ints(kImageRank, 0);
  Ints step = Ints(kImageRank, 1);
  Ints count;

  // Only STRIDED_SLICE is on every target for real numbers, and only SLICE for the other types.
  Op op_for(Wire x) const {
    const bool is_real = x.type() != DataType::kBool && x.type() != DataType::kInt32;
    return is_real || step != Ints(kImageRank, 1) ? Op::STRIDED_SLICE : Op::SLICE;
  }
  std::vector<Ints> operands_for(Op op) const {
    if (op == Op::SLICE) return {begin, count};
    Ints end;
    for (int i = 0; i < kImageRank; ++i) end.push_back(begin[i] + (count[i] - 1) * step[i] + 1);
    return {begin, end, step};
  }
  Wire of(Wire x) const {
    if (count == x.shape()) return x;
    const Op op = op_for(x);
    Wires operands = {x};
    for (const Ints& values : operands_for(op)) operands.push_back(ints(x, values));
    return emit(op, operands,
                op == Op::SLICE
                    ? Options()
                    : Options::make(fb::CreateStridedSliceOptions, 0, 0, 0, 0, 0, false));
  }
  bool is_form_of(Wire y) const {
    const Op op = op_for(y);
    if (!y.is(op) || y.in(0).rank() != kImageRank || y.shape() != count) return false;
    const std::vector<Ints> wanted = operands_for(op);
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (y.in(i + 1).type() != DataType::kInt32 || ints_of(y.in(i + 1)) != wanted[i]) return false;
    }
    const auto& o = y.options<fb::StridedSliceOptions>();
    return o.ellipsis_mask() == 0 && o.new_axis_mask() == 0 && !o.end_is_offset();
  }
};

bool has_constant_settings(Wire y) {
  const Wires operands = y.operands();
  return std::all_of(operands.begin() + 1, operands.end(), std::mem_fn(&Wire::is_constant));
}

Wire to_plain_slice(Wire y) {
  if (!has_constant_settings(y)) return {};
  Wire x = y.in(0);
  const std::vector<AxisSlice> parts = axis_slices(y);
  if (x.rank() > kImageRank ||
      std::ranges::any_of(parts, [](auto& part) { return part.step < 0; })) {
    for (int axis = 0; const AxisSlice& part : parts) {
      x = take(x, axis++, static_cast<int32_t>(part.begin), static_cast<int32_t>(part.step),
               part.count);
    }
    return shaped_as(y, x);
  }
  Box box{.count = Ints(kImageRank, 1)};
  for (int axis = kImageRank - x.rank(); const AxisSlice& part : parts) {
    box.begin[axis] = static_cast<int32_t>(part.begin);
    box.step[axis] = part.count > 1 ? static_cast<int32_t>(part.step) : 1;
    box.count[axis++] = part.count;
  }
  return box.is_form_of(y) ? Wire() : shaped_as(y, box.of(as_image(x)));
}

Wires split_to_slices(Wire first) {
  if (!first.in(0).is_constant()) return {};
  const int axis = normalize_axis(ints_of(first.in(0)).at(0), first.rank());
  const auto count = static_cast<int32_t>(first.producer()->outputs.size());
  Wires parts;
  for (int32_t i = 0; i < count; ++i)
    parts.push_back(
        shaped_as(first, take(first.in(1), axis, i * first.dim(axis), 1, first.dim(axis))));
  return parts;
}

Wire to_reversed_slices(Wire y) {
  if (!y.in(1).is_constant()) return {};
  Wire x = y.in(0);
  for (const int32_t axis : ints_of(y.in(1))) x = take(x, axis, x.dim(axis) - 1, -1, x.dim(axis));
  return shaped_as(y, x);
}

Wire joined(Wire y, Wires parts, int axis) {
  int line_axis = 0;
  for (Wire& part : parts) {
    const Line line = Line::of(part, axis);
    part = line.x;
    line_axis = line.axis;
  }
  return shaped_as(y, concat(parts, line_axis));
}

Wire to_plain_concatenation(Wire y) {
  const Wires parts = y.operands();
  if (!y.is(Op::CONCATENATION) || (y.rank() <= kImageRank && parts.size() > 1)) return {};
  return joined(y, parts, y.options<fb::ConcatOptions>().axis());
}

Wire pack_to_concatenation(Wire y) {
  const int axis = normalize_axis(y.options<fb::PackOptions>().axis(), y.rank());
  Wires parts = y.operands();
  for (Wire& part : parts) part = expand_dims(part, axis);
  return joined(y, parts, axis);
}

Wire padded_like(Wire y, Wire x, const Ints& amounts) {
  Wires operands = y.operands();
  operands[0] = x;
  operands[1] = constant(x, Array::of({kImageRank, 2}, amounts));
  return reemit(y, operands);
}

Wire to_plain_pad(Wire y) {
  if (!y.in(1).is_constant() || (y.rank() == kImageRank && y.in(1).type() == DataType::kInt32))
    return {};
  Ints amounts = ints_of(y.in(1));
  Wire x = y.in(0);
  if (x.rank() <= kImageRank) {
    amounts.insert(amounts.begin(), 2 * (kImageRank - x.rank()), 0);
    return shaped_as(y, padded_like(y, as_image(x), amounts));
  }
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (x.dim(axis) == y.dim(axis)) continue;
    const Line line = Line::of(x, axis);
    Ints own(size_t{2} * kImageRank, 0);
    std::copy_n(amounts.begin() + 2 * axis, 2, own.begin() + 2 * line.axis);
    x = line.restore(padded_like(y, line.x, own));
  }
  return shaped_as(y, x);
}

Wire mirror_to_gathers(Wire y) {
  if (!y.in(1).is_constant()) return {};
  const Ints amounts = ints_of(y.in(1));
  const int32_t edge = y.options<fb::MirrorPadOptions>().repeats_edge() ? 1 : 0;
  Wire x = y.in(0);
  for (int axis = 0; axis < y.rank(); ++axis) {
    const int32_t last = x.dim(axis) - 1;
    Ints positions = sequence(y.dim(axis));
    for (int32_t& position : positions) {
      position -= amounts[2 * axis];
      if (position < 0) position = -position - edge;
      if (position > last) position = 2 * last - position + edge;
    }
    if (y.dim(axis) != x.dim(axis)) x = gathered(x, axis, positions);
  }
  return shaped_as(y, x);
}

Wire to_plain_gather(Wire y) {
  const auto& o = y.options<fb::GatherOptions>();
  Wire x = y.in(0);
  const int axis = normalize_axis(o.axis(), x.rank());
  const int batch_axes = o.batch_dims() < 0 ? o.batch_dims() + y.in(1).rank() : o.batch_dims();
  const bool is_plain = y.in(1).rank() == 1 && y.in(1).type() == DataType::kInt32;
  if ((is_plain && batch_axes == 0 && x.rank() <= kImageRank) ||
      (y.in(1).type() != DataType::kInt32 && !y.in(1).is_constant()))
    return {};
  Wire indices = cast(y.in(1), DataType::kInt32);
  if (batch_axes == 0) {
    if (x.rank() <= kImageRank) return shaped_as(y, gather(x, reshape(indices, {-1}), axis));
    const Line line = Line::of(x, axis);
    return shaped_as(y, gather(line.x, reshape(indices, {-1}), line.axis));
  }
  // The batches are laid end to end, and each one's indices moved to its place.
  if (axis != batch_axes) return {};
  const int32_t batches = span_of(x, 0, axis);
  Ints starts = sequence(batches);
  for (int32_t& start : starts) start *= x.dim(axis);
  indices =
      reshape(indices, {1, 1, batches, -1}) + constant(x, Array::of({1, 1, batches, 1}, starts));
  x = reshape(x, {1, 1, batches * x.dim(axis), -1});
  return shaped_as(y, gather(x, reshape(indices, {-1}), kWidth));
}

Wire gather_nd_to_gather(Wire y) {
  const Wire x = y.in(0);
  if (y.in(1).type() != DataType::kInt32 && !y.in(1).is_constant()) return {};
  const int32_t depth = y.in(1).dim(-1);
  const Wire indices = reshape(cast(y.in(1), DataType::kInt32), {1, 1, -1, depth});
  Wire place = take(indices, kChannels, 0, 1, 1);
  for (int32_t axis = 1; axis < depth; ++axis)
    place = place * x.dim(axis) + take(indices, kChannels, axis, 1, 1);
  return shaped_as(
      y, gather(reshape(x, {1, 1, span_of(x, 0, depth), -1}), reshape(place, {-1}), kWidth));
}

// Axes of size 1 are dropped, and neighbours that stay neighbours are merged.
Wire to_plain_transpose(Wire y) {
  if (!y.in(1).is_constant()) return {};
  const Wire x = y.in(0);
  Ints order;
  for (const int32_t axis : ints_of(y.in(1))) {
    if (x.dim(axis) != 1) order.push_back(normalize_axis(axis, x.rank()));
  }
  if (x.rank() == kImageRank && std::ranges::min(ints_of(y.in(1))) >= 0) return {};
  // Each run is named by its first axis, in the order of the result.
  Ints runs;
  std::map<int32_t, int32_t> sizes;
  for (size_t i = 0; i < order.size(); ++i) {
    const bool continues =
        i > 0 && order[i] > order[i - 1] && span_of(x, order[i - 1] + 1, order[i]) == 1;
    if (!continues) sizes[runs.emplace_back(order[i])] = 1;
    sizes[runs.back()] *= x.dim(order[i]);
  }
  if (std::ssize(runs) == x.rank() && x.rank() > kImageRank) return within_axes(y, kImageRank)[0];
  if (runs.size() <= 1) return shaped_as(y, x);
  Shape shape(std::max<ptrdiff_t>(kImageRank - std::ssize(runs), 0), 1);
  Ints permutation = sequence(rank_of(shape));
  for (const int32_t run : runs)
    permutation.push_back(rank_of(shape) +
                          static_cast<int32_t>(std::distance(sizes.begin(), sizes.find(run))));
  for (const auto& [first, size] : sizes) shape.push_back(size);
  return shaped_as(y, transpose(reshape(x, shape), permutation));
}

Wire to_plain_cumsum(Wire y) {
  if (!y.in(1).is_constant()) return {};
  const auto& o = y.options<fb::CumsumOptions>();
  const int32_t axis = ints_of(y.in(1)).at(0);
  if (y.dim(axis) == 1 && !o.exclusive()) return shaped_as(y, y.in(0));
  if (y.rank() == kImageRank && axis >= 0 && !o.exclusive() && !o.reverse()) return {};
  const Line line = Line::of(y.in(0), axis);
  const int32_t count = y.dim(axis);
  const auto turned = [&](Wire x) {
    return o.reverse() ? take(x, line.axis, count - 1, -1, count) : x;
  };
  Wire sums = cumsum(turned(line.x), line.axis);
  // Taking each value off again would lose the digits of small sums.
  if (o.exclusive()) {
    Ints amounts(size_t{2} * kImageRank, 0);
    amounts[2 * line.axis] = 1;
    sums = take(pad(sums, amounts), line.axis, 0, 1, count);
  }
  return shaped_as(y, turned(sums));
}

// Not along the channels, which the GPU pads with zeros.
Wire to_plain_arg(Wire y) {
  if (!y.in(1).is_constant()) return {};
  const Wire x = y.in(0);
  const int axis = normalize_axis(ints_of(y.in(1)).at(0), x.rank());
  if (x.rank() == kImageRank && axis == kWidth && y.in(1).type() == DataType::kInt32) return {};
  return shaped_as(y, reemit(y, {along_width(x, axis), int_scalar(x, kWidth)}));
}

// Both ops reorder [block, block, batch, height, width, channels] and its spatial counterpart.
Wire blocks_to_transpose(Wire y) {
  const bool to_batch = y.is(Op::SPACE_TO_BATCH_ND);
  if (!has_constant_settings(y) || y.rank() < 3 || y.rank() > kImageRank) return {};
  Ints block = ints_of(y.in(1));
  Ints edges = ints_of(y.in(2));
  Wire x = y.in(0);
  if (y.rank() == 3) x = expand_dims(x, kWidth);
  block.resize(2, 1);
  edges.resize(4, 0);
  if (to_batch) {
    x = pad(x, {0, 0, edges[0], edges[1], edges[2], edges[3], 0, 0});
    x = reshape(x, {x.dim(0), x.dim(1) / block[0], block[0], x.dim(2) / block[1], block[1], -1});
    return shaped_as(y, transpose(x, {2, 4, 0, 1, 3, 5}));
  }
  const Shape whole = {y.dim(0), x.dim(1) * block[0], x.dim(2) * block[1], x.dim(3)};
  x = reshape(x, {block[0], block[1], y.dim(0), x.dim(1), x.dim(2), x.dim(3)});
  const Box crop{.begin = {0, edges[0], edges[2], 0},
                 .count = {whole[0], whole[1] - edges[0] - edges[1], whole[2] - edges[2] - edges[3],
                           whole[3]}};
  return shaped_as(y, crop.of(reshape(transpose(x, {2, 3, 0, 4, 1, 5}), whole)));
}

// Absent unless a TILE, BROADCAST_TO or FILL makes `y`.
Wire source_of_repeats(Wire y) {
  if (y.is(Op::FILL)) return y.in(1);
  return y.is(Op::TILE) || y.is(Op::BROADCAST_TO) ? y.in(0) : Wire();
}

// One axis at a time. `repeat` makes [1, a, count, b] of [1, a, 1, b].
Wire repeated(Wire y, Wire (*repeat)(Wire x, int32_t count)) {
  Wire x = source_of_repeats(y);
  if (!x) return {};
  Shape shape = x.shape();
  shape.insert(shape.begin(), y.rank() - x.rank(), 1);
  for (int axis = y.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == y.dim(axis)) continue;
    const int32_t before = to_dimension(element_count(shape, 0, axis));
    x = repeat(reshape(x, {1, before, 1, -1}), y.dim(axis) / shape[axis]);
    shape[axis] = y.dim(axis);
  }
  return shaped_as(y, x);
}

Wire tiled(Wire x, Ints counts) { return emit(Op::TILE, {x, ints(x, std::move(counts))}); }

}  // namespace

Wire take(Wire x, int axis, int32_t begin, int32_t step, int32_t count) {
  if (count == 1) step = 1;
  if (step < 0) {
    Ints positions = sequence(count);
    for (int32_t& position : positions) position = begin + position * step;
    return gathered(x, axis, positions);
  }
  if (count == x.dim(axis)) return x;
  const Line line = Line::of(x, axis);
  Box box{.count = line.x.shape()};
  box.begin[line.axis] = begin;
  box.step[line.axis] = step;
  box.count[line.axis] = count;
  return line.restore(box.of(line.x));
}

Wire to_tiles(Wire y) {
  const Wire x = source_of_repeats(y);
  if (!x || (y.is(Op::TILE) && y.rank() <= kImageRank)) return {};
  if (y.rank() > kImageRank)
    return repeated(y, [](Wire row, int32_t count) { return tiled(row, {1, 1, count, 1}); });
  const Wire image = as_image(x);
  Ints counts(kImageRank, 1);
  for (int axis = 1; axis <= y.rank(); ++axis)
    counts[kImageRank - axis] = y.dim(-axis) / image.dim(-axis);
  return shaped_as(y, tiled(image, counts));
}

Wire to_broadcasts(Wire y) {
  if (!y.is(Op::TILE) && !(y.is(Op::BROADCAST_TO) && y.rank() > kImageRank)) return {};
  return repeated(y, [](Wire row, int32_t count) {
    return broadcast_to(row, ints(row, {1, row.dim(1), count, row.dim(3)}));
  });
}

// By doubling, so that a large count takes few nodes.
Wire to_copies(Wire y) {
  return repeated(y, [](Wire row, int32_t count) {
    Wires parts;
    for (; count > 2; count /= 2) {
      if (count % 2 == 1) parts.push_back(row);
      row = concat({row, row}, kWidth);
    }
    parts.insert(parts.end(), count, row);
    return concat(parts, kWidth);
  });
}

// The width's padding becomes that of longer rows, or the channels' that of one long row. A RESHAPE
// then stands between the padding and its reader.
Wire to_padded_rows(Wire y) {
  if ((!y.is(Op::PAD) && !y.is(Op::PADV2)) || y.rank() != kImageRank || !y.in(1).is_constant())
    return {};
  const Wire x = y.in(0);
  const Ints a = ints_of(y.in(1));
  const int32_t depth = x.dim(kChannels);
  Wire rows;
  if (depth == y.dim(kChannels)) {
    rows = padded_like(y, reshape(x, {1, x.dim(0), x.dim(1), -1}),
                       {0, 0, a[0], a[1], a[2], a[3], a[4] * depth, a[5] * depth});
  } else if (span_of(x, 0, kChannels) == span_of(y, 0, kChannels)) {
    rows = padded_like(y, reshape(x, {1, 1, -1, depth}), {0, 0, 0, 0, 0, 0, a[6], a[7]});
  }
  return rows && rows.shape() != y.shape() ? shaped_as(y, rows) : Wire();
}

Wire to_few_parts(Wire y) {
  Wires parts = y.operands();
  if (!y.is(Op::CONCATENATION) || parts.size() <= kMostMicroParts) return {};
  const int axis = y.options<fb::ConcatOptions>().axis();
  while (parts.size() > 1) {
    Wires groups;
    for (size_t first = 0; first < parts.size(); first += kMostMicroParts) {
      const auto group =
          std::span(parts).subspan(first, std::min(kMostMicroParts, parts.size() - first));
      groups.push_back(concat({group.begin(), group.end()}, axis));
    }
    parts = std::move(groups);
  }
  return parts[0];
}

std::vector<Rewrite> moving_forms() {
  using enum Op;
  return {
      {"to_plain_slice", on_one_output<to_plain_slice>, SLICE},
      {"to_plain_slice", on_one_output<to_plain_slice>, STRIDED_SLICE},
      {"split_to_slices", split_to_slices, SPLIT},
      {"to_reversed_slices", on_one_output<to_reversed_slices>, REVERSE_V2},
      {"to_plain_concatenation", on_one_output<to_plain_concatenation>, CONCATENATION},
      {"pack_to_concatenation", on_one_output<pack_to_concatenation>, PACK},
      {"to_plain_pad", on_one_output<to_plain_pad>, PAD},
      {"to_plain_pad", on_one_output<to_plain_pad>, PADV2},
      {"mirror_to_gathers", on_one_output<mirror_to_gathers>, MIRROR_PAD},
      {"to_plain_gather", on_one_output<to_plain_gather>, GATHER},
      {"gather_nd_to_gather", on_one_output<gather_nd_to_gather>, GATHER_ND},
      {"to_plain_transpose", on_one_output<to_plain_transpose>, TRANSPOSE},
      {"to_plain_cumsum", on_one_output<to_plain_cumsum>, CUMSUM},
      {"to_plain_arg", on_one_output<to_plain_arg>, ARG_MAX},
      {"to_plain_arg", on_one_output<to_plain_arg>, ARG_MIN},
      {"blocks_to_transpose", on_one_output<blocks_to_transpose>, SPACE_TO_BATCH_ND},
      {"blocks_to_transpose", on_one_output<blocks_to_transpose>, BATCH_TO_SPACE_ND},
  };
}

}  // namespace pare
