#pragma once

#include <optional>
#include <vector>

#include "training/data/output_kind.h"
#include "training/data/tasks/annotations.h"

namespace pare {

// Intersection over union. For a crowd it is the share of `found` that lies in it.
double overlap(const Box& found, const Box& object);

// Reads a detector's outputs as boxes. docs/metrics.md lists the layouts.
class DetectionDecoder {
 public:
  // Fails if the outputs are in none of them.
  explicit DetectionDecoder(const Model& model);

  // From the outputs' real values. The boxes are in shares of the input's sides.
  std::vector<Box> decode(const std::vector<Array>& outputs) const;

 private:
  std::vector<Box> decode_lists(const std::vector<Array>& outputs) const;
  std::vector<Box> decode_rows(const Array& output) const;
  void scale_pixels(std::vector<Box>& boxes) const;

  // Boxes, classes and scores each in a list of their own. Otherwise one output holds all.
  std::optional<DetectionOutputs> lists_;
  // Whether the names of the lists say which is which, or only their values do.
  bool are_lists_known_ = false;
  int32_t height_ = 0;
  int32_t width_ = 0;
};

}  // namespace pare
