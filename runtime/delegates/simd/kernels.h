#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/conversion.h"
#include "runtime/ops/window.h"

// The vector kernels, which all work on planes of 32-bit cells. A float cell is one channel of one
// pixel. An 8-bit cell is four neighbouring channels of one pixel, as unsigned bytes.
//
// Kernels write only their own cells, but read whole vectors, and use none of the excess.
namespace pare::simd {

using Cell = float;
inline constexpr int kBytesPerCell = sizeof(Cell);
inline constexpr int kCellsPerLine = 16;

// Some rows of some planes.
struct View {
  // The start of `first_row` in plane 0. Earlier rows, if there are any, lie before it.
  Cell* data = nullptr;
  ptrdiff_t stride = 0;
  int32_t first_row = 0;
  int32_t width = 0;

  Cell* at(ptrdiff_t plane, ptrdiff_t row) const {
    return data + plane * stride + (row - first_row) * width;
  }
};

struct Range {
  int32_t begin = 0;
  int32_t end = 0;
  int32_t size() const { return end - begin; }
};

// The part of its output that one call computes.
struct Part {
  Range planes;
  Range rows;
};

// A result is clamp(value + zero), and is then rounded if it is 8-bit.
struct Finish {
  float zero = 0;
  Clamp clamp = {-std::numeric_limits<float>::infinity(), std::numeric_limits<float>::infinity()};
};

// The 8-bit grids of some pixels: real = scale * (byte + first).
struct Grids {
  const Cell* scales = nullptr;
  const Cell* firsts = nullptr;
  // Whether one grid stands for all pixels.
  bool uniform = true;

  Grids from(ptrdiff_t pixel) const {
    return uniform ? *this : Grids{scales + pixel, firsts + pixel, false};
  }
};

// Some rows of a matrix, times a few vectors of pixels. Each column belongs to one input plane.
struct Tile {
  const Cell* weights = nullptr;
  int32_t rows = 0;
  // Of the last vector.
  int32_t last_pixels = 0;

  // In a packed matrix, block b has the entries from starts[b] up to starts[b + 1]. An entry is the
  // column, and one cell of weights for each row of the block. Kernels for one pixel take the
  // column's index, and the others its offset in the input.
  const uint32_t* starts = nullptr;
  const uint16_t* entry_columns = nullptr;
  const uint32_t* entry_offsets = nullptr;

  // A dense matrix is read where it lies. Its columns go over the planes once for each tap, which
  // reads them `tap_step` cells further on than the last.
  ptrdiff_t row_step = 0;
  ptrdiff_t column_step = 1;
  int32_t planes = 0;
  int32_t taps = 1;
  ptrdiff_t tap_step = 0;

  // One per row, and a cache line more. 8-bit layers keep an int32 in each cell of the bias, and
  // float layers may have none.
  const Cell* bias = nullptr;
  const float* scales = nullptr;
  // For hybrid layers, with the sum of each row's weights.
  Grids grids;
  const float* weight_sums = nullptr;

