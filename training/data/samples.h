#pragma once

#include <memory>
#include <string>
#include <vector>

#include "training/data/preprocessing.h"

namespace pare {

struct DataOptions {
  // A folder of images, or an .npy, .npz or IDX file.
  std::string data;
  std::string labels;
  int label_offset = 0;
  Preprocessing preprocessing;
};

class SampleSource;

// Samples for one model, read from disk when they are asked for. Cheap to copy, and safe to read
// from several threads.
class Samples {
 public:
  // Completes the preprocessing from `model`. Errors name the file at fault.
  static Samples open(const DataOptions& options, const Model& model);

  size_t size() const { return indices_.size(); }
  // One array per model input, with a batch of 1: float32 for float and quantized inputs, and
  // otherwise of the input's own type. Fails, naming the sample, if it is corrupt or not finite.
  std::vector<Array> inputs(size_t index) const;
  bool has_labels() const;
  int32_t label(size_t index) const;
  std::string name(size_t index) const;

  Samples subset(const std::vector<size_t>& indices) const;
  // The first `count`, or all if there are fewer.
  Samples first(size_t count) const;
  // All but the first `count`.
  Samples after(size_t count) const;
  Samples shuffled(uint64_t seed) const;

 private:
  std::shared_ptr<const SampleSource> source_;
  std::vector<size_t> indices_;
};

}  // namespace pare
