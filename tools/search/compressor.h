#pragma once

#include <map>
#include <memory>

#include "pruning/pruner.h"
#include "tools/search/settings.h"

namespace pare {

// Makes the model that some settings describe. The same settings always give the same bytes,
// whatever was made before.
class Compressor {
 public:
  // `usual` has the samples to fit on, and all else that the settings do not speak of. Its target
  // may be one for pruning.
  Compressor(Model source, QuantizeOptions usual);

  // Fails if the settings do not suit the model.
  Model make(const Settings& settings);

 private:
  // What one way of pruning has measured, and its latest result.
  struct Pruning {
    PruneOptions options;
    std::optional<PruningSetup> setup;
    std::unique_ptr<Pruner> pruner;
    std::optional<std::pair<double, Model>> latest;
  };
  const Model& pruned(const Settings& settings);

  Model source_;
  QuantizeOptions usual_;
  // By whether it is structured.
  std::map<bool, Pruning> prunings_;
};

}  // namespace pare
