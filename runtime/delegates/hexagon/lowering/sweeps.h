#pragma once

#include "runtime/delegates/hexagon/lowering/program.h"
#include "runtime/ops/arithmetic.h"
#include "runtime/ops/window.h"

// What the lowerings of several ops share.
namespace pare::hexagon {

// Adds as few instructions as cover the grid, whose points may run in any order.
void sweep(ProgramBuilder& program, Sweep grid);
// The same for an opcode that treats each byte alike, so that axes may become part of `length`.
void sweep_bytes(ProgramBuilder& program, Sweep grid);

void copy(ProgramBuilder& program, const Shape& region, const View& from, const View& to);
void fill(ProgramBuilder& program, Place place, int64_t bytes, int32_t value);
// `table` maps stored bytes of `input` to stored bytes of `output`.
void look_up(ProgramBuilder& program, const ByteTable& table, const Value& input, Place from,
             const Value& output, Place to);

// These give the DSP's form.
int32_t zero_point_of(const Value& value);
Scale scale_of(Multiplier multiplier);
OutputRange range_of(int32_t zero_point, IntegerRange range, DataType type);
OutputRange range_of(const Requantizer& requantizer, DataType type);

// The positions that windows read along one axis, counted from the start of the padding.
struct Extent {
  int32_t input;
  int64_t pad_before;
  int64_t size;

  static Extent of(const Window& window);
};

// Images that hold their padding, so that kernels have no edge cases.
struct PaddedImages {
  struct Layout {
    int32_t batch;
    Extent rows;
    Extent columns;
    int32_t channels;
    int32_t padding_value;
    // Columns this far apart are stored side by side, which turns a stride into a dense run.
    int32_t phases = 1;
    // Of each row's start.
    int32_t alignment = 1;
  };

  Place place;
  int64_t image_step;
  int64_t row_step;
  int64_t phase_step;
  int32_t phases;
  int32_t channels;

  // Copies the images only if they do not have this layout already.
  static PaddedImages of(ProgramBuilder& program, Place input, const Layout& layout);

  int64_t offset(int64_t row, int64_t column) const {
    return row * row_step + column % phases * phase_step + column / phases * channels;
  }
};

// The input of a window op that treats channels apart, arranged so that a whole row of output is
// one run of bytes at each tap.
struct RowWindows {
  // Its axes are the images and the rows of output.
  View input;
  std::vector<int32_t> tap_offsets;

  static RowWindows of(ProgramBuilder& program, Place input, const Geometry& geometry,
                       int32_t padding_value);
};

}  // namespace pare::hexagon
