#pragma once

#include <string>

#include "converter/building/initializer.h"
#include "converter/source_options.h"
#include "runtime/model/model.h"

namespace pare {

struct Source;

enum class Rewrites { kAll, kNone };

// All that follows any front end: rewrites `model`, and fits it to stock LiteRT. Each of its
// signatures names a graph's inputs and outputs in their order.
Model finish_conversion(Model model, Rewrites rewrites = Rewrites::kAll,
                        const Initializer& initializer = {});

// Freezes, lowers and rewrites a TensorFlow model.
Model convert(Source source, const SourceOptions& options, Rewrites rewrites = Rewrites::kAll);

// A .tflite file as it is, or any TensorFlow or Keras source converted. If `options` name a
// signature, that is the main graph. Errors name the file.
Model load_model(const std::string& path, const SourceOptions& options = {},
                 Rewrites rewrites = Rewrites::kAll);

// The same for a command that runs only the main graph. It says so if there are others.
Model load_model_to_run(const std::string& path, const SourceOptions& options);

// The source at `path` with no rewrites, to compare `model` with. Inputs and outputs that `options`
// leaves open are those of `model`, where the source has their names.
Model load_source_of(const Model& model, const std::string& path, const SourceOptions& options);

struct FrozenFile {
  size_t bytes;
  int nodes;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

// Writes a binary GraphDef that TensorFlow imports. Errors name the file.
FrozenFile freeze_to_file(const std::string& path, SourceOptions options,
                          const std::string& target);

// The size of the .tflite file that `model` was loaded from, or else of the one that it would make.
size_t tflite_bytes(const std::string& path, const Model& model);

// By content. False if the file cannot be read.
bool is_tflite_file(const std::string& path);

}  // namespace pare
