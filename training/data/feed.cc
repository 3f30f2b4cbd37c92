#include "training/data/feed.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace pare {
namespace {

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

ValueRange default_range(const Tensor& input) {
  if (is_8bit(input.type)) {
    const IntegerRange stored = range_of(input.type);
    const Array ends =
        dequantize(Array::vector<int32_t>({stored.min, stored.max}),
                   input.quantization.per_channel() ? Quantization() : input.quantization);
    return {ends.as<float>()[0], ends.as<float>()[1]};
  }
  return {is_float(input.type) ? -1 : 0, 1};
}

}  // namespace

Shape shape_for_input(const Shape& given, const Tensor& input) {
  if (input.takes_any_shape() || are_compatible(given, input.signature())) return given;
  return without_ones(given) == without_ones(input.shape) ? input.shape : given;
}

Array fit_to_input(const Array& values, const Tensor& input) {
  Array fitted = {values.type, shape_for_input(values.shape, input), values.data};
  if (fitted.type == input.type) return fitted;
  if (input.is_quantized() && is_float(fitted.type) && !input.quantization.per_channel()) {
    return quantize(fitted.cast(DataType::kFloat32), input.quantization, input.type);
  }
  // Integers for a float input are most likely pixels that still need scaling, so they are refused.
  const bool same_kind = is_float(fitted.type) == is_float(input.type) &&
                         !(input.is_quantized() && is_8bit(fitted.type));
  if (same_kind) {
    Array converted = fitted.cast(input.type);
    if (is_float(input.type) || converted.cast(fitted.type).data.text() == fitted.data.text())
      return converted;
  }
  fail("input '{}' takes {} values, but got {}. Convert the array with astype('{}')", input.name,
       name_of(input.type), name_of(fitted.type), name_of(input.type));
}

std::vector<Shape> shapes_of(const std::vector<Array>& arrays) {
  std::vector<Shape> shapes(arrays.size());
  std::ranges::transform(arrays, shapes.begin(), &Array::shape);
  return shapes;
}

std::vector<Array> run_fitted(Interpreter& interpreter, const std::vector<Array>& inputs) {
  const Subgraph& graph = interpreter.model().main();
  std::vector<Array> fitted = inputs;
  for (size_t i = 0; i < std::min(inputs.size(), graph.inputs.size()); ++i)
    fitted[i] = fit_to_input(inputs[i], graph.tensors[graph.inputs[i]]);
  interpreter.reset_variables();
  return interpreter.run(fitted);
}

std::vector<Array> run_real(Interpreter& interpreter, const std::vector<Array>& inputs) {
  const Subgraph& graph = interpreter.model().main();
  std::vector<Array> outputs = run_fitted(interpreter, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = graph.tensors[graph.outputs[i]];
    if (output.is_quantized()) outputs[i] = dequantize(outputs[i], output.quantization);
  }
  return outputs;
}

std::vector<Array> seeded_inputs(const Subgraph& graph, uint64_t seed,
                                 std::optional<ValueRange> range) {
  std::mt19937_64 random(seed);  // its output is fixed by the standard, unlike a distribution's
  std::vector<Array> inputs;
  for (const TensorId id : graph.inputs) {
    const Tensor& input = graph.tensors[id];
    const bool whole = !is_float(input.type) && !input.is_quantized();
    const auto [low, high] = range.value_or(default_range(input));
    std::vector<float> values(element_count(input.shape));
    for (float& value : values) {
      const float share = static_cast<float>(random() >> 40) * 0x1p-24F;
      value = whole ? std::floor(low + share * (high - low + 1)) : low + share * (high - low);
    }
    const Array real = Array::of(input.shape, std::move(values));
    inputs.push_back(whole ? real.cast(input.type) : real);
  }
  return inputs;
}

}  // namespace pare
