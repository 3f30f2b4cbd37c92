#pragma once

// What the host tells the kernels. This file is C++ on the host and OpenCL C on the device, so each
// field is an int, a float or an array, which both lay out alike.
//
// Tensors are dense and in the file's order of axes, and offsets count elements. On the device all
// 8-bit values are unsigned: int8 values and their zero points have 128 added.
//
// A job is what one work item computes, or what `lanes` neighbouring items compute together.
#ifdef __cplusplus
namespace pare::opencl {
#endif

enum {
  // Of every work group. Some drivers compile a kernel anew for each size, so there is only one. It
  // is small, so that kernels with many registers fit it too.
  kGroupSize = 64,
  // Values in a vector. A block is that many neighbouring channels.
  kVector = 4,
  // Pixels, or rows of a matrix, that share each load of a weight.
  kTile = 4,
  kMostAxes = 8,
  // The weight of a whole pixel in 8-bit resizing.
  kWeightOne = 1 << 10,
  // An 8-bit row's sum is kept in two ints: that of each term's low bits, and that of the rest.
  kLowBits = 10,
};

enum Curve { kNoCurve, kTable, kLeakyRelu, kHardSwish, kLogistic, kSwish };

// What happens to each result before it is stored: a clamp, then a curve.
typedef struct {
  float least, most;
  // For 8 bits, in place of those. The zero point is added first.
  int zero, low, high;
  int curve;
  float slope;
  unsigned char table[256];
} Finish;

// A Multiplier.
typedef struct {
  int mantissa, shift;
} Scale;

// A Window.
typedef struct {
  int input, output, size, stride, dilation, pad;
} Slide;

// How the products of a layer are summed and rounded in 8 bits.
typedef struct {
  int input_zero, weight_zero, rounds_once;
} Summing;

// Weights are [tap][depth][blocks] vectors, with each group's channels filled up to whole blocks.
typedef struct {
  // Only `dense` has lanes. Its jobs take one pixel each, and not a tile.
  int jobs, lanes;
  Slide rows, columns;
  int pixels, in_channels;
  // Of one group: its input channels, its output channels, and the blocks that hold those.
  int depth, group_channels, group_blocks;
  int blocks;
  // Where the output's pixels lie.
  int first, image_step, row_step, column_step;
  Summing summing;
} Layer;

// A batch of products of a [rows, depth] matrix and a [depth, columns] one.
typedef struct {
  int jobs;
  int rows, columns, depth;
  int a_row_step, a_depth_step, b_column_step, b_depth_step;
  Summing summing;
} Product;

// Visits a region of an output and of up to two inputs. Axis 0 is the innermost.
typedef struct {
  int jobs, rank;
  int counts[kMostAxes];
  int firsts[kVector];
  int steps[kMostAxes][kVector];
} Walk;

enum Operation {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kPower,
  kSquaredGap,
  kLarger,
  kSmaller,
  kPrelu
};

typedef struct {
  Walk walk;
  int operation;
  // For 8 bits. PRELU scales its positive values by `a`.
  int a_zero, b_zero, left_shift;
  Scale a, b, result;
} Binary;

enum Function {
  kAbs,
  kNegate,
  kSign,
  kSquare,
  kRoot,
  kInverseRoot,
  kExp,
  kLog,
  kFloor,
  kCeil,
  kRound,
  kElu,
  kTanh,
  kGelu,
  kTanhGelu,
};

// Visits all values of a tensor in order.
typedef struct {
  int jobs, size;
  // A Function, for `unary`.
  int function;
  // For `quantize`.
  int zero;
  // For `round_rows`.
  int row_size, asymmetric;
} Run;

typedef struct {
  int jobs, lanes;
  Slide rows, columns;
  int channels;
  // kAdd, kLarger or kSmaller.
  int operation;
  // A sum is divided by its number of values, or else multiplied by `scale` if it has 8 bits.
  int divides, input_zero;
  Scale scale;
} Pool;

// A ResizeAxis::Tap.
typedef struct {
  int lower, upper;
  float weight;
} Tap;

typedef struct {
  int jobs;
  int in_rows, in_columns, rows, columns, channels;
  int blends;
  // What the device adds to stored values. Ties round away from it.
  int offset;
} Resize;

// Works along the middle axis of [outer, size, inner].
typedef struct {
  int jobs, size, inner;
  // For `gather`, the size of that axis in the output.
  int picks;
  // For `search`: kLarger or kSmaller, and the ints in each index that it writes.
  int operation, words;
} Axis;

enum Norm { kSoftmax, kLogSoftmax, kUnitLength };

typedef struct {
  int jobs, lanes, size;
  int norm;
  float beta;
  // For 8 bits. `steps` is that of IntegerSoftmax.
  int input_zero, steps;
} Rows;

#ifdef __cplusplus
}  // namespace pare::opencl
#endif
