#pragma once

#include <functional>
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

// One call of a layer.
struct Job {
  std::vector<View> inputs;
  View output;
  Part part;
  Finish finish;
};

using LayerId = int32_t;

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
  // Whether a job may cover only some of its rows.
  bool splits_rows = true;
  Storage storage = Storage::kAny;
  // What it is charged to.
  NodeId node = kAbsent;

  // What later nodes can fold into it, or see through.
  bool applies_finish = false;
  bool takes_addend = false;
  // Set if it only puts zeros around its input.
  std::optional<std::array<Window, 2>> padding;

  bool converts_layout() const { return inputs.empty() || storage == Storage::kNone; }
};

struct Program {
  std::vector<Layer> layers;
  Memory memory;
  // Cells that kernels may read before or after an image.
  int64_t slack = 2 * kCellsPerLine;
  int32_t batch = 1;

  // The layers that the region's outputs need, in an order in which they can run. Where it can,
  // each comes right after its first input.
  std::vector<LayerId> order() const;
};

}  // namespace pare::simd