  View input;
  // For float results, and may be absent.
  View addend;
  View output;
  Finish finish;
};
using TileKernel = void (*)(const Tile&);

// Two rows of a sparse float matrix. First come `shared` columns, each with a weight for both rows.
// Then come `apart` times two columns and two weights, one of each for each row. An odd row
// is its own partner.
struct RowPair {
  std::array<int32_t, 2> rows;
  uint16_t shared;
  uint16_t apart;
};

// Pairs of rows times a few vectors of pixels. The bias and the views start at row 0.
struct PairTile {
  std::span<const RowPair> pairs;
  // Of the columns, in the input.
  const uint32_t* offsets = nullptr;
  const Cell* weights = nullptr;
  // Of the last vector.
  int32_t last_pixels = 0;
  // The bias and the addend may be absent, and so may the finish while sums are not complete.
  const Cell* bias = nullptr;
  View input;
  View addend;
  View output;
  const Finish* finish = nullptr;
};
using PairKernel = void (*)(const PairTile&);

// For one number of vectors.
struct PairKernels {
  PairKernel whole;
  // For a last vector of up to kQuad pixels, as 7x7 and 14x14 images have. It may load less.
  PairKernel ending_in_quad;
};

inline constexpr int kMostVectors = 7;
inline constexpr int kQuad = 4;

// The kernels for blocks of one height.
struct BlockKernels {
  int32_t rows = 0;
  int32_t most_vectors = 0;
  // By the number of vectors, less one.
  std::array<TileKernel, kMostVectors> vectors{};
  // By the number of whole vectors, after which come up to kQuad pixels. Those take one vector for
  // several rows of a block. Null where that gains nothing.
  std::array<TileKernel, kMostVectors + 1> and_quad{};
  // For planes of one pixel, with the block's rows in the lanes.
  TileKernel one_pixel = nullptr;
};

// The kernels for a dense matrix and one kind of input and output.
struct DenseKernels {
  int32_t lanes = 0;
  int32_t rows = 0;
  int32_t rows_per_plane = 1;
  int32_t most_vectors = 0;
  // By the number of vectors, less one.
  std::array<TileKernel, kMostVectors> vectors{};
  // For one pixel whose inputs lie side by side and fill at least a vector.
  TileKernel one_pixel = nullptr;
  // For one pixel and panels, each of two vectors of rows and stored as [column][row].
  TileKernel panels = nullptr;

