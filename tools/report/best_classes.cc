#include "tools/report/best_classes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "training/data/described_outputs.h"
#include "training/data/feed.h"
#include "training/data/output_kind.h"

namespace pare {
namespace {

constexpr size_t kBoxSides = 4;

// The places of the highest scores, from the best down.
std::vector<size_t> best_of(std::span<const float> scores, size_t most) {
  require(std::ranges::none_of(scores, [](float score) { return std::isnan(score); }),
          "its scores hold NaN. Check the preprocessing, or give -o to save them");
  std::vector<size_t> places(scores.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, std::greater(), [&](size_t place) { return scores[place]; });
  places.resize(std::min(most, places.size()));
  return places;
}

// Whether it is a row of scores, or one for each frame or place in the batch.
bool has_scores(const OutputRole& role, const Array& values, bool has_names, bool is_one_sample) {
  const int rank = rank_of(values.shape);
  if (values.size() == 0 || role.kind == OutputKind::kChoices || role.is_selection) return false;
  const int64_t rows = rank == 0 ? 1 : values.size() / values.shape.back();
  // More axes make a map of the picture, or a row for each anchor.
  if (rows > 1 && !(is_one_sample && rows == values.shape[0])) return false;
  return has_names || role.kind != OutputKind::kValues || values.size() == 1;
}

}  // namespace

BestClasses::BestClasses(const Model& model, const std::vector<Array>& outputs, size_t most,
                         bool is_one_sample)
    : most_(most) {
  const Subgraph& graph = model.main();
  const std::vector<OutputRole> roles = output_roles(graph);
  const std::optional<DetectionOutputs> detections = detection_outputs(graph);
  std::vector<Array> reals;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool is_number =
        outputs[i].type != DataType::kString && outputs[i].type != DataType::kComplex64;
    reals.push_back(is_number ? dequantize(outputs[i], graph.tensors[graph.outputs[i]].quantization)
                              : Array::vector<float>({}));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::vector<std::string> names = class_names_of(model, i);
    const size_t first = entries_.size();
    if (detections) {
      if (i == detections->classes) add_detections(graph, reals);
    } else if (roles[i].kind == OutputKind::kChoices && reals[i].size() == 1) {
      entries_.push_back({i, outputs[i].to_vector<int64_t>()[0]});
    } else if (has_scores(roles[i], reals[i], !names.empty(), is_one_sample)) {
      add_scores(i, reals[i]);
    }
    for (Entry& entry : std::span(entries_).subspan(first)) {
      if (entry.index >= 0 && entry.index < std::ssize(names)) entry.name = names[entry.index];
    }
  }
  require(detections || !entries_.empty(),
          "none of its outputs is one row of class scores. Give -o, the folder to save them in");
}

void BestClasses::add_scores(size_t output, const Array& scores) {
  const std::span<const float> values = scores.as<float>();
  std::vector<float> means(scores.shape.empty() ? 1 : scores.shape.back());
  const size_t rows = values.size() / means.size();
  for (size_t i = 0; i < values.size(); ++i)
    means[i % means.size()] += values[i] / static_cast<float>(rows);
  for (const size_t place : best_of(means, most_))
    entries_.push_back({output, static_cast<int64_t>(place), means[place]});
}

void BestClasses::add_detections(const Subgraph& graph, const std::vector<Array>& reals) {
  const DetectionOutputs places = *detection_outputs(graph);
  const std::span<const float> boxes = reals[places.boxes].as<float>();
  const std::span<const float> classes = reals[places.classes].as<float>();
  const std::span<const float> scores = reals[places.scores].as<float>();
  require(classes.size() == scores.size() && boxes.size() == kBoxSides * scores.size(),
          "its boxes, classes and scores are not as many as each other. Give -o to save them");
  for (const size_t place : best_of(scores, most_)) {
    const std::span<const float> box = boxes.subspan(kBoxSides * place, kBoxSides);
    // Places that the detector has not filled are zero.
    if (scores[place] != 0)
      entries_.push_back(
          {places.classes, std::lround(classes[place]), scores[place], {box.begin(), box.end()}});
  }
}

Json BestClasses::to_json() const {
  Json list = Json::array();
  for (const Entry& entry : entries_) {
    list.push_back({{"output", entry.output},
                    {"index", entry.index},
                    {"name", entry.name.empty() ? Json() : Json(entry.name)},
                    {"score", entry.score ? Json(*entry.score) : Json()}});
    if (!entry.box.empty()) list.back()["box"] = entry.box;
  }
  return list;
}

void BestClasses::print() const {
  if (entries_.empty()) return print_line("nothing was detected");
  const bool has_several = entries_.front().output != entries_.back().output;
  const bool has_boxes = !entries_.front().box.empty();
  const bool has_names = std::ranges::any_of(entries_, [](auto& one) { return !one.name.empty(); });
  const auto shown = [&](std::vector<std::string> cells) {
    if (!has_boxes) cells.pop_back();
    if (!has_names) cells.erase(cells.begin() + 3);
    if (!has_several) cells.erase(cells.begin());
    return cells;
  };
  Table table(shown({"output", "class", "score", "name", "top, left, bottom, right"}));
  for (const Entry& entry : entries_) {
    table.add_row(shown({std::to_string(entry.output), std::to_string(entry.index),
                         entry.score ? fmt::format("{:.4f}", *entry.score) : "", entry.name,
                         fmt::format("{:.3f}", fmt::join(entry.box, ", "))}));
  }
  table.print();
}

}  // namespace pare
