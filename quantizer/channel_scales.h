#pragma once

#include "quantizer/calibration.h"
#include "quantizer/weights.h"
#include "training/layer.h"

// Choosing how to scale a tensor's channels, so that one 8-bit grid suits them all.
namespace pare {

// A channel becomes (value - offset) * factor. Each list is empty if it would gain too little.
struct ChannelScales {
  std::vector<float> factors;
  std::vector<float> offsets;

  float offset(int64_t channel) const { return offsets.empty() ? 0 : offsets[channel]; }
  Range of(int64_t channel, const Range& range) const {
    return {(range.min - offset(channel)) * factors[channel],
            (range.max - offset(channel)) * factors[channel]};
  }
};

// What each channel may span on other inputs. Scaled channels all reach to the ends of the grid, so
// each needs more room than the samples showed.
std::vector<Range> expected_ranges(const TensorStatistics& seen);

// A layer that reads the tensor.
struct ReadingLayer {
  PatchLayer layer;
  RealLayer* real;
  bool has_channel_scales = false;
  int bits = 8;

  // Changes its weights and bias, so that it gives on the scaled input what it gave before.
  void make_up_for(const ChannelScales& scales) const;
  // For each input channel, the largest weight that reads it, and the sum of their squares.
  std::vector<float> input_peaks() const;
  std::vector<float> input_squares() const;
};

// What the input gains, the weights lose. These scales have the least predicted error from both.
ChannelScales scales_for_input(const TensorStatistics& seen, std::span<const ReadingLayer> readers);

// For a layer with a scale for each channel of its weights, which lose nothing.
ChannelScales scales_for_output(const TensorStatistics& seen, bool may_shift);

}  // namespace pare
