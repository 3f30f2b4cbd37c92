#pragma once

#include <functional>
#include <limits>
#include <span>
#include <string_view>

#include "graph/ops.h"
#include "graph/rewrite.h"

namespace pare {

// The optional rewrites, each in the file of its name. They return a replacement for `result`, or
// an absent wire.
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

}  // namespace pare
