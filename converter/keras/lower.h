#pragma once

#include "converter/building/initializer.h"
#include "converter/keras/model_file.h"
#include "converter/source_options.h"
#include "runtime/model/model.h"

namespace pare::keras {

// The model in TFLite's ops, with one signature, and nothing improved.
Model lower(const ModelFile& file, const SourceOptions& options, Initializer& initializer);

// What a model declares, with kDynamic for each size that it leaves open.
struct DeclaredEnds {
  struct Input {
    std::string name;
    std::string type;
    std::optional<Shape> shape;
  };
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
};
DeclaredEnds declared_ends(const ModelFile& file);

}  // namespace pare::keras
