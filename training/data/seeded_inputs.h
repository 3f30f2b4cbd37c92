#pragma once

#include <optional>

#include "training/data/feed.h"

namespace pare {

// Random inputs, the same on every machine, that are as near to real ones as the graph lets on.
//
// - Indices into a table, such as token ids, come from all of its rows, whatever their type.
// - Other floats are drawn from `range`, or else from a quantized input's whole range or [-1, 1].
//   Where they form a picture, it shows overlapping discs and not noise, and runs from 0 to 255
//   if the model scales it down that far.
// - Strings come from the model's own vocabularies, and from outside them.
// - Other integers are 0 or 1, unless they are 8-bit or `range` is given.
std::vector<Array> seeded_inputs(const Model& model, uint64_t seed,
                                 std::optional<ValueRange> range = std::nullopt);

// The same in two steps, for drawing many.
class InputSeeder {
 public:
  InputSeeder(const Model& model, std::optional<ValueRange> range);

  // For one input that is not made of indices.
  void set_range(size_t input, ValueRange range);
  // Gives this size to each axis that may change, but for the batch.
  void set_dynamic_sizes(int32_t size);
  bool has_dynamic_sizes() const;

  std::vector<Array> draw(uint64_t seed) const;

 private:
  struct Input {
    Tensor tensor;
    ValueRange range;
    bool is_whole;
    bool is_index;
  };
  std::vector<Input> inputs_;
  std::vector<std::string> words_;
};

}  // namespace pare
