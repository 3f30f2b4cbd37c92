#pragma once

#include <optional>

#include "quantizer/grid.h"
#include "runtime/model/model.h"

// Weights that take only a few values, which training or clustering has put them on.
namespace pare {

// The 8-bit grid that the weights were trained on, if their range is recorded and they lie on it.
std::optional<Grid> trained_grid(const Tensor& weights);

// The greatest step of which all values are whole multiples, if that takes at most `most` steps.
std::optional<float> common_step(std::span<const float> values, int32_t most);

// Whether the values repeat as only clustered ones do.
bool are_clustered(std::span<const float> values);

// Whether the weights have levels to keep. Many files store theirs in 8 bits for size alone, so
// that many even steps count only if the model `is_trained` with fake quantization.
bool has_levels(const Tensor& weights, int channel_axis, bool is_trained);

}  // namespace pare
