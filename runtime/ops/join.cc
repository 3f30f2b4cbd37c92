// Ops that join tensors along an axis, or part one.
#include "runtime/ops/join.h"

#include <cmath>
#include <numeric>

#include "runtime/ops/registry.h"

namespace pare {
namespace {

// The shape that all inputs share, apart from `free_axis`.
Shape common_shape(const OpContext& context, int free_axis) {
  Shape shape = context.in().shape;
  for (size_t i = 1; i < context.inputs.size(); ++i) {
    const Value& x = context.in(i);
    require_type(x, context.in().type, "each input");
    require_rank(x, rank_of(shape), "each input");
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (axis != free_axis) shape[axis] = merge_dimensions(shape[axis], x.shape[axis]);
    }
  }
  return shape;
}

void infer_concatenation(const OpContext& context) {
  require(context.node->activation() == Activation::NONE, "it cannot have a fused activation");
  const int axis = seam_axis(context);
  Shape shape = common_shape(context, axis);
  shape[axis] = 0;
  for (const Value* x : context.inputs) {
    const bool dynamic = shape[axis] == kDynamic || x->shape[axis] == kDynamic;
    shape[axis] = dynamic ? kDynamic : to_dimension(int64_t{shape[axis]} + x->shape[axis]);
  }
  context.set_output(context.in().type, shape);
}

void infer_pack(const OpContext& context) {
  Shape shape = common_shape(context, -1);
  shape.insert(shape.begin() + seam_axis(context), to_dimension(std::ssize(context.inputs)));
  context.set_output(context.in().type, shape);
}

// The whole tensor is `rows` runs of bytes, each made of one run from every part.
int64_t rows_of(const OpContext& context, const Value& whole) {
  return whole.size() == 0 ? 0 : element_count(whole.shape, 0, seam_axis(context));
}

Kernel prepare_join(const OpContext& context) {
  std::vector<std::optional<ByteTable>> tables;
  for (const Value* x : context.inputs) tables.push_back(joining_table(*x, context.out()));
  return [&context, tables, rows = rows_of(context, context.out())] {
    if (rows == 0) return;
    const size_t whole_run = context.out().bytes() / rows;
    auto* start = context.out().as<uint8_t>();
    for (size_t i = 0; i < tables.size(); ++i) {
      const size_t run = context.in(i).bytes() / rows;
      for (int64_t row = 0; row < rows; ++row) {
        const uint8_t* source = context.in(i).as<uint8_t>() + row * run;
        if (const auto& table = tables[i]) {
          std::transform(source, source + run, start + row * whole_run,
                         [&](uint8_t b) { return (*table)[b]; });
        } else {
          copy_bytes(start + row * whole_run, source, run);
        }
      }
      start += run;
    }
  };
}

const Value& whole_of(const OpContext& context) {
  return context.in(context.node->op == Op::SPLIT ? 1 : 0);
}

std::vector<int64_t> part_sizes(const OpContext& context, int64_t total) {
  const int64_t parts = std::ssize(context.outputs);
  require(parts > 0, "it has no outputs");
  if (context.node->op != Op::SPLIT_V) {
    require(total == kDynamic || total % parts == 0, "{} does not divide into {} equal parts",
            total, parts);
    return std::vector<int64_t>(parts, total == kDynamic ? kUnknown : total / parts);
  }
  std::vector<int64_t> sizes = context.partial_ints(1);
  require(std::ssize(sizes) == parts && std::ranges::count(sizes, -1) <= 1,
          "it needs one size for each output");
  const bool known = total != kDynamic && std::ranges::count(sizes, kUnknown) == 0;
  const auto sum = [&] { return std::accumulate(sizes.begin(), sizes.end(), int64_t{0}); };
  if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end())
    *rest = known ? total - (sum() + 1) : kUnknown;
  require(!known || sum() == total, "its sizes do not add up to {}", total);
  return sizes;
}

void infer_parts(const OpContext& context) {
  const Value& whole = whole_of(context);
  const int axis = seam_axis(context);
  const std::vector<int64_t> sizes = part_sizes(context, whole.shape[axis]);
  for (size_t i = 0; i < sizes.size(); ++i) {
    Shape shape = whole.shape;
    shape[axis] = sizes[i] == kUnknown ? kDynamic : to_dimension(sizes[i]);
    if (context.node->op == Op::UNPACK) {
      merge_dimensions(shape[axis], 1);
      shape.erase(shape.begin() + axis);
    }
    context.set_output(whole.type, shape, i);
  }
}

Kernel prepare_parts(const OpContext& context) {
  return [&context, &whole = whole_of(context), rows = rows_of(context, whole_of(context))] {
    if (rows == 0) return;
    const size_t whole_run = whole.bytes() / rows;
    const std::byte* start = whole.data;
    for (const Value* part : context.outputs) {
      const size_t run = part->bytes() / rows;
      for (int64_t row = 0; row < rows; ++row)
        copy_bytes(part->data + row * run, start + row * whole_run, run);
      start += run;
    }
  };
}

}  // namespace

std::optional<ByteTable> joining_table(const Value& input, const Value& output) {
  if (!input.is_quantized() || !output.is_quantized() ||
      input.quantization->same_grid(*output.quantization)) {
    return std::nullopt;
  }
  // The order of these float operations is TFLite's.
  const float scale = input.scale() * (1 / output.scale());
  const float bias = static_cast<float>(-input.zero_point()) * scale;
  return make_table(input.type, output.type, [&](int32_t stored) {
    return quantize_value(static_cast<float>(stored) * scale + bias, 1, output.zero_point(),
                          range_of(output.type));
  });
}

int seam_axis(const OpContext& context) {
  switch (context.node->op) {
    case Op::CONCATENATION:
      return normalize_axis(context.options<fb::ConcatOptions>().axis(), context.in().rank());
    case Op::PACK:
      return normalize_axis(context.options<fb::PackOptions>().axis(), context.in().rank() + 1);
    case Op::UNPACK:
      return normalize_axis(context.options<fb::UnpackOptions>().axis(), context.in().rank());
    default:
      return normalize_axis(context.int_scalar(context.node->op == Op::SPLIT ? 0 : 2),
                            whole_of(context).rank());
  }
}

std::vector<OpDef> join_ops() {
  return {
      {Op::CONCATENATION, infer_concatenation, prepare_join},
      {Op::PACK, infer_pack, prepare_join},
      {Op::UNPACK, infer_parts, prepare_parts},
      {Op::SPLIT, infer_parts, prepare_parts, operands(0)},
      {Op::SPLIT_V, infer_parts, prepare_parts, operands(1, 2)},
  };
}

}  // namespace pare
