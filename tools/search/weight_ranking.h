#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.h"
#include "training/data/samples.h"

namespace pare {

// The names of the main graph's nodes with large float weights, from the one where finer weights
// gain most for their bytes. Each one's weights in turn are rounded to 4 bits, and the change in
// the model's outputs is measured.
std::vector<std::string> rank_weighted_nodes(const Model& model, const Samples& samples,
                                             uint64_t seed, int threads);

}  // namespace pare
