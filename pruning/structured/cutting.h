#pragma once

#include "pruning/structured/channel_map.h"

namespace pare {

// Takes the channels that do not stay out of the main graph, which must be the one that was traced
// but for its constants' values and its biases. Of a residual branch that keeps none, only its last
// bias is left. Tensors keep their ids.
void cut_channels(Model& model, const std::vector<PrunableLayer>& layers, const ChannelMap& map,
                  const KeptChannels& kept);

}  // namespace pare
