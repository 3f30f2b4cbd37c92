#pragma once

#include "runtime/model/model.h"

namespace pare {

// Stores sparse the weights of convolutions and dense layers, where stock LiteRT runs that rightly.
// Every weight is kept bit for bit. Tensor ids change.
void store_sparse_for_stock(Model& model);

}  // namespace pare
