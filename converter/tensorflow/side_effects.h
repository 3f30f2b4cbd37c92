#pragma once

#include "converter/tensorflow/dataflow.h"

// What a run of the source does, with its training flags off, besides computing its outputs.
namespace pare {

// A variable that a run changes, and that the outputs of a later run depend on.
struct StateVariable {
  // As by `variable_name`.
  std::string name;
  // The first node that changes it, as "Op 'name'".
  std::string writer;
  // A function orders the reads and writes of its variables. A plain graph need not.
  bool is_written_in_order = true;
  // Whether only TF-MOT's pruning wrapper writes it, by multiplying it with its mask.
  // Every run then leaves the same values, so it needs no keeping.
  bool is_only_masked = false;
};

// Updates of variables that the outputs never read are no state, and may go. So are the seeds of
// random numbers that nothing uses. Fails if the outputs depend on such numbers.
std::vector<StateVariable> find_state(const Dataflow& flow,
                                      const Dataflow::Assumptions& training_flags);

// Fails for an effect outside the graph. Asserts, printing and summaries may go.
void refuse_outside_effects(const Dataflow& flow, const Dataflow::Assumptions& training_flags);

}  // namespace pare
