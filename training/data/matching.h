#pragma once

#include <optional>
#include <utility>

#include "training/data/output_kind.h"

// Comparing lists whose order means nothing, as the least change can swap two of their entries.
namespace pare {

// Two arrays of one shape, in which each expected row faces the nearest that was got. Surplus rows
// face the nearest expected one, and rows face zeros where the other side has none.
std::pair<Array, Array> match_rows(const Array& got, const Array& expected);

// The share of the confident detections of both sides, weighted by their scores, that the other
// side lacks. Nothing if neither side detects anything.
std::optional<double> unmatched_detections(const std::vector<Array>& got,
                                           const std::vector<Array>& expected,
                                           const DetectionOutputs& places);

}  // namespace pare
