#pragma once

#include <map>

#include "tools/verify/comparison.h"

namespace pare {

// Marks the model that --save-layer writes.
inline constexpr std::string_view kExcerptDescription = "One layer, cut out by pare verify";

// Runs both sides on one case, comparing every tensor that has the same name and shape in both.
// Nothing if none of those differs enough.
std::optional<Divergence> find_divergence(const Side& side, const Side& other,
                                          const std::vector<Array>& inputs, Tolerance tolerance);

// The RMS error of each such tensor, by its name.
std::map<std::string, double> layer_errors(const Side& side, const Side& other,
                                           const std::vector<Array>& inputs);

}  // namespace pare
