#pragma once

#include <string>

#include "converter/tensorflow/source_options.h"
#include "runtime/model/model.h"

namespace pare {

struct Source;

enum class Rewrites { kAll, kNone };

// Freezes, lowers and rewrites a TensorFlow model.
Model convert(Source source, const SourceOptions& options, Rewrites rewrites = Rewrites::kAll);

// A .tflite file as it is, or any TensorFlow source converted. Errors name the file.
Model load_model(const std::string& path, const SourceOptions& options = {},
                 Rewrites rewrites = Rewrites::kAll);

// By content. False if the file cannot be read.
bool is_tflite_file(const std::string& path);

}  // namespace pare
