#pragma once

#include <optional>
#include <vector>

#include "training/data/feed.h"

namespace pare {

// How pixels or a recording become a model's input.
struct Preprocessing {
  // What pixel values 0 and 255 become.
  std::optional<ValueRange> range;
  // (value - mean) / std, after `range`, with one value or one per channel of the model's input.
  std::vector<float> mean;
  std::vector<float> std;
  bool bgr = false;
  // The share of the shorter side that a central crop keeps. 0 stretches the whole image.
  std::optional<float> crop;
  // Of the sound that the model was trained on, in Hz.
  std::optional<int> sample_rate;

  bool operator==(const Preprocessing&) const = default;

  // Whether it says what pixel values become.
  bool scales_pixels() const { return range || !mean.empty() || !std.empty(); }
  // Fails for settings that make no sense, such as an empty range.
  void validate() const;

  // These settings, completed by those that `model` has stored. Fails if they change a part of the
  // stored formula and are silent about the rest, which could then be meant to stay or to go.
  // Standard metadata has settings for each input. Without `input`, only those that all share
  // count.
  Preprocessing completed_from(const Model& model, std::optional<size_t> input = {}) const;
  // Stores the settings in the model's metadata, so that later commands need not repeat them. If it
  // has standard metadata, that is made to agree.
  void store_in(Model& model) const;

  // The real value of a pixel in one of the model's input channels.
  float value_of(float pixel, size_t channel) const;
  // The least and greatest value that any pixel can get.
  ValueRange extremes() const;
};

}  // namespace pare
