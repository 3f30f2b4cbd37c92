#pragma once

#include <vector>

#include "pruning/importance.h"
#include "pruning/structured/channel_map.h"
#include "pruning/watcher.h"

namespace pare {

// What one reader sees of a group's channels. A channel's several places count as more samples.
struct ReaderStatistics {
  // How much an error of 1 in each channel costs, through this reader.
  std::vector<float> costs;
  // These are empty without samples. The means have a row for each of a channel's places.
  Matrix covariance;
  Matrix means;

  // From the weights alone. `importance` may be null.
  static ReaderStatistics weigh(const Model& model, const PrunableLayer& layer,
                                const ChannelReader& reader, const Importance* importance);
  void observe(Watcher& dense, const PrunableLayer& layer, const ChannelReader& reader);
  // Gives the channels that stay the work of the others, as far as they predict them, and the bias
  // their mean. The others' weights become zero. The layer must have a bias of its own.
  void fold(Model& model, const PrunableLayer& layer, const ChannelReader& reader,
            const std::vector<bool>& kept, int threads) const;
};

// A group's channels, from the one that is missed most.
struct ChannelRanking {
  std::vector<int32_t> order;
  // The loss if only the first 0, 1, ... all of them stay.
  std::vector<double> losses;

  // By pivoted Cholesky: each next channel is the one whose part that those before it do not
  // predict costs most. So a channel that repeats another comes last, however large it is.
  static ChannelRanking of(const std::vector<ReaderStatistics>& readers);

  std::vector<bool> first(int32_t count) const;
};

}  // namespace pare
