#pragma once

#include "runtime/interpreter/inferred_graph.h"

namespace pare {

// How TensorFlow's converter sets one item of a loop's list: a slice of all that comes before it, a
// slice of all that comes after it, and the three joined. Each step of the loop would copy the
// whole list, so the item is written in place.
struct ListUpdate {
  NodeId before;
  NodeId after;
  NodeId join;

  // Those of a loop's body whose lists nothing else reads, and that it hands on in the same place.
  static std::vector<ListUpdate> find(const InferredGraph& body);

  // Does the work of all three nodes, at the turn of the join. The list must be the caller's to
  // change.
  Kernel kernel(InferredGraph& body) const;
};

}  // namespace pare
