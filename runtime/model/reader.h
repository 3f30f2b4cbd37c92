#pragma once

#include <string>

#include "runtime/model/model.h"

namespace pare {

bool has_tflite_identifier(const Buffer& file);

// Reads and validates a .tflite file. Constants are not copied: they view and keep alive `file`.
Model read_tflite(const Buffer& file);

// Maps and reads a file. Errors name it.
Model load_tflite(const std::string& path);

}  // namespace pare
