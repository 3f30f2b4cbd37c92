#pragma once

#include "converter/lowering/call.h"

// Checks around each node's rule, so that no rule can quietly compute something else than the node.
namespace pare {

// In attributes_read.cc. After the rule: fails if it passed over an attribute that may matter.
void require_attributes_read(const Call& call);

// In open_rank.cc. Before the rule: fails if an operand's rank is known only when the model runs,
// and the op needs it. After the rule: such an operand leaves the result's rank open too.
void require_ranks(const Call& call);
void pass_on_open_rank(const Call& call, const Symbols& results);

// In float64.cc. The file computes in float32, so these fail where the graph shows that it relies
// on more digits, or on a wider range.
void require_fits_float32(const Array& values);
void track_lost_digits(const Call& call, const Symbols& results);
void require_enough_digits(const Frame& frame, Wire wire);

// Whether the node only hands its operands on, to its readers or to a function.
bool hands_on(const Call& call);

}  // namespace pare
