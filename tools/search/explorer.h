#pragma once

#include <functional>

#include "tools/search/trials.h"

namespace pare {

// What a search is for. With a limit on the loss that is the smallest file. With only one on the
// size, it is the least loss.
struct Goal {
  std::optional<size_t> most_bytes;
  bool seeks_smallest = true;

  bool fits(const CompressionTrial& trial) const {
    return trial.refusal.empty() && trial.bytes <= most_bytes.value_or(SIZE_MAX);
  }
};

// Asks for trials, the cheap and likely ones first: types, then mixes of two, then pruning. Each
// choice follows from the trials before it, so a resumed search takes the same way. `rank_nodes`
// gives what `rank_weighted_nodes` does. `target` may be null.
void explore(Trials& trials, const Goal& goal, const Target* target,
             const std::function<std::vector<std::string>()>& rank_nodes);

}  // namespace pare
