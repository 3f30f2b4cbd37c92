#pragma once

#include "runtime/model/model.h"

// The scales at which stock's 8-bit kernels are right, for each ScaleRule of the table.
namespace pare {

struct LeastScale {
  // At this scale and below, stock aborts or fails to load the file.
  float refused = 0;
  // From this scale on, no intermediate result can overflow either. A finer output would gain
  // nothing, since the operands' own rounding is coarser.
  float safe = 0;
};

// For the output of an 8-bit node whose data have the scales `a` and `b`. For a layer, `b` is the
// greatest scale of its weights.
LeastScale least_output_scale(const Node& node, float a, float b);

// Stock compares real values in units of 1/256, and only if each scale is below 1.
bool compares_rightly(float a, float b);
// The power of two to multiply both operands by, so that no comparison is lost to those units.
float comparison_factor(float a, float b);

}  // namespace pare
