#pragma once

#include "quantizer/calibration.h"
#include "quantizer/placement.h"

// A sentinel is a huge value that only has to lose: an attention mask of -1e9 before a softmax, or
// the lowest float around a max pool's input. It would take up a tensor's whole grid.
namespace pare {

// Works back from softmax, max, sigmoid and their kin to the interval of each tensor beyond which
// all values act alike. Where that is far less than what the tensor spans, its statistics are cut
// to it, so that 8 bits saturate there. Constants are cut likewise, in new tensors; nodes stay as
// they are. Returns the activations that were cut.
std::vector<TensorId> bound_sentinels(Subgraph& graph, const NodeRecipes& recipes,
                                      std::vector<TensorStatistics>& statistics);

// For where there are no samples: whether the tensor is a constant of one huge value.
bool is_sentinel(const Tensor& tensor);

}  // namespace pare
