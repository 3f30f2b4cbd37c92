#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "runtime/base/array.h"

namespace pare {

// What a model is scored by, where the user says so.
enum class Metric { kTop1, kMap, kMiou, kCosine, kPsnr, kR2 };

// As on the command line and in JSON.
inline constexpr std::array kMetricNames = {"top1", "map", "miou", "cosine", "psnr", "r2"};
inline const char* name_of(Metric metric) { return kMetricNames.at(static_cast<size_t>(metric)); }
// Whether it is about places in an image, which a crop would move.
inline bool needs_whole_images(std::optional<Metric> metric) {
  return metric == Metric::kMap || metric == Metric::kMiou;
}

// In a mask, for pixels that do not count.
inline constexpr int32_t kIgnoredPixel = -1;

// An object in an image.
struct Box {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
  int32_t category = 0;
  // Of one that was found.
  double score = 1;
  // Of one that was annotated: it covers many objects, and finding them counts for nothing.
  bool is_crowd = false;
};

// The right answer for a sample, where that is more than one class.
struct Annotation {
  // What the first output should be, or a mask of [height, width] classes.
  Array values;
  // In shares of the image's sides.
  std::vector<Box> boxes;
  // Orders detections whose scores are equal.
  int64_t image_id = 0;
};

// By the sample's index. Safe to call from several threads.
using Annotations = std::function<Annotation(size_t)>;

}  // namespace pare
