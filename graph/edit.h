#pragma once

#include <functional>

#include "graph/builder.h"

namespace pare {

// Opens one subgraph in a Builder, puts the result back, and tidies the model. Inputs and outputs
// keep their number and order; signatures follow them.
void edit(Model& model, size_t index, const std::function<void(Builder&)>& change);

// Call after changing a model's structure. Drops nodes and tensors that nothing needs, makes names
// unique, and updates metadata that describes the structure. Tensor ids change.
void tidy(Model& model);

// One line per node, with constants' shapes: for tests, and for `pare inspect --nodes`.
std::string dump(const Subgraph& graph);

}  // namespace pare
