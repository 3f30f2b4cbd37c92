#pragma once

#include <map>
#include <vector>

#include "pruning/structured/channel_map.h"

namespace pare {

// Chooses how many channels of each group stay.
class WidthPlanner {
 public:
  // `map` must outlive this.
  WidthPlanner(const Model& model, const std::vector<PrunableLayer>& layers, const ChannelMap& map);

  // The greatest share of the model's multiplies that can be removed.
  double most_removable() const;
  // Removes at least that share. `losses[group][count]` is the loss if that many stay. Each move is
  // the one that costs the least for a multiply.
  std::vector<int32_t> plan(double share, const std::vector<std::vector<double>>& losses) const;

 private:
  // For each group, the share of an axis that its channels take.
  using Shares = std::map<int32_t, double>;
  struct Work {
    double multiplies;
    Shares outputs;
    Shares inputs;
  };

  int32_t narrower(size_t group, int32_t count) const;
  double remaining_share(const Shares& shares, const std::vector<int32_t>& counts) const;
  double multiplies_with(std::vector<int32_t> counts) const;

  const ChannelMap& map_;
  std::vector<Work> work_;
  // For each group, the outputs of each of its readers.
  std::vector<std::vector<Shares>> readers_outputs_;
  std::vector<int32_t> sizes_;
};

// Of all subgraphs, at the shapes that they declare.
int64_t total_multiplies(const Model& model);

}  // namespace pare
