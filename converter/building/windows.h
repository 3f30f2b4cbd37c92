#pragma once

#include "graph/ops.h"

// Convolutions and pooling over one, two or three spatial axes, with the channels last. Filters
// have TensorFlow's layout: the spatial axes, and then the two that each function names.
namespace pare {

struct Sliding {
  Padding padding = Padding::VALID;
  // One for each spatial axis.
  Ints strides;
  Ints dilations;
};

// [in, out]. If the filter has fewer input channels than `x`, the convolution is grouped.
Wire convolve(Wire x, Wire filter, const Sliding& sliding);
// [in, multiplier], over one or two axes.
Wire convolve_depthwise(Wire x, Wire filter, const Sliding& sliding);
// [out, in]. `shape` is that of the result.
Wire convolve_transposed(Wire x, Wire filter, Wire shape, const Sliding& sliding);

// `op` is MAX_POOL_2D or AVERAGE_POOL_2D, whatever the number of axes.
Wire pool(Op op, Wire x, Padding padding, const Ints& sizes, const Ints& strides);

}  // namespace pare
