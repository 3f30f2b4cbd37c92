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

// Whether the graph writes variables that its next run reads. Samples are then one stream, in their
// order, or no check would ever see the state at work.
bool streams(const Subgraph& graph);

// Equal strings get equal int32 values, so that they can be compared as classes are.
Array with_numbers_for_strings(const Array& values);

// Fits the inputs, runs, and gives the outputs as they are stored.
std::vector<Array> run_fitted(Interpreter& interpreter, const std::vector<Array>& inputs);
// The same, with quantized outputs dequantized to float32, and numbers for strings.
std::vector<Array> run_real(Interpreter& interpreter, const std::vector<Array>& inputs);

using ValueRange = std::pair<float, float>;

// The least and greatest real value that an integer tensor can hold.
ValueRange range_of_grid(const Tensor& tensor);

// Fails for floats that a quantized input would clip beyond recognition.
void require_within_grid(const Array& values, const Tensor& input);

}  // namespace pare
