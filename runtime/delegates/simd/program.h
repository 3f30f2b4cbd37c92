#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "runtime/delegates/simd/kernels.h"
#include "runtime/delegates/simd/memory.h"

// A region of a graph as layers of kernel calls, for one image of the batch.
namespace pare::simd {

template <typename T>
constexpr T divide_up(T value, std::type_identity_t<T> divisor) {
  return (value + divisor - 1) / divisor;
}
template <typename T>
constexpr T round_up(T value, std::type_identity_t<T> unit) {
  return divide_up(value, unit) * unit;
}

// Planes lie an odd number of cache lines apart, so that they spread over the cache's sets.
inline ptrdiff_t plane_stride(int64_t cells) {
  return cells <= kQuad ? cells : (divide_up(cells, kCellsPerLine) | 1) * kCellsPerLine;
}

struct Image {
  int32_t height = 1;
  int32_t width = 1;
  int32_t channels = 1;
  bool is_8bit = false;

  bool operator==(const Image&) const = default;
  int32_t channels_per_cell() const { return is_8bit ? kBytesPerCell : 1; }
  int32_t planes() const { return divide_up(channels, channels_per_cell()); }
  int32_t pixels() const { return height * width; }
  int64_t row_bytes() const { return int64_t{planes()} * width * kBytesPerCell; }
  int64_t bytes() const { return row_bytes() * height; }
};

// Planes of one cell lie side by side, and can pass for one row.
inline View as_one_row(const View& view, Range planes) {
  return {view.at(planes.begin, 0), 0, 0, planes.size()};
}

// One call of a layer.
struct Job {
  std::vector<View> inputs;
  View output;
  Part part;
  Finish finish;
  // As many cells as the layer asks for, which no other thread uses meanwhile.
  Cell* scratch = nullptr;
  // For a sparse matrix: where each entry's plane lies in the first input.
  std::shared_ptr<const std::vector<uint32_t>> offsets;
};

using LayerId = int32_t;

// Each byte of one layer as a function of the same byte of another.
struct Lookup {
  LayerId source;
  ByteTable table;
};

struct Layer {
  enum class Storage {
    kAny,
    kBands,  // too large to hold whole; it has one reader
    kNone    // it writes to a tensor outside the region
  };
  using Run = std::function<void(const Job&, int32_t batch_index)>;

  std::vector<LayerId> inputs;
  Image image;
  // An estimate.
  double cycles = 0;
  Run run;
  Finish finish;
  // How its rows depend on those of the first input. Unset if they may need any of them.
  std::optional<Window> rows = Window{};
  // Threads may share its planes in multiples of this, or not at all if it is 0.
  int32_t plane_step = 1;
  // Jobs start at multiples of this many rows.
  int32_t row_step = 1;
  // Whether a job may cover only some of its rows.
  bool splits_rows = true;
  Storage storage = Storage::kAny;
  // What it is charged to.
  NodeId node = kAbsent;
  int64_t scratch_cells = 0;
  // What each job reads, however few rows it has.
  int64_t weight_bytes = 0;
  // If set, completes each job once its views are known.
  std::function<void(Job&)> prepare;

  // What later nodes can fold into it, or see through.
  bool applies_finish = false;
  bool takes_addend = false;
  // Set if it only puts zeros around its input.
  std::optional<std::array<Window, 2>> padding;
  std::optional<Lookup> lookup;
  // Whether its planes are just those of its inputs, in order. They may then be written in place.
  bool joins_inputs = false;

  bool converts_layout() const { return inputs.empty() || storage == Storage::kNone; }
};

struct Program {
  std::vector<Layer> layers;
  Memory memory;
  // Cells that kernels may read before or after an image.
  int64_t slack = 4 * kCellsPerLine;
  int32_t batch = 1;

  // The layers that the region's outputs need, in an order in which they can run. Where it can,
  // each comes right after its first input.
  std::vector<LayerId> order() const;
};

}  // namespace pare::simd
