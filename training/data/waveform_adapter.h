#pragma once

#include "training/data/input_adapter.h"
#include "training/data/wav.h"

namespace pare {

// How an input holds sound: along one long axis, with a batch before it or channels beside it.
struct WaveformLayout {
  int time_axis;
  // kDynamic where the model takes any length.
  int frames;
  int channels = 1;
  // Whether each channel has a run of its own.
  bool channels_first = false;

  // Nothing for an input of another shape or type, such as one for spectrograms.
  static std::optional<WaveformLayout> of(const Tensor& input);
};

// Turns recordings into values for one model input, as `Samples::inputs` gives them.
class WaveformAdapter {
 public:
  // `adapter` is for that input of the model. Unless its settings have a sample rate, all clips
  // must have that of `first`. Fails if the input takes no sound, or if that rate is unlikely to be
  // its.
  WaveformAdapter(const Model& model, size_t input, InputAdapter adapter, const Sound& first);

  bool takes_any_length() const { return layout_.frames == kDynamic; }
  // Gives every clip this length from now on.
  void set_length(int frames) { layout_.frames = frames; }

  // Mixes the channels, and pads or cuts the end. Fails for another sample rate.
  Array from_sound(const Sound& sound) const;

 private:
  void require_likely_rate(const Sound& first) const;
  std::vector<float> fitted(const Sound& sound, int frames) const;

  InputAdapter adapter_;
  WaveformLayout layout_{};
  // Values along the time axis for each frame: more than one where channels alternate on it.
  int interleaved_ = 1;
  int sample_rate_;
};

}  // namespace pare
