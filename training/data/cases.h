#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "training/data/samples.h"
#include "training/data/seeded_inputs.h"

namespace pare {

// The inputs that a model is checked on, and perhaps the outputs that they should give.
struct Cases {
  using Getter = std::function<std::vector<Array>(size_t)>;

  size_t count = 0;
  Getter inputs;
  // Empty unless the outputs were recorded. Quantized ones are given as real values.
  Getter expected;
  // Empty unless the samples have labels.
  std::function<int32_t(size_t)> label;
  // Empty unless they have more than a class.
  Annotations annotation;
  std::optional<Metric> metric;
  bool is_seeded = false;
  // Such as "8 seeded inputs".
  std::string description;

  // Axes that may change get a size at which `model` runs and has something to work on.
  static Cases seeded(const Model& model, InputSeeder seeder, size_t count, uint64_t seed);
  static Cases from_samples(const Samples& samples);
};

// The values that pixels become, if the preprocessing says so.
std::optional<ValueRange> seeded_range(const Preprocessing& preprocessing);

// "1 sample" or "8 samples".
std::string count_of(size_t count, std::string_view noun);

}  // namespace pare
