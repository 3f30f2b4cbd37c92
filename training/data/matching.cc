#include "training/data/matching.h"

#include <algorithm>
#include <cmath>

namespace pare {
namespace {

using Row = std::span<const double>;

// The axis that counts rows: the one in which the shapes differ, or else the first longer than 1.
size_t row_axis(const Shape& a, const Shape& b) {
  const size_t differing = std::ranges::mismatch(a, b).in1 - a.begin();
  if (differing < a.size()) return differing;
  const size_t longer = std::ranges::find_if(a, [](int32_t size) { return size != 1; }) - a.begin();
  return longer < a.size() ? longer : 0;
}

std::vector<Row> rows_of(const std::vector<double>& values, size_t length) {
  std::vector<Row> rows;
  for (size_t start = 0; start < values.size(); start += length)
    rows.push_back(Row(values).subspan(start, length));
  return rows;
}

// Looks only near `place` in a long list, whose rows move little, to bound the time.
Row nearest_row(Row row, size_t place, const std::vector<Row>& others, Row zeros) {
  constexpr size_t kReach = 256;
  Row best = zeros;
  double least = INFINITY;
  place = std::min(place, others.size());
  for (size_t i = place - std::min(place, kReach); i < std::min(place + kReach, others.size());
       ++i) {
    double distance = 0;
    for (size_t k = 0; k < row.size(); ++k)
      distance += (row[k] - others[i][k]) * (row[k] - others[i][k]);
    if (distance >= least) continue;
    least = distance;
    best = others[i];
  }
  return best;
}

struct ScoredBox {
  std::array<float, 4> box;  // top, left, bottom, right
  float label;
  float score;

  float area() const { return (box[2] - box[0]) * (box[3] - box[1]); }
};

std::vector<ScoredBox> detections_of(const std::vector<Array>& outputs,
                                     const DetectionOutputs& places) {
  const std::vector<float> boxes = outputs[places.boxes].to_vector<float>();
  const std::vector<float> classes = outputs[places.classes].to_vector<float>();
  const std::vector<float> scores = outputs[places.scores].to_vector<float>();
  std::vector<ScoredBox> found;
  for (size_t i = 0; i < std::min({boxes.size() / 4, classes.size(), scores.size()}); ++i) {
    if (scores[i] <= 0) continue;
    found.push_back({.box = {boxes[4 * i], boxes[4 * i + 1], boxes[4 * i + 2], boxes[4 * i + 3]},
                     .label = classes[i],
                     .score = scores[i]});
  }
  return found;
}

bool are_same_object(const ScoredBox& a, const ScoredBox& b) {
  constexpr float kLeastOverlap = 0.5F;  // intersection over union, as in PASCAL VOC
  constexpr float kLeastScoreRatio = 0.5F;
  const float height = std::min(a.box[2], b.box[2]) - std::max(a.box[0], b.box[0]);
  const float width = std::min(a.box[3], b.box[3]) - std::max(a.box[1], b.box[1]);
  const float common = std::max(height, 0.0F) * std::max(width, 0.0F);
  return a.label == b.label && common >= kLeastOverlap * (a.area() + b.area() - common) &&
         std::min(a.score, b.score) >= kLeastScoreRatio * std::max(a.score, b.score);
}

}  // namespace

std::pair<Array, Array> match_rows(const Array& got, const Array& expected) {
  if (expected.shape.empty()) return {got, expected};
  const auto axis = static_cast<int>(row_axis(got.shape, expected.shape));
  const int64_t length = element_count(expected.shape, axis + 1, rank_of(expected.shape));
  require(got.shape.size() == expected.shape.size() &&
              length == element_count(got.shape, axis + 1, rank_of(got.shape)),
          "an output has shape {} in one model and {} in the other, so they cannot be compared",
          to_string(got.shape), to_string(expected.shape));
  const std::vector<double> got_values = got.to_vector<double>();
  const std::vector<double> expected_values = expected.to_vector<double>();
  const std::vector<Row> ours = rows_of(got_values, length);
  const std::vector<Row> theirs = rows_of(expected_values, length);
  const std::vector<double> zeros(length);
  const size_t count = std::max(ours.size(), theirs.size());
  std::vector<double> a;
  std::vector<double> b;
  for (size_t i = 0; i < count; ++i) {
    const bool is_surplus = i >= theirs.size();
    std::ranges::copy(is_surplus ? ours[i] : nearest_row(theirs[i], i, ours, zeros),
                      std::back_inserter(a));
    std::ranges::copy(is_surplus ? nearest_row(ours[i], i, theirs, zeros) : theirs[i],
                      std::back_inserter(b));
  }
  const Shape& shape = ours.size() > theirs.size() ? got.shape : expected.shape;
  return {Array::of(shape, std::move(a)), Array::of(shape, std::move(b))};
}

std::optional<double> unmatched_detections(const std::vector<Array>& got,
                                           const std::vector<Array>& expected,
                                           const DetectionOutputs& places) {
  // The list is filled up with guesses of like scores, which the least change replaces with others.
  // So a detection counts by how far its score lies above the last one of a full list.
  const size_t capacity = expected[places.scores].size();
  double total = 0;
  double unmatched = 0;
  const auto look_for = [&](const std::vector<ScoredBox>& these,
                            const std::vector<ScoredBox>& those) {
    const bool is_full = these.size() == capacity && capacity > 1;
    const float floor = is_full ? std::ranges::min(these, {}, &ScoredBox::score).score : 0;
    for (const ScoredBox& detection : these) {
      const auto is_same = [&](const ScoredBox& other) {
        return are_same_object(detection, other);
      };
      total += detection.score - floor;
      if (std::ranges::none_of(those, is_same)) unmatched += detection.score - floor;
    }
  };
  const std::vector<ScoredBox> ours = detections_of(got, places);
  const std::vector<ScoredBox> theirs = detections_of(expected, places);
  look_for(ours, theirs);
  look_for(theirs, ours);
  return total > 0 ? std::optional(unmatched / total) : std::nullopt;
}

}  // namespace pare
