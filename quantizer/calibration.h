#pragma once

#include "quantizer/grid.h"
#include "training/data/samples.h"

namespace pare {

// What one float activation did over the samples. Its size does not depend on their number.
struct TensorStatistics {
  // One per index of the last axis. All are infinite if a value was NaN.
  std::vector<Range> channels;
  bool has_nan = false;
  // The values seen in each channel.
  int64_t count = 0;
  // How far further samples went beyond these channels, as a share of their widths: the root mean
  // square over the channels. It is large where rare inputs have large values.
  float surprise = 0;
  // Of a part of the values. Bins are a sixteenth of an octave wide.
  std::vector<uint32_t> histogram;
  // For what a softmax reads: some whole rows, one after the other.
  std::vector<float> rows;
  // For what a softmax, ARG_MAX or ARG_MIN reads: a histogram of each row's winning value, and the
  // size of the longest row.
  std::vector<uint32_t> winners;
  int64_t longest_row = 0;

  // For a layer's output, if `measure_effects` has run: how far errors of 1 in each channel's sums
  // move the model's output. That is the diagonal of the Fisher information.
  std::vector<float> effects;

  // The most that a value differs from its bin's centre, as a share of that.
  static constexpr float kBinRadius = 1.0F / 32;

  Range range() const;
  // Adds what other samples showed.
  void merge(const TensorStatistics& other);
  // The same, and notes the surprise.
  void merge_unseen(const TensorStatistics& other);
  // As if the values had been clamped, but for the histograms.
  void clamp(const Range& bound);
  // Follows a scaling of the channels. The histogram cannot, and is dropped.
  void scale(const std::vector<float>& factors);
  void scale_effects(const std::vector<float>& factors);
  static float bin_centre(size_t bin);
};

// Runs the float model on the samples. The result is by tensor, and empty for all but the
// `observed` activations. The fewer those are, the more the runtime can fuse.
std::vector<TensorStatistics> calibrate(const Model& model, const std::vector<TensorId>& observed,
                                        const Samples& samples, int threads);

}  // namespace pare
