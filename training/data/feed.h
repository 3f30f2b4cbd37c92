#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "runtime/interpreter/interpreter.h"

// Running models on real values, whatever their inputs' and outputs' quantization.
namespace pare {

// The input's shape if `given` differs from it only by axes of size 1, and otherwise `given`.
Shape shape_for_input(const Shape& given, const Tensor& input);

// Fails for float64 values, such as timestamps, whose differences float32 would lose.
void require_float32_tells_apart(const Array& values);

// Makes values fit a model's input. Floats for a quantized input are quantized; other types are
// converted if that loses nothing but float precision. Axes of size 1 may be missing or extra.
Array fit_to_input(const Array& values, const Tensor& input);

std::vector<Shape> shapes_of(const std::vector<Array>& arrays);

// Fits the inputs, runs, and gives the outputs as they are stored.
std::vector<Array> run_fitted(Interpreter& interpreter, const std::vector<Array>& inputs);
// The same, with quantized outputs dequantized to float32.
std::vector<Array> run_real(Interpreter& interpreter, const std::vector<Array>& inputs);

using ValueRange = std::pair<float, float>;

// The least and greatest real value that an integer tensor can hold.
ValueRange range_of_grid(const Tensor& tensor);

// Fails for floats that a quantized input would clip beyond recognition.
void require_within_grid(const Array& values, const Tensor& input);

}  // namespace pare
