#pragma once

#include <vector>

#include "runtime/model/model.h"

// Keeps standard metadata true when a model's inputs and outputs change.
namespace pare {

// For `model`, which was made from `source` and has its ends in the same order. Where one has got
// another type or grid, the bounds that the metadata gives for its values follow.
void mend_value_bounds(Model& model, const Model& source);

// Call before `main` becomes the main graph. It is subgraph `index`, with its inputs and outputs in
// any order.
void describe_as_main(Model& model, int32_t index, const Subgraph& main);

// The stored values that bound these real ones from below, or from above.
std::vector<float> stored_bounds(std::vector<float> reals, const Tensor& tensor, bool are_upper);

}  // namespace pare
