#pragma once

#include <vector>

#include "runtime/base/buffer.h"

namespace pare {

struct Sound {
  // In Hz.
  int sample_rate = 0;
  int channels = 0;
  // One frame after the other, each with all its channels. Integers are scaled to [-1, 1).
  std::vector<float> values;

  int frames() const { return static_cast<int>(values.size()) / channels; }
};

// Whether the file starts as a WAV file does.
bool is_wav(const Buffer& file);
// Fails if the file is damaged, cut short, compressed or empty.
Sound decode_wav(const Buffer& file);

}  // namespace pare
