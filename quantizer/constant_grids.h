#pragma once

#include <map>

#include "quantizer/placement.h"

// The grids of constants whose readers have a say in them.
namespace pare {

// Of a float constant, without NaN and the infinities.
Range finite_range(const Tensor& constant);

// One grid for each large constant that several quantized nodes read, not all of them as a layer's
// weights: a tied embedding, say. `sparse` is as in LayerFormat.
std::map<TensorId, Grid> grids_of_shared_constants(const Subgraph& graph,
                                                   const NodeRecipes& recipes, bool sparse);

// The constant operand of a comparison, moved to steps of the other operand's grid in a way that
// keeps the answers. Values beyond that grid, such as infinity, come to lie just beyond it.
struct Thresholds {
  Array values;
  Grid grid;

  // `side` is the constant's place among the operands.
  static Thresholds of(const Tensor& constant, Op comparison, size_t side, const Grid& other);
};

}  // namespace pare
