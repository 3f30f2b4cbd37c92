#pragma once

#include <string>

#include "runtime/model/model.h"

namespace pare {

// Fails, as writing would, if the model's file has a part that Pare cannot carry over.
void require_savable(const Model& model);

// The bytes of the .tflite file. Validates the model first.
Buffer write_tflite(const Model& model);

// Writes the file whole or not at all, and returns its size.
size_t save_tflite(const Model& model, const std::string& path);

}  // namespace pare
