#include "converter/pipeline/pipeline.h"

#include "runtime/model/reader.h"

namespace pare {

Model load_model(const std::string& path, const SourceOptions&, Rewrites) {
  return load_tflite(path);
}

}  // namespace pare
