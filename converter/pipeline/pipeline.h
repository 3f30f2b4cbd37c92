#pragma once

#include <string>

#include "converter/tensorflow/source_options.h"
#include "runtime/model/model.h"

namespace pare {

enum class Rewrites { kAll, kNone };

// A .tflite file as it is, or any TensorFlow source converted. Errors name the file.
Model load_model(const std::string& path, const SourceOptions& options = {},
                 Rewrites rewrites = Rewrites::kAll);

bool is_tflite_file(const std::string& path);

}  // namespace pare
