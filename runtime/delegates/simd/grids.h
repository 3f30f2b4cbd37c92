#pragma once

#include "runtime/delegates/simd/lowering.h"

// Layers that take an image between floats and an 8-bit grid.
namespace pare::simd {

// For the fixed grid of a tensor.
LayerId add_dequantizing(Lowering& lowering, LayerId source, const Value& stored);
LayerId add_quantizing(Lowering& lowering, LayerId source, const Value& stored,
                       Activation activation = Activation::NONE);

// A hybrid layer's input on the grid that its values ask for on each run.
struct HybridInput {
  LayerId bytes;
  // The layer that holds the one grid of the whole image. Without it, each pixel has its own, in
  // two more planes after the bytes.
  std::optional<LayerId> grid;

  static HybridInput of_image(Lowering& lowering, LayerId source);
  static HybridInput of_pixels(Lowering& lowering, LayerId source);
};

// The grid that such a layer holds.
inline Grids grid_in(const View& layer) { return {layer.at(0, 0), layer.at(1, 0), true}; }
// The grids that follow `planes` planes of bytes, from a row on.
inline Grids grids_after(const View& bytes, int32_t planes, int32_t row) {
  return {bytes.at(planes, row), bytes.at(planes + 1, row), false};
}

// The floats that a hybrid layer's rounded input stands for.
LayerId add_rounding_of_image(Lowering& lowering, LayerId source);
LayerId add_rounding_of_pixels(Lowering& lowering, LayerId source);

}  // namespace pare::simd