  int32_t panel_rows() const { return 2 * lanes; }
};

// A window that slides over each plane on its own.
struct Sweep {
  Window height;
  Window width;
  // What padding holds.
  Cell fill = 0;
  // Output plane p reads input plane p / multiplier.
  int32_t multiplier = 1;
  // Each kernel says how it wants these.
  const Cell* weights = nullptr;
  const Cell* bias = nullptr;
  // One per channel, for 8-bit cells.
  const float* scales = nullptr;
  // For averages: one factor per output row, and one per output column.
  const float* row_factors = nullptr;
  const float* column_factors = nullptr;
  Finish finish;
};
using SweepKernel = void (*)(const Sweep&, const View& input, const View& output, const Part&);

enum class Function {
  kIdentity,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMaximum,
  kMinimum,
  kSquaredDifference,
  kPrelu,
  kAbs,
  kNegate,
  kSquare,
  kSqrt,
  kReciprocalSqrt,
  kFloor,
  kCeil,
  kRound,
  kHardSwish,
  kLogistic,
  kTanh,
  kElu,
  kSwish,
  kGelu,
  kApproximateGelu,
  // The product of the operands, rounded to a whole number and multiplied by `Map::factor`.
  kRoundToStep
};

// An elementwise function of one or two operands.
struct Map {
  struct Operand {
    View view;
    // Whether a plane has one cell, which stands for all of its pixels.
    bool uniform = false;
    // For 8-bit cells: real = scale * (byte - zero).
    float scale = 1;
    float zero = 0;
  };
  Function function;
  std::array<Operand, 2> operands;
  View output;
  // For 8-bit cells: output steps per real unit. Floats use it only under kRoundToStep.
  float factor = 1;
  Finish finish;
};

// Enlarges an image. Each output lies `weight` of the way from a lower input to an upper one.
struct Resize {
  struct Axis {
    std::vector<int32_t> lower;
    std::vector<int32_t> upper;
    std::vector<float> weight;
  };
  Axis rows;
  // Padded to whole cache lines with the last column's values.
  Axis columns;
  bool nearest = false;
};

// Layer normalization over the planes of each pixel.
struct Normalization {
  int32_t channels;
  // Root mean square normalization does not.
  bool subtracts_mean;
  float epsilon;
  const float* gains;
  const float* offsets;
};

// Takes scores[key][pixel], in whole vectors, to exp(beta * (score - the pixel's greatest)), and
// gives one over each pixel's sum of those.
using ExponentKernel = void (*)(Cell* scores, int32_t keys, float beta, Cell* reciprocals);

// What float cells and 8-bit cells each have.
struct CellKernels {
  // Shortest blocks first.
  std::vector<BlockKernels> blocks;
  DenseKernels dense;
  // For 3x3 and 5x5 windows, each at stride 1 and 2. Only stride 1 may be dilated. Float weights
  // are [plane][row][column]. 8-bit ones are [plane][row][quad][channel], a quad being four
  // columns.
  std::array<std::array<SweepKernel, 2>, 2> depthwise;
  // For any window, with float weights as [plane][row][column][channel], and a float bias.
  SweepKernel weighted_sum;
  SweepKernel average;
  SweepKernel maximum;
  void (*map)(const Map&, const Part&);
  void (*resize)(const Resize&, View input, View output, Part);
  // Each plane becomes one cell: its sum times `factor`.
  void (*sum_planes)(const View& input, int32_t pixels, float factor, const Finish&,
                     const View& output, Range planes);
  // Each pixel becomes one channel: the sum of its channels, each less `zero`, times `factor`.
  void (*sum_channels)(View input, int32_t channels, int32_t zero, float factor, Finish,
                       View output, Range rows);
};

// How NHWC pixels map to cells.
struct Interleaving {
  int32_t channels;
  bool is_8bit;
  // XORed into each byte.
  uint8_t flip;
};

struct Kernels {
  std::string name;
  // Cells per vector.
  int32_t lanes;
  bool has_dot_product;
  // What 8-bit dot products take from each input byte before they multiply.
  int32_t input_offset;
  CellKernels floats;
  CellKernels bytes;
  // By the number of vectors, less one. They stand in for float blocks of one row, on many pixels.
  std::vector<PairKernels> pairs;
  // 8-bit cells in, and floats out.
  DenseKernels hybrid;
  // As bytes.depthwise for 3x3, with each weight as the sum of two: [plane][term][row][channel].
  std::array<SweepKernel, 2> two_term_depthwise;
  // As floats.depthwise for 3x3 at stride 1, undilated and padded by 1, for rows under half a
  // vector. May be null.
  SweepKernel narrow_depthwise;
  // As floats.weighted_sum, for windows of seven rows at stride 1, undilated.
  SweepKernel tall_depthwise;
  // Copies each tap of the window to planes of its own: output plane = tap * planes + input plane.
  // The part counts input planes, and `multiplier` is their number.
  SweepKernel unfold;
  // Weaves the phases of a transposed convolution into one image. Output position p is position
  // (p + pad_before) / stride of phase (p + pad_before) % stride. The stride along a row must be 2,
  // and each phase has `multiplier` planes.
  SweepKernel weave;
  // Between an image and the 16 terms of each of its 2x2 tiles, which have `multiplier` planes
  // each. On the way in, the window is the tiles' own: 4x4 at stride 2.
  SweepKernel to_winograd;
  SweepKernel from_winograd;
  void (*to_planes)(const Interleaving&, const std::byte* pixels, const View&, Range rows);
  void (*from_planes)(const Interleaving&, const View&, Range rows, std::byte* pixels);
  // The least and the greatest of zero and all float cells. Both are NaN unless all are finite.
  Clamp (*extent)(const View& input, int32_t planes, int32_t pixels);
  void (*fake_quantize)(FakeQuantGrid, View input, View output, Part);
  // Floats times `factor` become bytes. The part counts planes of the output.
  void (*quantize)(View input, int32_t channels, float factor, Finish, View output, Part);
  // Gives each pixel the grid that a hybrid layer would, in two more planes: scales, then firsts.
  void (*quantize_pixels)(View input, int32_t channels, bool asymmetric, View output, Range rows);
  // The grids start at the part's first row. The part counts planes of the output.
  void (*dequantize)(View input, Grids, View output, Part);
  void (*look_up)(const ByteTable&, View input, View output, Part);
  void (*normalize)(const Normalization&, View input, View output, Range rows);
  // By the number of vectors, less one. There are as many as floats.dense has.
  std::array<ExponentKernel, kMostVectors> exponentiate;
};

// One for each instruction set that this CPU has, best first. Empty below SSE4.
const std::vector<Kernels>& available_kernels();

}  // namespace pare::simd
