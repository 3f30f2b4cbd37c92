#pragma once

#include <optional>
#include <vector>

#include "pruning/selection.h"

// Which slices of a graph's tensors can only be removed together. A channel is one such set: an
// output channel of a layer, a neuron or an attention head, wherever it goes.
namespace pare {

struct Channel {
  static constexpr int32_t kPinned = -1;

  int32_t group = kPinned;
  int32_t index = 0;
};

// The channel at each place along one axis of a tensor. A head has many places.
struct ChannelAxis {
  int axis;
  std::vector<Channel> channels;
};

// A layer that has a group's channels among its inputs.
struct ChannelReader {
  size_t layer;
  // For each channel, its places among the layer's input channels. All have equally many.
  std::vector<std::vector<int32_t>> places;
};

// The channels that the same layers make.
struct ChannelGroup {
  int32_t size = 0;
  std::vector<size_t> makers;
  std::vector<ChannelReader> readers;
  // Whether the group is all that its one reader adds to a shortcut, so that all of it may go.
  bool is_residual_branch = false;
};

// For each group, whether each channel stays.
using KeptChannels = std::vector<std::vector<bool>>;

struct ChannelMap {
  // A constant operand that is cut like the activations that it meets.
  struct Constant {
    NodeId node;
    size_t operand;
    ChannelAxis axis;
  };

  // Follows the channels that layers make through the main graph. Those that reach an output, or an
  // op that is not known to treat each channel on its own, are pinned. So are those of the layers
  // that `may_shrink` leaves out. `layers` are all of the model's.
  static ChannelMap trace(const Model& model, const std::vector<PrunableLayer>& layers,
                          const std::vector<bool>& may_shrink);

  // By tensor. Absent for one without channels.
  std::vector<std::optional<ChannelAxis>> activations;
  std::vector<Constant> constants;
  std::vector<ChannelGroup> groups;
};

}  // namespace pare
