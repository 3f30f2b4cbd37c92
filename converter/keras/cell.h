#pragma once

#include <functional>

#include "converter/keras/call.h"

namespace pare::keras {

// One step of a recurrent layer. What the inputs add to its gates does not depend on the state, so
// it is computed for all steps at once, before the loop.
struct Cell {
  // [batch, steps, ..., gates]
  Wire projected;
  // The last size of each state. The others are those of one step of `projected`.
  int32_t units;
  size_t state_count;
  // From one step of `projected` and the states, the new states. The first is also the output.
  std::function<Wires(Frame&, Wire, const Wires&)> step;
};

// `call` is of a cell, or of a layer that makes its own. It must outlive the result. `sequence` has
// its channels last.
Cell make_cell(const Call& call, Wire sequence);

// For a cell, and for a layer that makes its own.
Slots cell_slots(const Layer& layer);

}  // namespace pare::keras
