#include "training/data/tasks/detections.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/text.h"

namespace pare {
namespace {

// As Ultralytics validates its models.
constexpr float kLeastScore = 0.001F;
constexpr double kSuppressingOverlap = 0.7;
constexpr size_t kMostCandidates = 30'000;
constexpr size_t kMostBoxes = 300;
// A row of an exporter that has suppressed by itself: two corners, a score and a class.
constexpr int32_t kFinishedRow = 6;
constexpr int32_t kMostFinishedRows = 1000;
// Shares of a side may reach a little beyond 1, and pixels reach far beyond this.
constexpr double kLargestShare = 4;

std::vector<std::string> names_of_output(const Model& model, TensorId id) {
  std::vector<std::string> names = {model.main().tensors[id].name};
  for (const Signature& signature : model.signatures) {
    for (const NamedTensor& output : signature.outputs) {
      if (signature.subgraph == 0 && output.tensor == id) names.push_back(output.name);
    }
  }
  return names;
}

// The one output of this rank with the word in a name. "raw" ones come before the suppression.
std::optional<size_t> output_named(const Model& model, std::string_view word, size_t rank) {
  std::vector<size_t> found;
  for (size_t i = 0; i < model.main().outputs.size(); ++i) {
    const TensorId id = model.main().outputs[i];
    const std::string names = lowercase(join(names_of_output(model, id)));
    if (model.main().tensors[id].shape.size() == rank && names.find(word) != std::string::npos &&
        names.find("raw_") == std::string::npos)
      found.push_back(i);
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

std::optional<DetectionOutputs> lists_by_name(const Model& model) {
  const auto boxes = output_named(model, "box", 3);
  const auto classes = output_named(model, "class", 2);
  const auto scores = output_named(model, "score", 2);
  if (!boxes || !classes || !scores || classes == scores) return std::nullopt;
  return DetectionOutputs{*boxes, *classes, *scores};
}

// One output of [1, N, 4] and two of [1, N].
std::optional<DetectionOutputs> lists_by_shape(const Subgraph& graph) {
  std::vector<size_t> boxes;
  std::vector<size_t> lists;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Shape& shape = graph.tensors[graph.outputs[i]].shape;
    if (shape.size() == 3 && shape[2] == 4) boxes.push_back(i);
    if (shape.size() == 2 && shape[1] > 1) lists.push_back(i);
  }
  if (boxes.size() != 1 || lists.size() != 2) return std::nullopt;
  return DetectionOutputs{boxes[0], lists[0], lists[1]};
}

bool is_whole(float value) { return value == std::floor(value); }

int32_t category_of(float value) {
  constexpr float kMostClasses = 1e9F;
  return std::abs(value) < kMostClasses ? static_cast<int32_t>(std::lround(value)) : -1;
}

// Of YOLO's grids, with strides from 8 to 32, or to 64 in the large models.
bool is_cell_count(int64_t count, int64_t height, int64_t width) {
  int64_t cells = 0;
  for (const int64_t stride : {8, 16, 32, 64}) {
    cells += ((height + stride - 1) / stride) * ((width + stride - 1) / stride);
    if (stride >= 32 && cells == count) return true;
  }
  return false;
}

// Greedy, within each class.
std::vector<Box> suppressed(std::vector<Box> candidates) {
  std::ranges::stable_sort(candidates, std::greater(), &Box::score);
  candidates.resize(std::min(candidates.size(), kMostCandidates));
  std::vector<Box> kept;
  for (const Box& box : candidates) {
    const auto hides_it = [&](const Box& better) {
      return better.category == box.category && overlap(box, better) > kSuppressingOverlap;
    };
    if (std::ranges::none_of(kept, hides_it)) kept.push_back(box);
    if (kept.size() == kMostBoxes) break;
  }
  return kept;
}

}  // namespace

double overlap(const Box& found, const Box& object) {
  const double width = std::min(found.left + found.width, object.left + object.width) -
                       std::max(found.left, object.left);
  const double height = std::min(found.top + found.height, object.top + object.height) -
                        std::max(found.top, object.top);
  if (!(width > 0 && height > 0)) return 0;
  const double common = width * height;
  const double own = found.width * found.height;
  return common / (object.is_crowd ? own : own + object.width * object.height - common);
}

DetectionDecoder::DetectionDecoder(const Model& model) : lists_(detection_outputs(model.main())) {
  constexpr int32_t kMostChannels = 4;
  const Subgraph& graph = model.main();
  const Shape input = graph.inputs.empty() ? Shape() : graph.tensors[graph.inputs[0]].shape;
  if (input.size() == 4) {
    const int first = input[3] > kMostChannels ? 2 : 1;
    height_ = input[first];
    width_ = input[first + 1];
  }
  if (!lists_) lists_ = lists_by_name(model);
  are_lists_known_ = lists_.has_value();
  if (!lists_) lists_ = lists_by_shape(graph);
  if (lists_ || (graph.outputs.size() == 1 && graph.tensors[graph.outputs[0]].shape.size() == 3))
    return;
  std::vector<std::string> shapes;
  for (const TensorId id : graph.outputs) shapes.push_back(to_string(graph.tensors[id].shape));
  fail(
      "its outputs, of the shapes {}, are not those of an SSD with its post-processing or of a "
      "YOLO, so --metric map cannot read them. Export it with its boxes decoded",
      join(shapes));
}

std::vector<Box> DetectionDecoder::decode(const std::vector<Array>& outputs) const {
  return lists_ ? decode_lists(outputs) : decode_rows(outputs[0]);
}

void DetectionDecoder::scale_pixels(std::vector<Box>& boxes) const {
  const auto is_in_pixels = [](const Box& box) {
    return std::max(box.left + box.width / 2, box.top + box.height / 2) > kLargestShare;
  };
  if (std::ranges::none_of(boxes, is_in_pixels)) return;
  require(height_ > 1 && width_ > 1,
          "its boxes are in pixels, but its input has no fixed size. Convert it with --input "
          "NAME=D0,D1,...");
  for (Box& box : boxes)
    box = {box.left / width_,    box.top / height_, box.width / width_,
           box.height / height_, box.category,      box.score};
}

std::vector<Box> DetectionDecoder::decode_lists(const std::vector<Array>& outputs) const {
  const std::vector<float> corners = outputs[lists_->boxes].to_vector<float>();
  std::vector<float> classes = outputs[lists_->classes].to_vector<float>();
  std::vector<float> scores = outputs[lists_->scores].to_vector<float>();
  require(
      corners.size() == 4 * scores.size() && classes.size() == scores.size(),
      "its lists of boxes, classes and scores differ in length, so --metric map cannot read them");
  if (!are_lists_known_ && !std::ranges::all_of(classes, is_whole)) std::swap(classes, scores);
  std::vector<Box> boxes;
  for (size_t i = 0; i < scores.size(); ++i) {
    const double top = corners[4 * i];
    const double left = corners[4 * i + 1];
    // Lists are padded with zeros.
    if (scores[i] > 0)
      boxes.push_back({left, top, corners[4 * i + 3] - left, corners[4 * i + 2] - top,
                       category_of(classes[i]), scores[i]});
  }
  scale_pixels(boxes);
  return boxes;
}

std::vector<Box> DetectionDecoder::decode_rows(const Array& output) const {
  constexpr int64_t kAnchors = 3;
  const std::vector<float> values = output.to_vector<float>();
  const Shape& shape = output.shape;
  const auto counts_cells = [&](int64_t size) { return is_cell_count(size, height_, width_); };
  const auto counts_anchors = [&](int64_t size) {
    return size % kAnchors == 0 && counts_cells(size / kAnchors);
  };
  const auto counts_boxes = [&](int64_t size) {
    return counts_cells(size) || counts_anchors(size);
  };
  const bool is_finished =
      shape[2] == kFinishedRow && shape[1] <= kMostFinishedRows && !counts_boxes(shape[1]);
  const bool is_transposed =
      !is_finished && !counts_boxes(shape[1]) && (counts_boxes(shape[2]) || shape[1] < shape[2]);
  const int64_t rows = shape[is_transposed ? 2 : 1];
  const int64_t columns = shape[is_transposed ? 1 : 2];
  // Up to YOLOv7 there are anchors, and each row says how likely it holds any object.
  const bool has_objectness = counts_boxes(rows) ? counts_anchors(rows) : !is_transposed;
  const int64_t first_class = has_objectness ? 5 : 4;
  require(columns > first_class, "its output of the shape {} has no room for boxes and classes",
          to_string(shape));
  std::vector<Box> boxes;
  for (int64_t row = 0; row < rows; ++row) {
    const auto at = [&](int64_t column) -> double {
      return values[is_transposed ? column * rows + row : row * columns + column];
    };
    if (is_finished) {
      if (at(4) > 0)
        boxes.push_back({at(0), at(1), at(2) - at(0), at(3) - at(1),
                         category_of(static_cast<float>(at(5))), at(4)});
      continue;
    }
    for (int64_t column = first_class; column < columns; ++column) {
      const double score = at(column) * (has_objectness ? at(4) : 1);
      if (score > kLeastScore)
        boxes.push_back({at(0) - at(2) / 2, at(1) - at(3) / 2, at(2), at(3),
                         static_cast<int32_t>(column - first_class), score});
    }
  }
  scale_pixels(boxes);
  return is_finished ? boxes : suppressed(std::move(boxes));
}

}  // namespace pare
