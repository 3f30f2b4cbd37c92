#pragma once

#include "runtime/delegates/hexagon/fastrpc.h"

// What the host asks of the DSP. Both compile this, so every field is 32 bits wide.
//
// On the DSP all 8-bit values are unsigned: int8 tensors and their zero points are raised by 128.
namespace pare::hexagon {

// Changes whenever anything in this file does.
inline constexpr uint32_t kPlanVersion = 3;

inline constexpr int32_t kVectorBytes = 128;
inline constexpr int32_t kWordBytes = 4;
inline constexpr int32_t kWordLanes = kVectorBytes / kWordBytes;

// The buffers of a call, each whole vectors long and aligned to one. Only the last two are written.
enum Space : uint32_t { kPlan, kInputs, kOutputs, kScratch, kSpaceCount };

// The arguments are a Request, then the spaces.
inline constexpr fastrpc::Signature kRun = {.method = 2, .inputs = 3, .outputs = 2};

// A part of the plan.
struct Table {
  uint32_t offset;
  uint32_t bytes;
};

struct Request {
  uint32_t version;
  Table instructions;
};

// What kRun returns besides FastRPC's own codes. Nothing has run then.
enum RunStatus : int { kWrongVersion = 0x5001, kBadPlan, kNoVectorUnit };

// An instruction visits the points of a grid of planes, rows and columns.
inline constexpr int kGridAxes = 3;

// Kernels move whole vectors, so the space must go on for one after the last byte in use.
struct Operand {
  Space space;
  uint32_t offset;
  // Bytes between neighbouring points of the grid.
  int32_t steps[kGridAxes];
};

// A Multiplier.
struct Scale {
  int32_t mantissa;
  // One less than the right shift, so negative for factors of a half or more.
  int32_t down;
};

// The biases and scales of a vector of accumulators.
struct LaneScales {
  int32_t bias[kWordLanes];
  int32_t mantissa[kWordLanes];
  int32_t down[kWordLanes];
};

struct OutputRange {
  int32_t zero_point;
  int32_t min;
  int32_t max;
};

// In a step of kSparseMatrix, each lane picks any four inputs of one run of this many.
inline constexpr int32_t kSparseRun = 32;
inline constexpr int32_t kRunsPerVector = kVectorBytes / kSparseRun;
// That kernel works on up to this many points at once, and keeps each run of them in its workspace.
inline constexpr int32_t kSparseTile = 16;
inline constexpr int32_t kSparseRunBytes = kSparseTile * kSparseRun;

// kMatrix: each offset names an aligned word of input, and has one vector of uint8 weights for each
// 32 outputs, with four weights in a lane.
// kPixelMatrix: the same, but each offset names a vector of input, which vrdelta and then vdelta
// rearrange by the two vectors of `routes`, so that each lane has a word of its own pixel.
// kWidePixelMatrix: the same with four vectors of weights, and lanes as in kDepthwise.
// kDepthwise: each offset names a vector of input, and has two vectors of int16 weights, for its
// even and its odd bytes. Lane i of accumulator j is output 4 * i + j.
// kSparseMatrix: `length` has no limit. Each offset names a vector of input, whose runs go to the
// workspace, which is the second input. For each 32 outputs, `routes` has a number of steps, and
// then each step's run, as an offset into the workspace. A step has two vectors: the places of the
// inputs in the run, and their int8 weights, which have no zero point.
struct LayerParameters {
  Table offsets;
  Table weights;
  Table scales;
  Table routes;
  int32_t weight_zero_point;
  // Whether any lane's `down` is negative, which takes slower code.
  int32_t amplifies;
  // As the Requantizer has it.
  int32_t rounds_once;
  OutputRange range;
};

// Combines the input at each offset.
struct PoolParameters {
  Table offsets;
  // Each offset stands for this many runs of `length` bytes in a row, which fit in one vector.
  int32_t runs;
  int32_t bias;
  // kAverage divides by this, and `scale.mantissa` is its reciprocal.
  int32_t count;
  Scale scale;
  OutputRange range;
};

struct BinaryParameters {
  int32_t zero_points[2];
  // As CommonScale has them.
  int32_t left_shift;
  Scale operand_scales[2];
  Scale scale;
  // For kPrelu, where the input is not negative.
  Scale positive_scale;
  OutputRange range;
};

// One for each row or column of the grid.
struct ResizeTap {
  static constexpr int32_t kWeightBits = 10;
  // Offsets into the input.
  int32_t lower;
  int32_t upper;
  int32_t weight;
};

struct ResizeParameters {
  Table rows;
  Table columns;
  // Ties round away from this value.
  int32_t origin;
};

// As IntegerSoftmax has them.
struct SoftmaxParameters {
  Table exps;
  uint32_t steps;
  int32_t zero_point;
};

struct NormalizeParameters {
  int32_t input_zero_point;
  int32_t output_zero_point;
};

// Writes an index of `length` bytes.
struct SearchParameters {
  int32_t count;
  int32_t step;
};

enum class Opcode : uint32_t {
  kFill,
  kCopy,
  kLookup,
  kMatrix,
  kPixelMatrix,
  kWidePixelMatrix,
  kSparseMatrix,
  kDepthwise,
  kMaxPool,
  kAveragePool,
  kSumPool,
  kAdd,
  kSubtract,
  kSquaredDifference,
  kMultiply,
  kPrelu,
  kMinimum,
  kMaximum,
  kResizeNearest,
  kResizeBilinear,
  kSoftmax,
  kNormalize,
  kArgMax,
  kArgMin,
};

struct Instruction {
  Opcode opcode;
  int32_t counts[kGridAxes];
  // Bytes written at each point.
  int32_t length;
  Operand output;
  Operand inputs[2];
  union Parameters {
    BinaryParameters binary;  // the largest comes first, so that {} clears all
    int32_t fill;
    Table lookup;
    LayerParameters layer;
    PoolParameters pool;
    ResizeParameters resize;
    SoftmaxParameters softmax;
    NormalizeParameters normalize;
    SearchParameters search;
  } with;
};
static_assert(sizeof(Instruction) == 136 && sizeof(BinaryParameters) == sizeof(Instruction::with));

// The vectors of accumulators that kMatrix needs for `length` outputs.
constexpr int32_t vectors_for(int32_t length) { return (length + kWordLanes - 1) / kWordLanes; }

// The points that kSparseMatrix takes next, with `left` of a row's `columns` to go: one, or whole
// vectors of runs. More than are left overlap those before.
constexpr int32_t sparse_tile_for(int32_t left, int32_t columns) {
  for (int32_t points = kSparseTile; points >= kRunsPerVector; points /= 2) {
    if (left > 1 && left > points - kRunsPerVector && points <= columns) return points;
  }
  return 1;
}

// The bytes in which kSparseMatrix keeps the runs of this many offsets.
constexpr int64_t workspace_for(int64_t offsets) {
  return offsets * kRunsPerVector * kSparseRunBytes;
}

}  // namespace pare::hexagon
