#pragma once

#include "graph/builder.h"

namespace pare {

// Where a stride is longer than its kernel, a SAME convolution may leave the end of its input
// unread. The default delegate of TensorFlow 2.19 takes that for negative padding, and reads the
// wrong pixels. This gives such a convolution its padding by PAD. Nothing for any other node.
Wire with_explicit_padding(Wire result);

// That delegate crashes on a transposed convolution whose stride is longer than its output. The
// input has one position then, so this shortens the stride. Nothing for any other node.
Wire with_stride_within_output(Wire result);

}  // namespace pare
