#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string_view>

#include "graph/builder.h"

// The one driver of rewrites, for the converter, the targets and the quantizer.
namespace pare {

// Looks at the node whose first output is `first`. It returns tensors of the same types, shapes and
// values as that node's outputs, or none to leave the node alone. It only ever adds nodes: the
// driver puts the replacements in, and removes whatever that, or a declined attempt, leaves unused.
struct Rewrite {
  std::string_view name;
  Wires (*apply)(Wire first);
  // If set, it sees only nodes of this op.
  std::optional<Op> op = std::nullopt;
};

struct SweepOptions {
  // If set, only nodes that it accepts are rewritten.
  std::function<bool(Wire first)> selects;
  // Whether the nodes that a rewrite adds are rewritten in turn.
  bool visits_added = false;
  // Whether a replacement takes over the range that training recorded for the old tensor.
  bool keeps_ranges = false;
  // Stopping after this many lets a wrong result be bisected.
  size_t most = std::numeric_limits<size_t>::max();
};

// Visits the nodes in the order in which they run, and applies to each the first rewrite that
// fires. New tensors take the old ones' names. Returns the names of the rewrites that fired.
// Errors name the node.
std::vector<std::string_view> sweep(Builder& builder, std::span<const Rewrite> rewrites,
                                    const SweepOptions& options = {});

// For `selects`.
inline bool gives_floats(Wire first) { return first.type() == DataType::kFloat32; }

// Makes a Rewrite's `apply` from a function for nodes of one output, which declines with an absent
// wire.
template <Wire (*rewrite)(Wire)>
Wires on_one_output(Wire first) {
  if (first.producer()->outputs.size() != 1) return {};
  const Wire replacement = rewrite(first);
  return replacement ? Wires{replacement} : Wires();
}

}  // namespace pare
