#pragma once

#include "runtime/model/model.h"

namespace pare {

// Needed, not optional: spells out stand-ins, recasts nodes into types and ranks that stock LiteRT
// runs, and gives dynamic axes default sizes that it can prepare. Fails for a node that it cannot
// run in any form.
void legalize(Model& model);

// Stock prepares both branches of an IF, and its XNNPACK delegate fails on a convolution of an
// empty batch, which is just what such a branch tends to guard against. This makes stock prepare a
// subgraph with such convolutions only when it runs.
void defer_convolutions(Model& model);

// Gives each output a tensor of its own, made by a node, and the name that the signature has for
// it.
void finish_outputs(Model& model);

}  // namespace pare
