#pragma once

#include <optional>

#include "runtime/ops/op.h"
#include "runtime/ops/strided_loop.h"

namespace pare {

// What STRIDED_SLICE takes from one axis of its input, with the masks worked out.
struct AxisSlice {
  // kUnknown where it depends on a dynamic size or operand.
  int64_t begin;
  int64_t step;
  int32_t count;
};

struct ResolvedSlice {
  std::vector<AxisSlice> axes;
  Shape output;

  // For SLICE and STRIDED_SLICE.
  static ResolvedSlice of(const OpContext& context);
};

// An op whose output is its input read through strides: output elements, in order, are those of
// `region` under `source`.
struct Rearrangement {
  Shape output;
  Shape region;
  StridedCopy::View source;
};

// For the slices, TRANSPOSE, TILE, BROADCAST_TO, REVERSE_V2, DEPTH_TO_SPACE and SPACE_TO_DEPTH.
Rearrangement rearrangement_of(const OpContext& context);

}  // namespace pare
