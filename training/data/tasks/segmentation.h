#pragma once

#include "runtime/model/model.h"

namespace pare {

// Reads a segmenter's first output as a mask.
class MaskDecoder {
 public:
  // Fails unless that output is a picture of scores, or of classes.
  explicit MaskDecoder(const Model& model);

  // Absent if the output holds classes and not their scores.
  std::optional<int32_t> class_count() const { return class_count_; }
  // From its real values: int32 classes of [height, width].
  Array decode(const Array& output) const;

 private:
  bool is_channels_first_ = false;
  std::optional<int32_t> class_count_;
  // Of a single score, above which a pixel is of class 1.
  float threshold_ = 0;
};

// Takes the nearest pixel.
Array resized_mask(const Array& mask, int32_t height, int32_t width);

}  // namespace pare
