#include "training/data/label_matcher.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "training/data/described_outputs.h"
#include "training/data/drawing.h"
#include "training/data/metrics.h"
#include "training/data/plain_text.h"

namespace pare {
namespace {

constexpr size_t kSamplesTried = 64;
// A count is taken for more than chance if it lies this many standard deviations above it.
constexpr double kDeviations = 2;
constexpr int kImageNetWithBackground = 1001;

std::vector<int32_t> shifted(std::vector<int32_t> labels, int offset) {
  for (int32_t& label : labels) label += offset;
  return labels;
}

size_t count_distinct(const std::vector<int32_t>& labels) {
  return std::set(labels.begin(), labels.end()).size();
}

bool has_one_score(const Subgraph& graph) {
  if (graph.outputs.empty()) return false;
  const Tensor& output = graph.tensors[graph.outputs[0]];
  return (is_float(output.type) || output.is_quantized()) && element_count(output.shape) == 1 &&
         output.dynamic_axes <= 1;
}

bool ends_in_sigmoid(const Subgraph& graph) {
  return output_roles(graph)[0].kind == OutputKind::kShares;
}

}  // namespace

LabelMatcher::LabelMatcher(const Model& model, const DataOptions& options, Inputs inputs)
    : model_(model),
      options_(options),
      inputs_(std::move(inputs)),
      classes_(has_one_score(model.main()) ? 2 : class_count(model.main())) {}

std::vector<int32_t> LabelMatcher::match_file(const Labels& labels) {
  const Subgraph& graph = model_.main();
  require(classes_ || (!graph.outputs.empty() && is_index(graph.tensors[graph.outputs[0]].type)),
          "labels need a classifier, whose first output is one row of scores or a class index. "
          "Leave out --labels");
  samples_.resize(labels.indices.size());
  std::iota(samples_.begin(), samples_.end(), 0);
  require(!options_.class_order ||
              (options_.class_order == ClassOrder::kSorted && !labels.class_names.empty()),
          "--class-order is for folders, and 'sorted' for class names too. Leave it out");
  if (std::optional<Reading> reading = by_stored_names(labels)) return *reading;
  if (const std::optional<int> offset = find_offset(labels)) {
    return labels.class_names.empty() ? shifted(labels.indices, *offset)
                                      : choose_order_of_names(labels, *offset);
  }
  if (classes_ && !labels.class_names.empty()) {
    fail(
        "it has {} class names ({}), which do not fit the model's {} classes. Give class indices, "
        "or --label-offset 1 if class 0 is the background",
        labels.class_names.size(), join(labels.class_names, ", ", 5), *classes_);
  }
  const auto [lowest, highest] = std::ranges::minmax(labels.indices);
  const int64_t offset = options_.label_offset.value_or(0);
  fail(
      "it gives classes {} to {}, but the model's classes run from 0{}. Check the labels, "
      "--label-column and --label-offset",
      lowest + offset, highest + offset, classes_ ? fmt::format(" to {}", *classes_ - 1) : "");
}

// Nothing unless each of the labels' names is that of just one class in the model's metadata.
std::optional<LabelMatcher::Reading> LabelMatcher::by_stored_names(const Labels& labels) const {
  // One folder alone is more likely a wrapper, although "train" is a class too.
  if (labels.class_names.size() < 2 || options_.class_order || options_.label_offset)
    return std::nullopt;
  const std::vector<std::string> stored = class_names_of(model_, 0);
  if (classes_ != std::ssize(stored)) return std::nullopt;
  const auto key_of = [](std::string_view name) { return normalized(replaced(name, "_", " ")); };
  std::map<std::string, std::set<int32_t>> classes;
  for (int32_t index = 0; const std::string& name : stored) {
    classes[key_of(name)].insert(index);
    // As in "tench, Tinca tinca".
    classes[key_of(name.substr(0, name.find(',')))].insert(index++);
  }
  std::vector<int32_t> indices;
  for (const std::string& name : labels.class_names) {
    const std::set<int32_t>& found = classes[key_of(name)];
    if (found.size() != 1) return std::nullopt;
    indices.push_back(*found.begin());
  }
  Reading reading;
  for (const int32_t place : labels.indices) reading.push_back(indices[place]);
  return reading;
}

// One-hot columns are in the model's order, or else their headings are, once sorted.
LabelMatcher::Reading LabelMatcher::choose_order_of_names(const Labels& labels, int offset) {
  Reading given = shifted(labels.indices, offset);
  Reading sorted = given;
  if (const Labels places = Labels::in_sorted_order(labels.class_names);
      places.class_names.size() == labels.class_names.size()) {
    for (int32_t& label : sorted) label = places.indices[label - offset] + offset;
  }
  if (options_.class_order) return sorted;
  if (!classes_) return given;
  if (compare(sorted, given).is_won()) {
    log_info("{}: the model has the classes in the sorted order of their names", options_.labels);
    return sorted;
  }
  require(!is_permuted(given),
          "the model's answers follow these class names, but in another order. Give class indices, "
          "or --class-order sorted if the model is at fault");
  return given;
}

// Whether the model tells the classes apart well, but some under other numbers.
bool LabelMatcher::is_permuted(const Reading& reading) {
  constexpr size_t kFewestPerClass = 3;
  const std::vector<size_t> places = draw_from_all_classes(reading, kSamplesTried, 0);
  const size_t classes = count_distinct(reading);
  if (places.size() < kFewestPerClass * classes) return false;
  std::map<int32_t, std::map<int32_t, size_t>> confusion;
  for (const size_t place : places) ++confusion[reading[place]][answer(place)];
  std::set<int32_t> usual_answers;
  size_t as_usual = 0;
  size_t renumbered = 0;
  for (const auto& [label, answers] : confusion) {
    const auto [usual, count] =
        *std::ranges::max_element(answers, {}, [](const auto& entry) { return entry.second; });
    usual_answers.insert(usual);
    as_usual += count;
    if (usual != label) renumbered += count;
  }
  constexpr double kWell = 0.8;
  return usual_answers.size() == classes && renumbered >= 2 * kFewestPerClass &&
         static_cast<double>(as_usual) >= kWell * static_cast<double>(places.size());
}

// Names must name all classes, or their places mean nothing. Only a background may go unnamed.
bool LabelMatcher::fits(const Labels& labels, int offset) const {
  const int64_t classes = classes_.value_or(INT32_MAX);
  const int64_t named = std::ssize(labels.class_names);
  if (classes_ && named > 0)
    return offset >= 0 && (named + offset == classes || (offset == 0 && named + 1 == classes));
  const auto [lowest, highest] = std::ranges::minmax(labels.indices);
  return int64_t{lowest} + offset >= 0 && int64_t{highest} + offset < classes;
}

std::optional<int> LabelMatcher::find_offset(const Labels& labels) {
  const int offset = options_.label_offset.value_or(0);
  if (!fits(labels, offset)) return std::nullopt;
  if (options_.label_offset || !classes_) return offset;
  const size_t named = labels.class_names.size();
  const size_t known = named > 0 ? named : count_distinct(labels.indices);
  const bool lacks_one_class = known > 1 && std::cmp_equal(known + 1, *classes_);
  if (fits(labels, 1) && named != 1 && (lacks_one_class || classes_ == kImageNetWithBackground))
    return offset_for_background(labels);
  if (named > 0) return std::cmp_equal(named, *classes_) ? std::optional(0) : std::nullopt;
  if (known > 1) refuse_shifted(labels);
  return 0;
}

// The class that the labels lack may be a background that comes first, or any other.
std::optional<int> LabelMatcher::offset_for_background(const Labels& labels) {
  const Contest contest = compare(shifted(labels.indices, 1), labels.indices);
  if (contest.is_won()) {
    log_info("the model's class 0 is a background that the labels lack, so --label-offset is 1");
    return 1;
  }
  if (contest.is_lost()) return 0;
  if (!labels.class_names.empty()) return std::nullopt;
  const bool labels_a_background =
      classes_ == kImageNetWithBackground && std::ranges::min(labels.indices) == 0;
  require(contest.wins <= contest.losses && !(labels_a_background && contest.losses == 0),
          "the model has {} classes, which is one more than the labels seem to know. Give "
          "--label-offset 1 if its class 0 is the background, and otherwise --label-offset 0",
          *classes_);
  return 0;
}

void LabelMatcher::refuse_shifted(const Labels& labels) {
  for (const int offset : {1, -1}) {
    if (!fits(labels, offset)) continue;
    const Contest contest = compare(shifted(labels.indices, offset), labels.indices);
    require(!contest.is_won() || 2 * contest.wins <= contest.tried,
            "the labels seem to be off by one: the model gets {} of {} samples right, and {} with "
            "--label-offset={}. Give that, or --label-offset=0",
            contest.losses, contest.tried, contest.wins, offset);
  }
}

std::optional<LabelMatcher::FolderLabels> LabelMatcher::match_folders(
    const std::vector<std::string>& files) {
  if (!classes_) return std::nullopt;
  const std::vector<ClassFolders> depths = find_class_folders(files);
  for (const ClassFolders& folders : depths) {
    samples_ = folders.files;
    if (std::optional<Reading> reading = choose_reading(folders))
      return FolderLabels{folders.files, std::move(*reading)};
  }
  const auto is_below = [](const std::string& file) { return file.find('/') != std::string::npos; };
  if (std::ranges::any_of(files, is_below)) {
    log_info("{}: the subfolders are not the model's {} classes, so they are not labels",
             options_.data, *classes_);
  }
  return std::nullopt;
}

std::vector<LabelMatcher::Reading> LabelMatcher::readings_of(const ClassFolders& folders) {
  std::vector<Labels> orders;
  if (folders.by_number && options_.class_order != ClassOrder::kSorted) {
    Labels numbered = *folders.by_number;
    // Folders 1 to N for N classes.
    const auto [lowest, highest] = std::ranges::minmax(numbered.indices);
    if (!options_.label_offset && lowest == 1 && highest == classes_ &&
        std::cmp_equal(count_distinct(numbered.indices), highest))
      numbered.indices = shifted(numbered.indices, -1);
    orders.push_back(numbered);
  }
  if (options_.class_order != ClassOrder::kNumeric) orders.push_back(folders.by_name);
  std::vector<Reading> readings;
  for (const Labels& labels : orders) {
    const std::optional<int> offset = find_offset(labels);
    if (offset && (readings.empty() || readings[0] != shifted(labels.indices, *offset)))
      readings.push_back(shifted(labels.indices, *offset));
  }
  return readings;
}

std::optional<LabelMatcher::Reading> LabelMatcher::choose_reading(const ClassFolders& folders) {
  if (std::optional<Reading> reading = by_stored_names(folders.by_name)) return reading;
  const std::vector<Reading> readings = readings_of(folders);
  if (readings.empty()) return std::nullopt;
  if (options_.class_order) return readings[0];
  if (has_one_score(model_.main()) && !ends_in_sigmoid(model_.main())) {
    // It is a logit only if it falls on both sides of zero. Otherwise it is an age or a price.
    std::set<int32_t> answers;
    for (const size_t place : draw_from_all_classes(readings[0], kSamplesTried, 0))
      answers.insert(answer(place));
    if (answers.size() == 1) return std::nullopt;
  }
  if (readings.size() == 2) {
    const Contest contest = compare(readings[0], readings[1]);
    if (contest.is_won()) return readings[0];
    if (contest.is_lost()) {
      log_info("{}: the model has the folders in sorted order, where 10 comes before 2",
               options_.data);
      return readings[1];
    }
    log_warning(
        "{}: the folders are not used as labels, since the model's answers do not show their "
        "order. Give --class-order numeric, or --class-order sorted if 10 comes before 2 as in "
        "Keras",
        options_.data);
    return std::nullopt;
  }
  if (is_permuted(readings[0])) {
    log_warning(
        "{}: the folders are not used as labels, since the model has its classes in another order. "
        "Give --labels, or --class-order if the model is at fault",
        options_.data);
    return std::nullopt;
  }
  // More folders than this do not match the number of classes by coincidence.
  constexpr size_t kMostByCoincidence = 5;
  const size_t count = folders.by_name.class_names.size();
  const bool is_sure = count > kMostByCoincidence && std::cmp_greater_equal(count + 1, *classes_);
  if (is_sure || !is_unrelated(readings[0])) return readings[0];
  log_warning(
      "{}: the folders {} are not used as labels, since the model's answers match them no better "
      "than chance. If they are its classes, give --class-order or --labels",
      options_.data, join(folders.by_name.class_names, ", ", kMostByCoincidence));
  return std::nullopt;
}

// Chance is the agreement that two independent raters would have, as in Cohen's kappa.
bool LabelMatcher::is_unrelated(const Reading& reading) {
  constexpr size_t kFewestTelling = 16;
  if (reading.size() < kFewestTelling) return false;
  const std::vector<size_t> places = draw_from_all_classes(reading, kSamplesTried, 0);
  const auto tried = static_cast<double>(places.size());
  std::map<int32_t, double> label_shares;
  for (const size_t place : places) label_shares[reading[place]] += 1 / tried;
  std::set<int32_t> answers;
  double hits = 0;
  double by_chance = 0;
  for (const size_t place : places) {
    answers.insert(answer(place));
    hits += answer(place) == reading[place] ? 1 : 0;
    by_chance += label_shares[answer(place)];
  }
  // A model with one answer says nothing about the folders.
  const double deviation = std::sqrt(std::max(by_chance * (1 - by_chance / tried), 0.0));
  return answers.size() > 1 && label_shares.size() > 1 && hits < tried &&
         hits <= by_chance + kDeviations * deviation;
}

// The sign test.
bool LabelMatcher::Contest::is_won() const {
  return wins > losses && wins - losses >= kDeviations * std::sqrt(wins + losses);
}

LabelMatcher::Contest LabelMatcher::compare(const Reading& first, const Reading& second) {
  Contest contest;
  for (const size_t place : draw_from_all_classes(second, kSamplesTried, 0)) {
    if (first[place] == second[place]) continue;
    ++contest.tried;
    if (answer(place) == first[place]) ++contest.wins;
    if (answer(place) == second[place]) ++contest.losses;
  }
  return contest;
}

int32_t LabelMatcher::answer(size_t place) {
  const size_t sample = samples_[place];
  if (answers_.contains(sample)) return answers_[sample];
  const std::vector<Array> inputs = inputs_(sample);
  if (!interpreter_) interpreter_.emplace(make_interpreter(model_, {}, shapes_of(inputs)));
  std::vector<float> scores = run_real(*interpreter_, inputs)[0].to_vector<float>();
  // One score is that of class 1: a probability, or else a logit.
  if (scores.size() == 1) scores.insert(scores.begin(), ends_in_sigmoid(model_.main()) ? 0.5F : 0);
  return answers_[sample] = static_cast<int32_t>(std::ranges::max_element(scores) - scores.begin());
}

}  // namespace pare
