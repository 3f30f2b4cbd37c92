#pragma once

#include "graph/targets/xnnpack/rules.h"

// XNNPACK's CHW kernels centre their windows on pixels 0, 2, 4 and so on. On an even size,
// TensorFlow's SAME padding centres them on 1, 3, 5. Those are pixels 0, 2, 4 of the mirror image,
// so a network with mirrored filters computes the same from that. Where layers disagree on the
// direction, a 3x3 depthwise filter still fits off centre in a 5x5 one.
namespace pare {

// For the height and for the width.
using Mirroring = std::array<bool, 2>;

// Where a filter's taps lie in a square one that is padded evenly.
struct FilterPlacement {
  int32_t size;
  // The row and the column of the first tap.
  std::array<int32_t, 2> first;
  // If not, the windows lie beside the original's.
  bool is_exact;
};

// The smallest exact placement, or else an inexact one that keeps the output's size. Nothing if
// there is neither, or if the node is no opening or depthwise convolution.
std::optional<FilterPlacement> place_filter(const Subgraph& graph, const XnnpackRules& rules,
                                            NodeId id, Mirroring mirroring);

// The float32 filter of that placement.
Array placed_filter(const Array& filter, const ConvolutionWindow& window,
                    const FilterPlacement& placement, Mirroring mirroring);

}  // namespace pare
