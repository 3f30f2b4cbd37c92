#pragma once

#include "graph/builder.h"

// The steps of tailoring that change more than one node.
namespace pare {

// Puts the nodes of each STABLEHLO_COMPOSITE's subgraph in its place, and drops subgraphs if none
// is run any more. Returns how many it has replaced.
int inline_composites(Model& model);

// Gives every tensor the shape that it has at the inputs' default sizes, and makes constants of
// what follows from shapes alone. Tensor ids stay.
void fix_shapes(Subgraph& graph);

// Makes all int64 tensors int32, if each is sure to hold only indices and small constants.
void narrow_indices(Subgraph& graph);

// Gives each tensor from `first` on that lacks a grid the one of its neighbour across a move.
void spread_grids(Builder& builder, TensorId first);

}  // namespace pare
