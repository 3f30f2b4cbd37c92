#include <algorithm>
#include <bitset>
#include <map>

#include "training/data/tasks/detections.h"
#include "training/data/tasks/tally.h"

namespace pare {
namespace {

// These are COCO's.
constexpr int kThresholds = 10;
constexpr int kRecallPoints = 101;
constexpr size_t kMostDetections = 100;  // of one category in one image
// A model's detections stand in for labels from this score on.
constexpr double kConfidentScore = 0.3;

double threshold_at(int index) { return 0.5 + index * ((0.95 - 0.5) / (kThresholds - 1)); }

struct Detection {
  double score;
  int64_t image_id;
  size_t sample;
  // At each threshold: whether it has found an object, and whether it only lies in a crowd.
  std::bitset<kThresholds> is_right;
  std::bitset<kThresholds> is_ignored;
};

struct Category {
  // The best first, once sorted.
  std::vector<Detection> detections;
  // The sample of each object.
  std::vector<size_t> objects;
};

// Each detection in turn takes the free object that it overlaps most, and else any crowd.
void match(const std::vector<Box>& found, const std::vector<Box>& truth, int index,
           std::span<Detection> results) {
  std::vector<bool> is_taken(truth.size());
  for (size_t i = 0; i < found.size(); ++i) {
    std::optional<size_t> best;
    double most = threshold_at(index);
    bool is_in_crowd = false;
    for (size_t k = 0; k < truth.size(); ++k) {
      const double share = overlap(found[i], truth[k]);
      if (truth[k].is_crowd) {
        is_in_crowd |= share >= threshold_at(index);
      } else if (!is_taken[k] && share >= most) {
        best = k;
        most = share;
      }
    }
    if (best) is_taken[*best] = true;
    results[i].is_right[index] = best.has_value();
    results[i].is_ignored[index] = !best && is_in_crowd;
  }
}

// The mean, over evenly spaced recalls, of the best precision at that recall or more.
template <typename Count>
double average_precision(const std::vector<Detection>& detections, int index, double objects,
                         const Count& count_of) {
  std::vector<std::pair<double, double>> curve;  // recall and precision
  double right = 0;
  double all = 0;
  for (const Detection& detection : detections) {
    const int count = count_of(detection.sample);
    if (count == 0 || detection.is_ignored[index]) continue;
    all += count;
    if (!detection.is_right[index]) continue;
    right += count;
    curve.emplace_back(right / objects, right / all);
  }
  double sum = 0;
  double best = 0;
  for (int point = kRecallPoints - 1; point >= 0; --point) {
    for (; !curve.empty() && curve.back().first >= point * (1.0 / (kRecallPoints - 1));
         curve.pop_back())
      best = std::max(best, curve.back().second);
    sum += best;
  }
  return sum / kRecallPoints;
}

template <typename Count>
std::optional<double> mean_precision(const std::map<int32_t, Category>& categories,
                                     const Count& count_of) {
  double sum = 0;
  int terms = 0;
  for (const auto& [id, category] : categories) {
    double objects = 0;
    for (const size_t sample : category.objects) objects += count_of(sample);
    for (int index = 0; index < kThresholds && objects > 0; ++index, ++terms)
      sum += average_precision(category.detections, index, objects, count_of);
  }
  return terms > 0 ? std::optional(sum / terms) : std::nullopt;
}

class MapTally final : public Tally {
 public:
  explicit MapTally(const Model& model) : decoder_(model) {}

  Annotation answer_of(const std::vector<Array>& outputs) const override {
    return {.boxes = decoder_.decode(outputs)};
  }

  Annotation truth_of(const std::vector<Array>& outputs) const override {
    Annotation truth = answer_of(outputs);
    std::erase_if(truth.boxes, [](const Box& box) {
      return box.score < kConfidentScore || !(box.width > 0 && box.height > 0);
    });
    return truth;
  }

  void add(const Annotation& answer, const Annotation& truth) override {
    const size_t sample = alone_.size();
    std::map<int32_t, std::pair<std::vector<Box>, std::vector<Box>>> by_category;
    for (const Box& box : answer.boxes) by_category[box.category].first.push_back(box);
    for (const Box& box : truth.boxes) by_category[box.category].second.push_back(box);
    std::map<int32_t, Category> own;
    for (auto& [id, boxes] : by_category) {
      auto& [found, objects] = boxes;
      std::ranges::stable_sort(found, std::greater(), &Box::score);
      found.resize(std::min(found.size(), kMostDetections));
      Category& category = own[id];
      for (const Box& box : found)
        category.detections.push_back({box.score, truth.image_id, sample});
      for (int index = 0; index < kThresholds; ++index)
        match(found, objects, index, category.detections);
      category.objects.assign(std::ranges::count(objects, false, &Box::is_crowd), sample);
      std::ranges::copy(category.detections, std::back_inserter(categories_[id].detections));
      std::ranges::copy(category.objects, std::back_inserter(categories_[id].objects));
    }
    alone_.push_back(mean_precision(own, [](size_t) { return 1; }));
    is_sorted_ = false;
  }

  std::optional<double> score(std::span<const int> counts) const override {
    if (!is_sorted_) sort_detections();
    return mean_precision(categories_, [&](size_t sample) { return counts[sample]; });
  }

  std::optional<double> score_of(size_t sample) const override { return alone_[sample]; }

 private:
  void sort_detections() const {
    for (auto& [id, category] : categories_) {
      std::ranges::stable_sort(category.detections, {}, [](const Detection& one) {
        return std::pair(-one.score, one.image_id);
      });
    }
    is_sorted_ = true;
  }

  DetectionDecoder decoder_;
  mutable std::map<int32_t, Category> categories_;
  mutable bool is_sorted_ = false;
  std::vector<std::optional<double>> alone_;
};

}  // namespace

std::unique_ptr<Tally> make_map_tally(const Model& model) {
  return std::make_unique<MapTally>(model);
}

}  // namespace pare
