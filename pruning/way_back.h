#pragma once

#include <map>

#include "pruning/selection.h"

namespace pare {

// What pruning has done, in terms of the variables of the model that was converted.
struct PrunedVariables {
  // Those that have changed, by name and in their own layout. Each one that was pruned also has a
  // NAME/mask, which is true where a weight stays.
  std::map<std::string, Array> arrays;
  // The constants whose change no variables could hold.
  std::vector<std::string> lost;

  // `pruned` comes from `dense` with its tensor ids, and that from a source that was converted with
  // the way back kept. `layers` are the names of those that were pruned.
  static PrunedVariables of(const Model& pruned, const Model& dense,
                            const std::vector<std::string>& layers);
};

}  // namespace pare
