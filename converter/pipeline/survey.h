#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "converter/source_options.h"

namespace pare {

// What a TensorFlow or Keras source holds, as far as can be said without converting it.
struct Survey {
  struct Input {
    std::string name;
    std::string type;
    std::optional<Shape> shape;
    // For a training switch or a dropout rate: the value to bind it to.
    std::optional<std::string> inference_value;
  };

  std::vector<std::string> signatures;
  size_t total_nodes = 0;
  // The rest covers only what the outputs need.
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  size_t variables = 0;
  std::map<std::string, size_t> op_counts;
  // The nodes of each op that cannot be converted.
  std::map<std::string, std::vector<std::string>> unsupported;
};

// Errors name the file.
Survey survey_source(const std::string& path, const SourceOptions& options);

}  // namespace pare
