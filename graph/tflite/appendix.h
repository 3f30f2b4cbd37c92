#pragma once

#include "runtime/model/model.h"

// Bytes may follow a model's flatbuffer. LiteRT's compiler puts an NPU's bytecode there, and each
// DISPATCH_OP finds its part by an offset from the start of the file.
namespace pare {

// The first offset from `earliest` on at which the appendix keeps its alignment.
size_t place_for_appendix(const Model& model, size_t earliest);

// The model as it must be for its appendix to lie at `offset`. No table changes its size. Fails if
// a custom op may point into the appendix in a way that Pare does not know.
Model with_appendix_at(Model model, size_t offset);

}  // namespace pare
