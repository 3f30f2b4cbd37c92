#pragma once

#include <functional>
#include <limits>
#include <span>
#include <string_view>

#include "converter/graph/ops.h"

namespace pare {

// A rewrite looks at the node that makes `result`. It returns another tensor of the same type,
// shape and values, or an absent wire to leave the node alone. It only ever adds nodes: the driver
// puts the replacement in, and removes whatever that, or a declined attempt, leaves unused.
struct Rewrite {
  std::string_view name;
  Wire (*apply)(Wire result);
};

// Each is in the file of its name.
Wire remove_identity(Wire result);
Wire merge_reshapes(Wire result);
Wire sink_layout(Wire result);
Wire fuse_dilation(Wire result);
Wire fuse_padding(Wire result);
Wire recognize_activation(Wire result);
Wire fold_affine(Wire result);
Wire fuse_activation(Wire result);

std::span<const Rewrite> all_rewrites();

// Applies the rewrites to every subgraph until none fires, and merges nodes that compute the same.
// Stopping after `most` of them lets a wrong result be bisected. Returns the names of those that
// fired.
std::vector<std::string_view> optimize(Model& model,
                                       std::span<const Rewrite> rewrites = all_rewrites(),
                                       size_t most = std::numeric_limits<size_t>::max());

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
