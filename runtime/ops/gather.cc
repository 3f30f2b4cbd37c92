// Ops that read or write at positions that another tensor gives.
#include "runtime/ops/arithmetic.h"
#include "runtime/ops/block_weights.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/strided_loop.h"

namespace pare {
namespace {

inline int64_t checked_index(const Value& indices, int64_t position, int64_t size) {
  const int64_t index = index_at(indices, position);
  require(index >= 0 && index < size, "index {} is outside a dimension of {}", index, size);
  return index;
}

struct Gather {
  const Value& table;
  const Value& indices;
  int axis;
  int batch_dims;

  static Gather of(const OpContext& context) {
    const bool lookup = context.node->op == Op::EMBEDDING_LOOKUP;
    const Value& table = context.in(lookup ? 1 : 0);
    const Value& indices = context.in(lookup ? 0 : 1);
    const auto& options = context.options<fb::GatherOptions>();
    const int axis = normalize_axis(options.axis(), table.rank());
    const int64_t batch_dims =
        options.batch_dims() + int64_t{options.batch_dims() < 0 ? indices.rank() : 0};
    require_index_type(indices, "the indices");
    require(batch_dims >= 0 && batch_dims <= std::min(axis, indices.rank()),
            "batch_dims is out of range");
    return {table, indices, axis, static_cast<int>(batch_dims)};
  }
};

void infer_gather(const OpContext& context) {
  const auto [table, indices, axis, batch_dims] = Gather::of(context);
  Shape shape(table.shape.begin(), table.shape.begin() + axis);
  for (int i = 0; i < batch_dims; ++i) shape[i] = merge_dimensions(shape[i], indices.shape[i]);
  shape.insert(shape.end(), indices.shape.begin() + batch_dims, indices.shape.end());
  shape.insert(shape.end(), table.shape.begin() + axis + 1, table.shape.end());
  const bool dequantizes = context.node->op == Op::EMBEDDING_LOOKUP && table.is_quantized() &&
                           context.out().type == DataType::kFloat32;
  context.set_output(dequantizes || BlockWeights::of(context) ? DataType::kFloat32 : table.type,
                     shape);
}

Kernel prepare_gather(const OpContext& context) {
  const Gather g = Gather::of(context);
  const Shape& shape = g.table.shape;
  const int64_t batches = element_count(shape, 0, g.batch_dims);
  const int64_t outer = element_count(shape, g.batch_dims, g.axis);
  const int64_t picks = element_count(g.indices.shape, g.batch_dims, g.indices.rank());
  const size_t run = element_count(shape, g.axis + 1, rank_of(shape)) * size_of(g.table.type);
  return [=, &y = context.out(), size = shape[g.axis]] {
    if (y.size() == 0) return;
    std::byte* target = y.data;
    for (int64_t slab = 0; slab < batches * outer; ++slab) {
      const int64_t first = slab / outer * picks;
      for (int64_t i = 0; i < picks; ++i, target += run) {
        const int64_t index = checked_index(g.indices, first + i, size);
        std::memcpy(target, g.table.data + (slab * size + index) * run, run);
      }
    }
  };
}

Kernel look_up_blocks(const OpContext& context, const BlockWeights& blocks) {
  require(Gather::of(context).axis == 0, "it can only look up rows");
  return [blocks, &ids = context.in(0), &table = context.in(1), &y = context.out()] {
    const int64_t width = table.dim(1);
    for (int64_t i = 0, count = ids.size(); i < count; ++i) {
      blocks.dequantize(table.as<int8_t>(), checked_index(ids, i, table.dim(0)) * width, width,
                        y.as<float>() + i * width);
    }
  };
}

Kernel prepare_embedding_lookup(const OpContext& context) {
  const Value& table = context.in(1);
  if (const auto blocks = BlockWeights::of(context)) return look_up_blocks(context, *blocks);
  if (table.type == context.out().type) return prepare_gather(context);
  const Quantization& q = *table.quantization;
  require(Gather::of(context).axis == 0 &&
              (!q.per_channel() || (q.axis == 0 && std::ssize(q.scales) == table.dim(0))),
          "its table needs one scale, or one per row");
  return [&, &ids = context.in(0), &y = context.out(),
          width = element_count(table.shape, 1, table.rank())] {
    for (int64_t i = 0, count = ids.size(); i < count; ++i) {
      const int64_t row = checked_index(ids, i, table.dim(0));
      std::transform(table.as<int8_t>() + row * width, table.as<int8_t>() + (row + 1) * width,
                     y.as<float>() + i * width,
                     [&](int8_t stored) { return q.scale(row) * static_cast<float>(stored); });
    }
  };
}

// The shape of the slices that `indices`, whose last axis holds coordinates, picks from `whole`.
Shape picked_shape(const Value& indices, const Shape& whole) {
  require_index_type(indices, "the indices");
  const int32_t depth = indices.dim(-1);
  require(depth >= 0 && depth <= rank_of(whole), "its indices have {} coordinates for rank {}",
          depth, whole.size());
  Shape shape(indices.shape.begin(), indices.shape.end() - 1);
  shape.insert(shape.end(), whole.begin() + depth, whole.end());
  return shape;
}

// Calls visit(offset in the picked slices, offset in the whole, length) for each slice.
template <typename Visit>
void for_each_pick(const Value& indices, int64_t picks, int depth, const Shape& whole,
                   const Visit& visit) {
  const int64_t length = element_count(whole, depth, rank_of(whole));
  for (int64_t pick = 0; pick < picks && length > 0; ++pick) {
    int64_t offset = 0;
    for (int axis = 0; axis < depth; ++axis) {
      offset = offset * whole[axis] + checked_index(indices, pick * depth + axis, whole[axis]);
    }
    visit(pick * length, offset * length, length);
  }
}

int64_t pick_count(const Value& indices) {
  return element_count(indices.shape, 0, indices.rank() - 1);
}

void infer_gather_nd(const OpContext& context) {
  context.set_output(context.in().type, picked_shape(context.in(1), context.in().shape));
}

Kernel prepare_gather_nd(const OpContext& context) {
  return [&x = context.in(), &indices = context.in(1), &y = context.out(),
          width = size_of(context.in().type)] {
    for_each_pick(indices, pick_count(indices), indices.dim(-1), x.shape,
                  [&](int64_t picked, int64_t whole, int64_t length) {
                    std::memcpy(y.data + picked * width, x.data + whole * width, length * width);
                  });
  };
}

void infer_scatter_nd(const OpContext& context) {
  const Shape shape = context.shape_operand(2);
  require(are_compatible(picked_shape(context.in(0), shape), context.in(1).shape),
          "the updates do not fit the indices and the shape");
  context.set_output(context.in(1).type, shape);
}

Kernel prepare_scatter_nd(const OpContext& context) {
  return dispatch<float, int32_t, int64_t, uint8_t, int8_t, int16_t>(
      context.out().type, [&]<typename T>(T) -> Kernel {
        return [&indices = context.in(0), &updates = context.in(1), &y = context.out()] {
          std::fill_n(y.as<T>(), y.size(), T{0});
          for_each_pick(indices, pick_count(indices), indices.dim(-1), y.shape,
                        [&](int64_t picked, int64_t whole, int64_t length) {
                          T* sums = y.as<T>() + whole;
                          std::transform(sums, sums + length, updates.as<T>() + picked, sums,
                                         wrapping_add);
                        });
        };
      });
}

int32_t sparse_count(const Value& indices) { return indices.rank() == 0 ? 1 : indices.dim(0); }

void infer_sparse_to_dense(const OpContext& context) {
  const Value& indices = context.in(0);
  const Value& values = context.in(2);
  const Shape shape = context.shape_operand(1);
  require_index_type(indices, "the indices");
  require(indices.rank() <= 2 && rank_of(shape) == (indices.rank() == 2 ? indices.dim(1) : 1) &&
              (values.rank() == 0 || are_compatible(values.shape, {sparse_count(indices)})) &&
              context.in(3).size() == 1 && context.in(3).type == values.type,
          "its indices, shape, values and default do not fit each other");
  context.set_output(values.type, shape);
}

Kernel prepare_sparse_to_dense(const OpContext& context) {
  return
      [&context, &values = context.in(2), &y = context.out(), width = size_of(context.out().type)] {
        fill_elements(y.data, y.size(), context.in(3).data, width);
        for_each_pick(context.in(0), sparse_count(context.in(0)), y.rank(), y.shape,
                      [&](int64_t picked, int64_t whole, int64_t) {
                        std::memcpy(y.data + whole * width,
                                    values.data + (values.rank() == 0 ? 0 : picked * width), width);
                      });
      };
}

int one_hot_axis(const OpContext& context) {
  return normalize_axis(context.options<fb::OneHotOptions>().axis(), context.in().rank() + 1);
}

void infer_one_hot(const OpContext& context) {
  const Shape depth = context.shape_operand(1);
  require_index_type(context.in(), "the indices");
  require(depth.size() == 1 && context.in(2).size() == 1 && context.in(3).size() == 1 &&
              context.in(2).type == context.in(3).type,
          "its depth and its two values must be scalars");
  Shape shape = context.in().shape;
  shape.insert(shape.begin() + one_hot_axis(context), depth[0]);
  context.set_output(context.in(2).type, shape);
}

Kernel prepare_one_hot(const OpContext& context) {
  const Value& y = context.out();
  const int axis = one_hot_axis(context);
  return [&context, &y, depth = y.shape[axis], inner = element_count(y.shape, axis + 1, y.rank()),
          width = size_of(y.type)] {
    fill_elements(y.data, y.size(), context.in(3).data, width);
    for (int64_t i = 0, count = context.in().size(); i < count; ++i) {
      const int64_t hot = index_at(context.in(), i);
      if (hot < 0 || hot >= depth) continue;
      std::memcpy(y.data + ((i / inner * depth + hot) * inner + i % inner) * width,
                  context.in(2).data, width);
    }
  };
}

Kernel prepare_reverse_sequence(const OpContext& context) {
  const Value& x = context.in();
  const Value& lengths = context.in(1);
  const auto& options = context.options<fb::ReverseSequenceOptions>();
  const int time = normalize_axis(options.sequence_axis(), x.rank());
  const int batch = normalize_axis(options.batch_axis(), x.rank());
  require_index_type(lengths, "the lengths");
  require(time != batch && lengths.size() == x.shape[batch],
          "it needs one length for each sequence");
  return [=, &x, &lengths, &y = context.out(), strides = strides_of(x.shape),
          width = size_of(x.type)] {
    const int64_t run = std::min(strides[time], strides[batch]);
    for (int64_t at = 0, size = x.size(); at < size; at += run) {
      const int64_t length =
          checked_index(lengths, at / strides[batch] % x.shape[batch], int64_t{x.shape[time]} + 1);
      const int64_t step = at / strides[time] % x.shape[time];
      const int64_t source = step < length ? at + (length - 1 - 2 * step) * strides[time] : at;
      std::memcpy(y.data + at * width, x.data + source * width, run * width);
    }
  };
}

}  // namespace

std::vector<OpDef> gather_ops() {
  return {
      {Op::GATHER, infer_gather, prepare_gather},
      {Op::EMBEDDING_LOOKUP, infer_gather, prepare_embedding_lookup},
      {Op::GATHER_ND, infer_gather_nd, prepare_gather_nd},
      {Op::SCATTER_ND, infer_scatter_nd, prepare_scatter_nd, operands(2)},
      {Op::SPARSE_TO_DENSE, infer_sparse_to_dense, prepare_sparse_to_dense, operands(1)},
      {Op::ONE_HOT, infer_one_hot, prepare_one_hot, operands(1)},
      {Op::REVERSE_SEQUENCE, infer_like_input, prepare_reverse_sequence},
  };
}

}  // namespace pare
