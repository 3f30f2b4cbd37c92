// Forms that change how values are stored.
#include "graph/targets/forms/forms.h"
#include "graph/targets/table.h"
#include "runtime/ops/constant_value.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/traits.h"
#include "runtime/ops/unary.h"

namespace pare {
namespace {

// Between an int8 value and the uint8 value that means the same.
constexpr int32_t kUInt8Offset = 128;

std::optional<Tensor> evaluated(Wire y) {
  const Node& node = *y.producer();
  if (!is_pure(node) || is_resource_op(node.op) || !find_op(node) || node.outputs.size() != 1)
    return std::nullopt;
  std::deque<Tensor> operands;
  std::vector<const Tensor*> inputs;
  for (const Wire& x : y.operands()) {
    std::optional<Tensor> known = x ? constant_of(x) : std::nullopt;
    if (x && (!known || known->type == DataType::kInt4)) return std::nullopt;
    inputs.push_back(x ? &operands.emplace_back(std::move(*known)) : nullptr);
  }
  Tensor result = y.tensor();
  result.data = evaluate(node, inputs, std::array{&y.tensor()})[0].data;
  return result;
}

// Builder cannot infer these, as it gives new tensors no grid.
Wire converted(Wire x, DataType type, const Quantization& grid = {}) {
  const Tensor result{.type = type, .shape = x.shape(), .quantization = grid};
  return x.builder().add_opaque_node({is_float(type) ? Op::DEQUANTIZE : Op::QUANTIZE}, {x},
                                     {result})[0];
}

// The same real values in the other 8-bit type.
Quantization in_other_8_bits(const Tensor& tensor) {
  const int32_t offset = tensor.type == DataType::kInt8 ? kUInt8Offset : -kUInt8Offset;
  return Quantization::per_tensor(tensor.quantization.scale(),
                                  tensor.quantization.zero_point() + offset);
}

Wire as_8_bits(Wire x, DataType type) {
  if (x.type() == type) return x;
  const Quantization grid = in_other_8_bits(x.tensor());
  const bool came_from_it =
      x.is(Op::QUANTIZE) && x.in(0).type() == type && x.in(0).tensor().quantization.same_grid(grid);
  return came_from_it ? x.in(0) : converted(x, type, grid);
}

// Whether a node is quantized, and stands for its float form. Other kernels just take the integers.
bool has_real_meaning(Wire first) {
  const OpRule* rule = stock_rule(first.producer()->op);
  if (!rule || rule->grid == GridRule::kNone) return false;
  return std::ranges::any_of(first.operands(), [&](Wire x) {
    return x && x.tensor().is_quantized() && (is_8bit(x.type()) || rule->has_int16_form());
  });
}

Wire real_values(Wire x) {
  if (!x.tensor().is_constant()) return converted(x, DataType::kFloat32);
  return constant(x, dequantize(x.values(), x.tensor().quantization));
}

}  // namespace

std::optional<Tensor> constant_of(Wire x) {
  if (x.tensor().is_constant() && !x.tensor().is_variable) return x.tensor();
  return x.producer() && is_storage_op(x.producer()->op) && x.in(0).tensor().is_constant()
             ? evaluated(x)
             : std::nullopt;
}

Wire to_constant(Wire y) {
  // Stock mishandles a constant as a subgraph's result.
  if (y.builder().is_output(y)) return {};
  const std::optional<Tensor> result = evaluated(y);
  return result ? y.builder().add_tensor(*result) : Wire();
}

// The GPU has only the real values of a quantized tensor, so the stored ones are worked out again.
Wire to_real_cast(Wire y) {
  const Quantization& grid = y.in(0).tensor().quantization;
  if (!y.in(0).tensor().is_quantized() || is_8bit(y.type())) return {};
  const Wire steps = real_values(y.in(0)) * (1.0 / grid.scale()) + (grid.zero_point() + 0.5);
  return cast(unary(Op::FLOOR, steps), y.type());
}

Wire by_way_of_int8(Wire y) {
  if (y.is(Op::CAST) && y.in(0).type() == DataType::kUInt8 && y.in(0).tensor().is_quantized())
    return cast(cast(as_8_bits(y.in(0), DataType::kInt8), DataType::kInt32) + kUInt8Offset,
                y.type());
  if (!y.is(Op::QUANTIZE) || y.type() == DataType::kInt8 || y.in(0).type() == DataType::kInt8)
    return {};
  const Wire x = y.in(0);
  if (x.type() != DataType::kUInt8 && y.type() != DataType::kUInt8) return {};
  const Wire between = x.type() == DataType::kUInt8
                           ? as_8_bits(x, DataType::kInt8)
                           : converted(x, DataType::kInt8, in_other_8_bits(y.tensor()));
  return converted(between, y.type(), y.tensor().quantization);
}

Wire with_separate_rescaling(Wire y) {
  const Quantization& grid = y.in(0).tensor().quantization;
  if (y.type() == DataType::kUInt8 || grid.same_grid(y.tensor().quantization) ||
      !y.tensor().is_quantized())
    return {};
  const Wire kept = again(y, y.operands(), y.shape());
  y.builder().annotate(kept).quantization = grid;
  return converted(kept, y.type(), y.tensor().quantization);
}

Wire to_look_up(Wire y) {
  const Op op = y.producer()->op;
  if (!is_unary(op) || !is_8bit(y.type()) || !has_real_meaning(y)) return {};
  const Wire x = y.in(0);
  Ints stored = sequence(2 * kUInt8Offset);
  // Stock's roots stop at a value below zero.
  const bool is_root = op == Op::SQRT || op == Op::RSQRT;
  const int32_t least = is_root ? x.tensor().quantization.zero_point() : range_of(x.type()).min;
  for (int32_t& value : stored) value = std::max(value + range_of(x.type()).min, least);
  Tensor arguments = Tensor::constant(Array::vector(std::move(stored)).cast(x.type()));
  arguments.quantization = x.tensor().quantization;
  Tensor table = Tensor::constant(
      evaluate(*y.producer(), std::array{&std::as_const(arguments)}, std::array{&y.tensor()})[0],
      y.tensor().name + "/table");
  table.quantization = y.tensor().quantization;
  return gather(y.builder().add_tensor(std::move(table)),
                cast(as_8_bits(x, DataType::kUInt8), DataType::kInt32));
}

Wires in_float(Wire first) {
  const Node node = *first.producer();
  // A layer in float is no longer the model that was asked for.
  if (LayerSlots::of(node.op) || !has_real_meaning(first)) return {};
  Wires operands = first.operands();
  for (Wire& x : operands) {
    if (x && x.tensor().is_quantized()) x = real_values(x);
  }

  std::vector<Tensor> outputs;
  for (const TensorId id : node.outputs) {
    const Tensor& old = Wire(first.builder(), id).tensor();
    outputs.push_back(
        {.type = old.is_quantized() ? DataType::kFloat32 : old.type, .shape = old.shape});
  }
  Wires results = first.builder().add_opaque_node(node, operands, outputs);
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& old = Wire(first.builder(), node.outputs[i]).tensor();
    if (old.is_quantized()) results[i] = converted(results[i], old.type, old.quantization);
  }
  return results;
}

}  // namespace pare
