#include "training/data/tasks/segmentation.h"

#include <algorithm>
#include <map>

#include "training/data/output_kind.h"
#include "training/data/tasks/tally.h"

namespace pare {
namespace {

struct Areas {
  double common = 0;
  double either = 0;
};
using ClassAreas = std::map<int32_t, Areas>;

// Classes that are neither found nor labelled do not count, as in Keras.
std::optional<double> mean_iou(const ClassAreas& classes) {
  if (classes.empty()) return std::nullopt;
  double sum = 0;
  for (const auto& [id, areas] : classes) sum += areas.common / areas.either;
  return sum / static_cast<double>(classes.size());
}

class MiouTally final : public Tally {
 public:
  explicit MiouTally(const Model& model) : decoder_(model) {}

  Annotation answer_of(const std::vector<Array>& outputs) const override {
    return {decoder_.decode(outputs[0])};
  }

  void add(const Annotation& answer, const Annotation& truth) override {
    const Array sized = resized_mask(answer.values, truth.values.shape[0], truth.values.shape[1]);
    const std::span<const int32_t> found = sized.as<int32_t>();
    const std::span<const int32_t> wanted = truth.values.as<int32_t>();
    ClassAreas& classes = samples_.emplace_back();
    // Neighbours are mostly alike, so they are counted in runs.
    for (size_t first = 0, end = 0; first < found.size(); first = end) {
      while (end < found.size() && found[end] == found[first] && wanted[end] == wanted[first])
        ++end;
      if (wanted[first] == kIgnoredPixel) continue;
      const auto length = static_cast<double>(end - first);
      classes[wanted[first]].either += length;
      (found[first] == wanted[first] ? classes[found[first]].common
                                     : classes[found[first]].either) += length;
    }
  }

  std::optional<double> score(std::span<const int> counts) const override {
    ClassAreas all;
    for (size_t i = 0; i < samples_.size(); ++i) {
      if (counts[i] == 0) continue;
      for (const auto& [id, areas] : samples_[i]) {
        all[id].common += counts[i] * areas.common;
        all[id].either += counts[i] * areas.either;
      }
    }
    return mean_iou(all);
  }

  std::optional<double> score_of(size_t sample) const override {
    return mean_iou(samples_[sample]);
  }

 private:
  MaskDecoder decoder_;
  std::vector<ClassAreas> samples_;
};

// Pictures are mostly square, and mostly have more pixels along a side than classes.
bool has_channels_first(const Tensor& output) {
  const Shape& shape = output.shape;
  if (shape.size() < 4 || output.signature()[1] == kDynamic || shape[1] == shape[2]) return false;
  return output.signature()[3] == kDynamic || shape[2] == shape[3] || shape[1] < shape[3];
}

}  // namespace

MaskDecoder::MaskDecoder(const Model& model) {
  const Subgraph& graph = model.main();
  require(!graph.outputs.empty(), "the model has no outputs to score");
  const Tensor& output = graph.tensors[graph.outputs[0]];
  require((output.shape.size() == 3 || output.shape.size() == 4) && output.shape[0] == 1,
          "its first output, of the shape {}, is not one picture, so --metric miou cannot read it",
          to_string(output.shape));
  is_channels_first_ = has_channels_first(output);
  const OutputKind kind = output_roles(graph)[0].kind;
  if (kind == OutputKind::kChoices) return;
  class_count_ =
      std::max(output.shape.size() == 3 ? 1 : output.shape[is_channels_first_ ? 1 : 3], 2);
  threshold_ = kind == OutputKind::kShares ? 0.5F : 0;  // after or before a sigmoid
}

Array MaskDecoder::decode(const Array& output) const {
  const int first = is_channels_first_ ? 2 : 1;
  const Shape sides = {output.shape[first], output.shape[first + 1]};
  const int64_t pixels = element_count(sides);
  require(pixels > 0 && output.size() > 0, "its first output is empty");
  const int64_t channels = output.size() / pixels;
  if (!class_count_) {
    require(channels == 1, "its first output has several classes for each pixel");
    return Array::of(sides, output.to_vector<int32_t>());
  }
  const std::vector<float> scores = output.to_vector<float>();
  std::vector<int32_t> classes(pixels);
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const auto score = [&](int64_t c) {
      return scores[is_channels_first_ ? c * pixels + pixel : pixel * channels + c];
    };
    if (channels == 1) classes[pixel] = score(0) > threshold_ ? 1 : 0;
    for (int32_t c = 1; c < channels; ++c)
      classes[pixel] = score(c) > score(classes[pixel]) ? c : classes[pixel];
  }
  return Array::of(sides, std::move(classes));
}

Array resized_mask(const Array& mask, int32_t height, int32_t width) {
  const auto nearest = [](int64_t place, int64_t from, int64_t to) {
    return (2 * place + 1) * from / (2 * to);
  };
  std::vector<int32_t> classes;
  classes.reserve(static_cast<size_t>(height) * width);
  for (int32_t y = 0; y < height; ++y) {
    const int32_t* row = &mask.as<int32_t>()[nearest(y, mask.shape[0], height) * mask.shape[1]];
    for (int32_t x = 0; x < width; ++x) classes.push_back(row[nearest(x, mask.shape[1], width)]);
  }
  return Array::of({height, width}, std::move(classes));
}

std::unique_ptr<Tally> make_miou_tally(const Model& model) {
  return std::make_unique<MiouTally>(model);
}

}  // namespace pare
