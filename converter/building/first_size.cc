#include "converter/building/first_size.h"

#include <algorithm>
#include <set>

#include "graph/error_function.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/traits.h"
#include "runtime/ops/unary.h"

namespace pare {
namespace {

bool is_among(Op op, std::initializer_list<Op> ops) { return std::ranges::count(ops, op) > 0; }

bool is_elementwise(Op op) {
  return is_unary(op) ||
         is_among(op, {Op::ADD, Op::SUB, Op::MUL, Op::DIV, Op::MAXIMUM, Op::MINIMUM, Op::POW,
                       Op::SQUARED_DIFFERENCE, Op::SELECT_V2, Op::CAST, Op::FAKE_QUANT, Op::EQUAL,
                       Op::NOT_EQUAL, Op::LESS, Op::LESS_EQUAL, Op::GREATER, Op::GREATER_EQUAL});
}

bool has_rows(const Tensor& tensor) { return tensor.dynamic_axes == 1; }

int64_t row_size(Wire x) { return element_count(x.shape(), 1, x.rank()); }

int64_t first_value(const Tensor& tensor) {
  return tensor.is_constant() && !tensor.data.empty() ? tensor.values().to_vector<int64_t>()[0]
                                                      : kUnknown;
}

// `last` is the last operand: a SLICE's sizes, or a STRIDED_SLICE's steps.
bool slices_all_rows(const Node& node, const Tensor& begin, const Tensor& last) {
  if (node.op == Op::SLICE) return first_value(begin) == 0 && first_value(last) == -1;
  const auto& options = node.options.as<fb::StridedSliceOptions>();
  return (options.begin_mask() & options.end_mask() & 1) != 0 && first_value(last) == 1;
}

// The tensor whose first size is the first element of `sizes`, if that is dynamic.
Wire measured_by(Wire sizes) {
  if (sizes.is(Op::PACK) || sizes.is(Op::CONCATENATION)) sizes = sizes.in(0);
  while (sizes.producer() &&
         is_among(sizes.producer()->op, {Op::CAST, Op::RESHAPE, Op::STRIDED_SLICE, Op::SLICE,
                                         Op::GATHER, Op::UNPACK, Op::PACK})) {
    const Wires operands = sizes.operands();
    if (!std::all_of(operands.begin() + 1, operands.end(), std::mem_fn(&Wire::is_constant)))
      return {};
    sizes = operands[0];
  }
  return sizes.is(Op::SHAPE) && has_rows(sizes.in(0).tensor()) ? sizes.in(0) : Wire();
}

// Whether `x` has as many rows as those operands of its node that have rows.
bool keeps_rows(Wire x) {
  const Node& node = *x.producer();
  switch (node.op) {
    case Op::RESHAPE:
      return has_rows(x.in(0).tensor()) && row_size(x) == row_size(x.in(0));
    case Op::CONCATENATION:
      return x.options<fb::ConcatOptions>().axis() != 0;
    case Op::PAD:
    case Op::PADV2:
    case Op::MIRROR_PAD:
      return x.in(1).is_constant() && ints_of(x.in(1))[0] == 0 && ints_of(x.in(1))[1] == 0;
    case Op::SLICE:
    case Op::STRIDED_SLICE:
      return slices_all_rows(node, x.in(1).tensor(), x.operands().back().tensor());
    default:
      return is_elementwise(node.op) || is_error_function(x) ||
             is_among(node.op, {Op::CONV_2D, Op::DEPTHWISE_CONV_2D, Op::CONV_3D,
                                Op::FULLY_CONNECTED, Op::BATCH_MATMUL, Op::MAX_POOL_2D,
                                Op::AVERAGE_POOL_2D, Op::SOFTMAX, Op::LOCAL_RESPONSE_NORMALIZATION,
                                Op::RESIZE_BILINEAR, Op::RESIZE_NEAREST_NEIGHBOR, Op::MEAN, Op::SUM,
                                Op::REDUCE_MAX, Op::TRANSPOSE, Op::GATHER, Op::PACK, Op::UNPACK});
  }
}

// The one earliest tensor that is known to have as many rows as `x`. Absent if there are several.
Wire source_of_rows(Wire x) {
  constexpr size_t kMostVisited = 4096;  // or a graph of many reshapes would take quadratic time
  Wire source;
  std::set<TensorId> seen;
  for (Wires pending = {x}; !pending.empty();) {
    const Wire next = pending.back();
    pending.pop_back();
    if (!next || is_static(next.shape()) || !seen.insert(next.id()).second) continue;
    if (!has_rows(next.tensor()) || seen.size() > kMostVisited) return {};
    if (const Wire measured = next.is(Op::FILL) ? measured_by(next.in(0)) : Wire()) {
      pending.push_back(measured);
    } else if (next.producer() && keeps_rows(next)) {
      std::ranges::copy(next.operands(), std::back_inserter(pending));
    } else if (std::exchange(source, next)) {
      return {};
    }
  }
  return source;
}

// What becomes of a tensor once the first size is taken as 1.
enum class Role {
  kFixed,
  // It still grows with the input.
  kRows,
  // It was computed from the first size, and becomes a constant.
  kSizes,
  // All of its rows were the same, and it becomes one, which is right wherever it is broadcast.
  kRepeated,
};

// Nothing if the node would no longer be right for other sizes.
std::optional<Role> role_of(const Subgraph& graph, const Node& node,
                            const std::vector<Role>& roles) {
  const auto reads = [&](Role role) {
    return std::ranges::any_of(node.inputs,
                               [&](TensorId id) { return id != kAbsent && roles[id] == role; });
  };
  const auto all_outputs = [&](const auto& test) {
    return std::ranges::all_of(node.outputs, [&](TensorId id) { return test(graph.tensors[id]); });
  };
  const bool gives_rows = all_outputs(has_rows);
  const bool is_fixed = all_outputs([](const Tensor& tensor) { return tensor.dynamic_axes == 0; });
  const auto if_so = [](bool holds, Role role) {
    return holds ? std::optional(role) : std::nullopt;
  };
  if (node.op == Op::ASSIGN_VARIABLE)
    return if_so(roles[node.inputs[1]] == Role::kFixed, Role::kFixed);
  if (node.op == Op::SHAPE) return Role::kSizes;
  if (reads(Role::kSizes) && node.op == Op::FILL)
    return if_so(gives_rows && graph.tensors[node.inputs[1]].is_constant(), Role::kRepeated);
  if (reads(Role::kSizes))
    return if_so(is_fixed && !reads(Role::kRows) && !reads(Role::kRepeated), Role::kSizes);
  if (reads(Role::kRepeated)) {
    return if_so(gives_rows && (is_elementwise(node.op) || node.op == Op::FULLY_CONNECTED),
                 reads(Role::kRows) ? Role::kRows : Role::kRepeated);
  }
  if (!reads(Role::kRows)) return if_so(is_fixed, Role::kFixed);
  // These take only one size anyway.
  if (is_fixed && (node.op == Op::RESHAPE || node.op == Op::CUSTOM)) return Role::kFixed;
  // With one row, rewrites would take a slice of the first few rows for a copy.
  if (node.op == Op::SLICE || node.op == Op::STRIDED_SLICE) {
    return if_so(gives_rows && slices_all_rows(node, graph.tensors[node.inputs[1]],
                                               graph.tensors[node.inputs.back()]),
                 Role::kRows);
  }
  return if_so(gives_rows, Role::kRows);
}

bool treats_rows_alike(const Subgraph& graph) {
  std::vector<Role> roles(graph.tensors.size(), Role::kFixed);
  for (const TensorId id : graph.inputs) {
    if (has_rows(graph.tensors[id])) roles[id] = Role::kRows;
  }
  for (const Node& node : graph.nodes) {
    const std::optional<Role> role = role_of(graph, node, roles);
    if (!role || node.op == Op::WHILE || node.op == Op::IF) return false;
    for (const TensorId id : node.outputs) roles[id] = *role;
  }
  return std::ranges::all_of(graph.outputs, [&](TensorId id) {
    return roles[id] == Role::kFixed || roles[id] == Role::kRows;
  });
}

// Adds every node again, which infers the shapes anew.
Subgraph rebuilt_with_one_row(const Subgraph& graph) {
  Builder builder;
  Wires copies(graph.tensors.size());
  const auto fixed = [&](TensorId id) {
    Tensor tensor = graph.tensors[id];
    tensor.dynamic_axes = 0;
    return tensor;
  };
  const auto copies_of = [&](const std::vector<TensorId>& ids) {
    Wires wires;
    for (const TensorId id : ids) {
      if (id != kAbsent && !copies[id]) copies[id] = builder.add_tensor(fixed(id));
      wires.push_back(id == kAbsent ? Wire() : copies[id]);
    }
    return wires;
  };
  builder.set_inputs(copies_of(graph.inputs));
  for (const Node& node : graph.nodes) {
    std::vector<Tensor> outputs;
    std::vector<DataType> types;
    for (const TensorId id : node.outputs) types.push_back(outputs.emplace_back(fixed(id)).type);
    const Wires operands = copies_of(node.inputs);
    Wires results = find_op(node) && !is_resource_op(node.op)
                        ? builder.add_node(node, operands, types)
                        : builder.add_opaque_node(node, operands, outputs);
    if (!results.empty() && is_error_function(results[0]))
      results[0] = error_function(operands[0]);  // for its shape
    for (size_t i = 0; i < results.size(); ++i) {
      copies[node.outputs[i]] = results[i];
      builder.annotate(results[i]).name = outputs[i].name;
    }
  }
  builder.set_outputs(copies_of(graph.outputs));
  return std::move(builder).finish();
}

}  // namespace

bool has_rows_of_an_input(Wire x) {
  const Wire source = source_of_rows(x);
  return source && !source.producer();
}

Wire reshape_keeping_rows(Wire x, Wire shape) {
  if (!has_rows(x.tensor()) || shape.rank() != 1 || shape.dim(0) < 2) return reshape(x, shape);
  std::vector<int64_t> sizes = shape.partial_ints();
  const auto rest = std::ranges::find(sizes, -1);
  const auto is_given = [](int64_t size) { return size > 0 && size <= INT32_MAX; };
  const Wire measured = measured_by(shape);
  if (!measured || sizes[0] != kUnknown || rest == sizes.end() ||
      std::ranges::count_if(sizes, is_given) + 2 != std::ssize(sizes))
    return reshape(x, shape);
  sizes[0] = *rest = 1;
  const int64_t given = element_count(Shape(sizes.begin(), sizes.end()));
  const Wire source = source_of_rows(x);
  const bool has_same_rows = measured == x || (source && source == source_of_rows(measured));
  if (!has_same_rows || row_size(x) == 0 || row_size(x) % given != 0) return reshape(x, shape);
  sizes[0] = -1;
  *rest = row_size(x) / given;
  return reshape(x, Shape(sizes.begin(), sizes.end()));
}

std::optional<Subgraph> with_first_size_of_one(const Subgraph& graph) {
  if (!treats_rows_alike(graph)) return std::nullopt;
  try {
    return rebuilt_with_one_row(graph);
  } catch (const Error&) {
    return std::nullopt;  // it needs more rows than one, as a split of the batch does
  }
}

}  // namespace pare
