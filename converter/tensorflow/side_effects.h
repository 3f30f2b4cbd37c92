#pragma once

#include "converter/tensorflow/dataflow.h"

namespace pare {

// A frozen model only computes its outputs. This fails if a run of the source, with its training
// flags off, does more that matters: it changes a variable that the outputs depend on, or it has an
// effect outside the graph. Asserts, printing, summaries, and updates of variables that the outputs
// never read may go.
void refuse_side_effects(const Dataflow& flow, const Dataflow::Assumptions& training_flags);

}  // namespace pare
