#include "training/data/feed.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/base/fingerprint.h"

namespace pare {
namespace {

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

ValueRange range_of_grid(const Tensor& tensor) {
  const IntegerRange stored = range_of(tensor.type);
  const Quantization none;
  const Array ends = dequantize(Array::vector<int32_t>({stored.min, stored.max}),
                                tensor.quantization.per_channel() ? none : tensor.quantization);
  return {ends.as<float>()[0], ends.as<float>()[1]};
}

Shape shape_for_input(const Shape& given, const Tensor& input) {
  if (input.takes_any_shape() || are_compatible(given, input.signature())) return given;
  return without_ones(given) == without_ones(input.shape) ? input.shape : given;
}

void require_float32_tells_apart(const Array& values) {
  // The share of the values' spread that rounding may take.
  constexpr double kLargestError = 0x1p-11;
  if (values.type != DataType::kFloat64) return;
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  double error = 0;
  for (const double value : values.to_vector<double>()) {
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
    error = std::max(error, std::abs(value - static_cast<float>(value)));
  }
  require(error < 1 || high == low || error <= kLargestError * (high - low),
          "its float64 values run from {} to {}, and as float32 they would be off by {:.3g}. "
          "Subtract their offset, or scale them, before the model",
          low, high, error);
}

Array fit_to_input(const Array& values, const Tensor& input) {
  Array fitted = {values.type, shape_for_input(values.shape, input), values.data};
  if (fitted.type == input.type) return fitted;
  require(fitted.type != DataType::kString && input.type != DataType::kString,
          "input '{}' takes {} values, but got {}. Check the order of the inputs", input.name,
          name_of(input.type), name_of(fitted.type));
  require_float32_tells_apart(fitted);
  if (input.is_quantized() && is_float(fitted.type) && !input.quantization.per_channel()) {
    return quantize(fitted.cast(DataType::kFloat32), input.quantization, input.type);
  }
  // Integers for a float input are most likely pixels that still need scaling, so they are refused.
  const bool same_kind = is_float(fitted.type) == is_float(input.type) &&
                         !(input.is_quantized() && is_8bit(fitted.type));
  // Keras holds token ids as floats.
  if (same_kind || (is_index(input.type) && !input.is_quantized())) {
    Array converted = fitted.cast(input.type);
    if (is_float(input.type) || converted.cast(fitted.type).data.text() == fitted.data.text())
      return converted;
  }
  // A cast of integers that do not fit would wrap them around.
  std::string remedy = fmt::format("Convert the array with astype('{}')", name_of(input.type));
  if (input.is_quantized()) {
    remedy = "Give the real values as floats, which are then quantized";
  } else if (same_kind) {
    remedy = "Some of them do not fit that type. Check the data";
  }
  fail("input '{}' takes {} values, but got {}. {}", input.name, name_of(input.type),
       name_of(fitted.type), remedy);
}

std::vector<Shape> shapes_of(const std::vector<Array>& arrays) {
  std::vector<Shape> shapes(arrays.size());
  std::ranges::transform(arrays, shapes.begin(), &Array::shape);
  return shapes;
}

bool streams(const Subgraph& graph) {
  return std::ranges::count(graph.nodes, Op::ASSIGN_VARIABLE, &Node::op) > 0;
}

Array with_numbers_for_strings(const Array& values) {
  // Float32 holds all of these, and measures convert to that.
  constexpr uint64_t kNumbers = 1 << 24;
  if (values.type != DataType::kString) return values;
  std::vector<int32_t> numbers;
  for (const std::string_view text : values.as<std::string_view>())
    numbers.push_back(static_cast<int32_t>(fingerprint(text) % kNumbers));
  return Array::of(values.shape, std::move(numbers));
}

std::vector<Array> run_fitted(Interpreter& interpreter, const std::vector<Array>& inputs) {
  const Subgraph& graph = interpreter.model().main();
  std::vector<Array> fitted = inputs;
  for (size_t i = 0; i < std::min(inputs.size(), graph.inputs.size()); ++i)
    fitted[i] = fit_to_input(inputs[i], graph.tensors[graph.inputs[i]]);
  if (!streams(graph)) interpreter.reset_variables();
  return interpreter.run(fitted);
}

std::vector<Array> run_real(Interpreter& interpreter, const std::vector<Array>& inputs) {
  const Subgraph& graph = interpreter.model().main();
  std::vector<Array> outputs = run_fitted(interpreter, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = graph.tensors[graph.outputs[i]];
    if (output.is_quantized()) outputs[i] = dequantize(outputs[i], output.quantization);
    outputs[i] = with_numbers_for_strings(outputs[i]);
  }
  return outputs;
}

void require_within_grid(const Array& values, const Tensor& input) {
  // An outlier or two may be clipped. With more, the values are on another scale.
  constexpr double kMostClippedEnergy = 0.2;
  constexpr int64_t kMostOutliers = 4;
  constexpr double kMostOutlierShare = 0.05;
  // A mask that hides a token is meant to end up as the lowest value.
  constexpr float kHighestMask = -1e4F;
  if (!input.is_quantized() || !is_float(values.type) || input.quantization.per_channel()) return;
  const auto [low, high] = range_of_grid(input);
  double energy = 0;
  double clipped_energy = 0;
  int64_t clipped = 0;
  const std::vector<float> numbers = values.to_vector<float>();
  for (const float value : numbers) {
    if (!std::isfinite(value) || value <= kHighestMask) continue;
    const double excess = value - std::clamp(value, low, high);
    energy += double{value} * value;
    // Within half a step, it is only rounded.
    if (std::abs(excess) <= input.quantization.scale() / 2) continue;
    clipped_energy += excess * excess;
    ++clipped;
  }
  const double share = static_cast<double>(clipped) / static_cast<double>(numbers.size());
  if (clipped <= kMostOutliers || share <= kMostOutlierShare ||
      clipped_energy <= kMostClippedEnergy * energy)
    return;
  const auto [least, most] = std::ranges::minmax(numbers);
  fail(
      "input '{}' has the range {:.4g} to {:.4g}, but these floats run from {:.4g} to {:.4g}, and "
      "{:.0f}% of them would be clipped. Scale them to that range, or give the stored {} values",
      input.name, low, high, least, most, 100 * share, name_of(input.type));
}

}  // namespace pare
