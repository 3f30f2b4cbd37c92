#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "training/data/samples.h"

namespace pare {

// The inputs that a model is checked on, and perhaps the outputs that they should give.
struct Cases {
  using Getter = std::function<std::vector<Array>(size_t)>;

  size_t count = 0;
  Getter inputs;
  // Empty unless the outputs were recorded. Quantized ones are given as real values.
  Getter expected;
  // Such as "8 seeded inputs".
  std::string description;

  static Cases seeded(const Subgraph& graph, size_t count, uint64_t seed,
                      std::optional<ValueRange> range);
  static Cases from_samples(const Samples& samples);
  // in0.npy, in1.npy, ... and out0.npy, out1.npy, ... in a folder. If the model takes a batch of 1
  // and the files hold more, each row is a case.
  static Cases recorded(const std::string& folder, const Subgraph& graph);
};

}  // namespace pare
