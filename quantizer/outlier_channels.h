#pragma once

#include "quantizer/calibration.h"
#include "quantizer/channel_scales.h"
#include "quantizer/placement.h"

namespace pare {

// A model before its channels were shrunk. Refitting towards it wins back part of what that lost.
struct Unshrunk {
  Model model;
  // For each tensor with shrunk channels: what brings its old values closest to its new ones.
  std::map<TensorId, ChannelScales> scales;

  // Old values of a tensor, in its new units.
  Array in_new_units(TensorId id, const Array& values) const;
};

// On one grid, a few output channels with large weights leave the others only a step or two. This
// scales those channels down, and the weights that read them up, as far as the others gain more
// than they lose. Unlike equalization it changes the float results a little, as it moves the point
// at which an activation saturates.
Unshrunk shrink_outlier_channels(Model& model, const NodeRecipes& recipes,
                                 const std::vector<TensorStatistics>& statistics,
                                 const Samples& samples, int threads);

}  // namespace pare
