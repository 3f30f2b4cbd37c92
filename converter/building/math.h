#pragma once

#include "graph/ops.h"

// Elementwise functions, as TensorFlow computes them. Those that TFLite lacks are composed so as to
// stay accurate near zero.
namespace pare::math {

// These take integers too.
Wire abs(Wire x);
Wire sign(Wire x);
Wire square(Wire x);
Wire floor_divide(Wire a, Wire b);
// A cast that wraps what is out of range.
Wire convert(Wire x, DataType type);

Wire exp(Wire x);
Wire expm1(Wire x);
Wire log1p(Wire x);
Wire sqrt(Wire x);
Wire tan(Wire x);
Wire asin(Wire x);
Wire acos(Wire x);
Wire atan(Wire x);
Wire sinh(Wire x);
Wire cosh(Wire x);
Wire asinh(Wire x);
Wire acosh(Wire x);
Wire atanh(Wire x);
Wire softplus(Wire x);
Wire softsign(Wire x);
Wire selu(Wire x);
Wire leaky_relu(Wire x, float slope);
// Along the last axis.
Wire softmax(Wire x);

}  // namespace pare::math
