#pragma once

#include <optional>

#include "training/data/preprocessing.h"

// Preprocessing as standard metadata has it.
namespace pare {

// `own` is what Pare's own entry says. Completes it by what the standard metadata and the graph say
// about one input. Without `input`, it is completed only if they say the same about all.
Preprocessing with_described(const Preprocessing& own, const Model& model,
                             std::optional<size_t> input);

// The channels that the metadata gives an input of sound.
std::optional<int> described_channels(const Model& model, size_t input);

// Makes the model's standard metadata, if it has any, agree with the settings. An input that it
// calls something other than a picture or sound is left alone, unless `overrules` is set.
void describe_inputs(Model& model, const Preprocessing& settings, bool overrules = false);

// Whether the tensor could hold a photo, among `inputs` inputs.
bool could_be_picture(const Tensor& input, size_t inputs);

// The scaling by which an 8-bit input's lowest value is black, and its highest is white.
Preprocessing scaling_of_grid(const Tensor& input);
// Whether scaling and then quantizing for an 8-bit input gives about the pixels again.
bool gives_pixels_back(const Preprocessing& settings, const Tensor& input);

}  // namespace pare
