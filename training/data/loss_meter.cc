#include "training/data/loss_meter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "training/data/matching.h"

namespace pare {
namespace {

constexpr Estimate kAllLost = {100, 100};
// With fewer samples, one near tie would decide the result, so those count for little.
constexpr size_t kFewestForExactAgreement = 30;
// Fewer samples say too little about how answers vary.
constexpr size_t kFewestForVariance = 8;
// Where one class wins more often than this, agreeing on it shows little.
constexpr double kMostShareOfOneClass = 0.9;
// An answer is constant if it has kept less than this share of its variance.
constexpr double kLeastVarianceKept = 0.05;
// Answers whose spread is a smaller share of their size are constant in the source already. Seeded
// inputs may all lie in a corner of what a model is made for, so beside rounding they must show a
// wider one.
constexpr double kLeastSpread = 1e-4;
constexpr double kLeastSeededSpread = 0.05;
// Errors up to this share of an output come from the order of float sums.
constexpr double kFloatPrecision = 1e-4;
// So that rounding around an expected zero is no loss.
constexpr double kSmallestMagnitude = 1e-6;

bool has_classes(OutputKind kind) {
  return kind == OutputKind::kProbabilities || kind == OutputKind::kLogProbabilities;
}

bool has_rows(OutputKind kind) {
  return has_classes(kind) || kind == OutputKind::kVector || kind == OutputKind::kChoices;
}

std::vector<double> numbers_of(const Array& values) {
  if (values.type != DataType::kComplex64) return values.to_vector<double>();
  return {values.data.as<float>().begin(), values.data.as<float>().end()};
}

// From 0 for a tie to 1: how clearly the source prefers `best` to `chosen` in a row of scores.
double preference(std::span<const float> row, int64_t best, int64_t chosen, OutputKind kind) {
  // Logits that are this share of their row's standard deviation apart are no tie.
  constexpr double kClearGap = 0.5;
  // Neither are probabilities in this ratio, where a row has too few values for a deviation.
  constexpr double kClearLogRatio = 0.5;
  constexpr size_t kFewestForDeviation = 4;
  constexpr float kLeastProbability = 1e-12F;
  const auto logit = [&](float value) -> double {
    return kind == OutputKind::kProbabilities ? std::log(std::max(value, kLeastProbability))
                                              : value;
  };
  double sum = 0;
  double squares = 0;
  for (const float value : row) {
    sum += logit(value);
    squares += logit(value) * logit(value);
  }
  const auto count = static_cast<double>(row.size());
  double clear =
      kClearGap * std::sqrt(std::max(squares / count - sum * sum / (count * count), 0.0));
  if (row.size() < kFewestForDeviation)
    clear = has_classes(kind) ? kClearLogRatio : kClearGap * std::sqrt(squares / count);
  const double gap = logit(row[best]) - logit(row[chosen]);
  return gap < clear ? gap / clear : gap > 0;
}

// The logits behind rows of probabilities, with a mean of zero in each row.
std::vector<double> centred_logits(const Array& rows, OutputKind kind) {
  constexpr double kLeastProbability = 1e-30;
  std::vector<double> logits = rows.to_vector<double>();
  if (kind == OutputKind::kProbabilities) {
    for (double& value : logits) value = std::log(std::max(value, kLeastProbability));
  }
  const int32_t width = rows.shape.back();
  for (auto row = logits.begin(); row != logits.end(); row += width) {
    const double mean = std::accumulate(row, row + width, 0.0) / width;
    std::for_each(row, row + width, [&](double& value) { value -= mean; });
  }
  return logits;
}

double largest_share(const std::map<int64_t, int64_t>& counts, int64_t total) {
  int64_t most = 0;
  for (const auto& [choice, count] : counts) most = std::max(most, count);
  return static_cast<double>(most) / static_cast<double>(std::max<int64_t>(total, 1));
}

double error_of(const ValueErrors::Part& part, int64_t values) {
  const double floor = kSmallestMagnitude * kSmallestMagnitude * static_cast<double>(values);
  return part.noise == 0 ? 0 : std::sqrt(part.noise / std::max(part.signal, floor));
}

Estimate capped(double share, double factor) {
  return {100 * std::min(share, 1.0), 100 * std::min(share * factor, 1.0)};
}

bool rounds_to_8_bits(const Subgraph& graph) {
  return std::ranges::any_of(graph.tensors, &Tensor::is_quantized) ||
         std::ranges::count(graph.nodes, Op::FAKE_QUANT, &Node::op) > 0;
}

// The share of an answer's movement between inputs that is lost. On pruned image classifiers, its
// square comes close to the agreement that is lost on real samples.
Estimate lost_response(const ValueErrors::Part& part, double factor) {
  const double lost = part.noise_variation / part.expected_variation;
  return capped(lost * lost, factor * factor);
}

}  // namespace

const char* name_of(Measure measure) {
  constexpr std::array kNames = {"top-1",    "agreement", "detections",      "relative error",
                                 "variance", "response",  "constant answer", "NaN or infinity",
                                 "mAP",      "mIoU",      "cosine",          "PSNR",
                                 "R2"};
  return kNames.at(static_cast<size_t>(measure));
}

std::string OutputLoss::describe() const {
  const std::string place = fmt::format("{}output '{}'", part.empty() ? "" : part + " of ", name);
  if (measure == Measure::kConstant)
    return fmt::format("all 100 points in {}, whose answer no longer follows the input", place);
  if (measure == Measure::kNotFinite)
    return fmt::format("all 100 points in {}, which has NaN or infinity in place of numbers",
                       place);
  return fmt::format("{:.2f} points of {} (at most {:.2f}) in {}", estimate.points,
                     name_of(measure), estimate.at_most, place);
}

std::vector<int64_t> chosen_classes(const Array& output, OutputKind kind) {
  if (kind == OutputKind::kChoices) return output.to_vector<int64_t>();
  const std::vector<float> scores = output.to_vector<float>();
  const int64_t width = output.shape.empty() ? 1 : output.shape.back();
  const float threshold = kind == OutputKind::kShares ? 0.5F : 0;  // after or before a sigmoid
  std::vector<int64_t> classes;
  for (auto row = scores.begin(); row != scores.end(); row += width)
    classes.push_back(width == 1 ? *row > threshold : std::max_element(row, row + width) - row);
  return classes;
}

LossMeter::LossMeter(const Subgraph& source, const Subgraph& result, bool is_seeded)
    : is_seeded_(is_seeded),
      is_rounded_(rounds_to_8_bits(source) || rounds_to_8_bits(result)),
      detections_(detection_outputs(source)) {
  const std::vector<OutputRole> roles = output_roles(source);
  for (size_t i = 0; i < roles.size(); ++i) {
    const Tensor& output = source.tensors[source.outputs[i]];
    Output& added = outputs_.emplace_back(
        Output{.name = output.name, .role = roles[i], .values = ValueErrors(output)});
    if (roles[i].joined_axis.value_or(added.values.axis()) != added.values.axis())
      added.joined_values.emplace(output, roles[i].joined_axis);
    if (is_seeded && has_classes(roles[i].kind)) added.logits.emplace(output);
  }
  constexpr int kMostPictureChannels = 4;
  require(!roles.empty(), "the model has no outputs to score");
  const Shape& first = source.tensors[source.outputs[0]].shape;
  is_per_pixel_ = first.size() == 4;
  has_class_axis_ = first.size() > 2 && first.back() > kMostPictureChannels &&
                    (!is_per_pixel_ || first[1] > kMostPictureChannels);
}

void LossMeter::add(const std::vector<Array>& got, const std::vector<Array>& expected,
                    std::optional<int32_t> label) {
  ++samples_;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Output& output = outputs_[i];
    const bool needs_matching = output.role.is_selection || got[i].size() != expected[i].size();
    const auto [ours, theirs] =
        needs_matching ? match_rows(got[i], expected[i])
                       : std::pair(Array{got[i].type, expected[i].shape, got[i].data}, expected[i]);
    output.values.add(numbers_of(ours), numbers_of(theirs), theirs.shape);
    if (output.joined_values)
      output.joined_values->add(numbers_of(ours), numbers_of(theirs), theirs.shape);
    if (output.logits && theirs.size() > 0) add_logits(output, ours, theirs);
    const bool may_choose = (i == 0 || theirs.size() == 1) && theirs.type != DataType::kComplex64;
    if ((has_rows(output.role.kind) || may_choose) && theirs.size() > 0)
      add_choices(output, ours, theirs);
  }
  if (label) {
    const auto is_right = [&](const Array& output) {
      const std::vector<int64_t> classes = chosen_classes(output, outputs_[0].role.kind);
      return !classes.empty() && classes[0] == *label ? 1 : 0;
    };
    lost_labels_.add(is_right(expected[0]) - is_right(got[0]));
  }
  if (!detections_) return;
  if (const std::optional<double> share = unmatched_detections(got, expected, *detections_))
    unmatched_.add(*share);
}

void LossMeter::add_logits(Output& output, const Array& got, const Array& expected) {
  constexpr double kStepsOf8Bits = 256;
  const OutputKind kind = output.role.kind;
  output.logits->add(centred_logits(got, kind), centred_logits(expected, kind), expected.shape);
  output.has_fine_probabilities |= std::ranges::any_of(numbers_of(got), [](double value) {
    return value * kStepsOf8Bits != std::round(value * kStepsOf8Bits);
  });
}

void LossMeter::add_choices(Output& output, const Array& got, const Array& expected) {
  const OutputKind kind = output.role.kind;
  const std::vector<int64_t> ours = chosen_classes(got, kind);
  const std::vector<int64_t> theirs = chosen_classes(expected, kind);
  const std::vector<float> scores = expected.to_vector<float>();
  const size_t width = scores.size() / theirs.size();
  double changed = 0;
  double clearly_changed = 0;
  for (size_t row = 0; row < theirs.size(); ++row) {
    ++output.choices[ours[row]];
    ++output.expected_choices[theirs[row]];
    if (ours[row] == theirs[row]) continue;
    ++changed;
    clearly_changed += width == 1 ? 1
                                  : preference(std::span(scores).subspan(row * width, width),
                                               theirs[row], ours[row], kind);
  }
  output.rows += std::ssize(theirs);
  output.changed.add(changed / static_cast<double>(theirs.size()));
  output.clearly_changed.add(clearly_changed / static_cast<double>(theirs.size()));
}

// Values that rise and fall together, as in a forecast, swap places at the least error. Class
// scores change their winner about as often as the error is large beside their spread.
bool LossMeter::has_ties_of_a_regression(const Output& output) {
  constexpr double kMostChangesPerError = 6;
  constexpr double kFewestChanges = 8;
  const ValueErrors::Part all = output.values.whole();
  const double changed = output.changed.mean();
  return all.expected_variation > 0 &&
         changed * static_cast<double>(output.rows) >= kFewestChanges &&
         changed > kMostChangesPerError * std::sqrt(all.noise / all.expected_variation);
}

bool LossMeter::is_judged_by_choices(size_t index) const {
  const Output& output = outputs_[index];
  if (output.rows == 0) return false;
  if (has_labels(index)) return true;
  // One sigmoid is a classifier of two classes.
  if (output.role.kind == OutputKind::kShares)
    return std::cmp_equal(output.values.compared(), samples_);
  if (output.role.kind == OutputKind::kVector) return !has_ties_of_a_regression(output);
  return has_rows(output.role.kind);
}

bool LossMeter::varies_enough(const ValueErrors::Part& part) const {
  const double least_spread = is_seeded_ && is_rounded_ ? kLeastSeededSpread : kLeastSpread;
  return samples_ >= kFewestForVariance &&
         part.expected_variation > least_spread * least_spread * part.signal;
}

std::vector<ValueErrors::Part> LossMeter::judged_parts(size_t index) const {
  const Output& output = outputs_[index];
  const OutputKind kind = output.role.kind;
  std::vector<ValueErrors::Part> parts = {output.values.whole()};
  if (has_classes(kind) || has_labels(index) || kind == OutputKind::kShares) return parts;
  std::ranges::move(output.values.parts(), std::back_inserter(parts));
  if (output.joined_values)
    std::ranges::move(output.joined_values->parts(), std::back_inserter(parts));
  return parts;
}

bool LossMeter::is_seen_to_vary(size_t index) const {
  const Output& output = outputs_[index];
  if (is_judged_by_choices(index) &&
      (output.choices.size() == 1 || output.expected_choices.size() == 1))
    return false;
  return std::ranges::all_of(judged_parts(index),
                             [&](const ValueErrors::Part& part) { return varies_enough(part); });
}

std::vector<OutputLoss> LossMeter::choice_losses(size_t index) const {
  // A class that the source chooses this seldom may vanish by chance.
  constexpr double kFewestOtherChoices = 3;
  constexpr double kLeastOtherShare = 0.01;
  const Output& output = outputs_[index];
  if (!is_judged_by_choices(index)) return {};
  const auto rows = static_cast<double>(output.rows);
  const double others = 1 - largest_share(output.expected_choices, output.rows);
  if (!is_seeded_ && output.choices.size() == 1 && others >= kLeastOtherShare &&
      std::round(others * rows) >= kFewestOtherChoices)
    return {{.measure = Measure::kConstant, .estimate = kAllLost}};
  const double choices = rows / static_cast<double>(output.changed.count());
  Estimate estimate = output.changed.as_share(choices);
  if (is_seeded_) estimate = output.clearly_changed.as_share(choices);
  if (has_labels(index)) estimate = lost_labels_.as_share();
  if (samples_ < kFewestForExactAgreement)
    estimate.points = std::min(estimate.points, 100 * output.clearly_changed.mean());
  return {
      {.measure = has_labels(index) ? Measure::kTop1 : Measure::kAgreement, .estimate = estimate}};
}

std::vector<OutputLoss> LossMeter::value_losses(size_t index) const {
  const Output& output = outputs_[index];
  const OutputKind kind = output.role.kind;
  if (kind == OutputKind::kChoices) return {};
  // Agreement speaks for a row only if it is known to hold classes, or its winners vary as theirs
  // do.
  const bool winners_vary =
      is_judged_by_choices(index) &&
      largest_share(output.expected_choices, output.rows) <= kMostShareOfOneClass;
  const bool is_classifier = has_classes(kind) || has_labels(index);
  const bool variance_tells =
      output.role.is_embedding && !is_seeded_ && varies_enough(output.values.whole());
  const bool counts_error =
      !winners_vary && !variance_tells && !has_labels(index) && !(is_seeded_ && is_classifier);
  // A sure classifier's probabilities are all near 1, and 8 bits rightly round them to that.
  const bool has_one_winner = is_seeded_ ? !winners_vary : output.expected_choices.size() == 1;
  const bool may_saturate = is_classifier && has_one_winner;
  // One value more or less in a selection moves all that follow it to another column, and seeded
  // inputs give no sign of how much a column should vary.
  const bool is_seeded_selection = is_seeded_ && output.role.is_selection;

  const double factor = output.values.noise_by_sample().greatest_factor();
  std::vector<OutputLoss> losses;
  for (const ValueErrors::Part& part : judged_parts(index)) {
    const auto add = [&](Measure measure, Estimate estimate) {
      losses.push_back({.part = part.name, .measure = measure, .estimate = estimate});
    };
    const double error = error_of(part, output.values.compared());
    // On seeded inputs, a part may be small only because nothing in them calls for it.
    if (counts_error && (part.name.empty() || !is_seeded_))
      add(Measure::kError, capped(error, std::sqrt(factor)));
    if (error <= kFloatPrecision || !varies_enough(part) || may_saturate) continue;
    if (part.variation < kLeastVarianceKept * part.expected_variation) {
      add(Measure::kConstant, kAllLost);
    } else if (is_classifier || (is_seeded_selection && !part.name.empty())) {
      continue;
    } else if (!is_seeded_) {
      add(Measure::kVariance, capped(part.noise / part.expected_variation, factor));
    } else if (!is_rounded_ || part.noise_variation >= part.expected_variation) {
      add(Measure::kResponse, lost_response(part, factor));
    }
  }
  return losses;
}

// A classifier may give one answer to all seeded inputs, ruined or not. Its logits still move.
std::vector<OutputLoss> LossMeter::logit_losses(size_t index) const {
  const Output& output = outputs_[index];
  if (!output.has_fine_probabilities) return {};
  const ValueErrors::Part all = output.logits->whole();
  if (!varies_enough(all) || error_of(all, 0) <= kFloatPrecision) return {};
  const double factor = output.logits->noise_by_sample().greatest_factor();
  return {{.measure = Measure::kResponse, .estimate = lost_response(all, factor)}};
}

std::vector<OutputLoss> LossMeter::losses() const {
  std::vector<OutputLoss> worst;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    std::vector<OutputLoss> all;
    if (output.values.has_new_nans()) {
      all = {{.measure = Measure::kNotFinite, .estimate = kAllLost}};
    } else if (output.role.kind == OutputKind::kDetections) {
      if (i == detections_->boxes && unmatched_.count() > 0)
        all = {{.measure = Measure::kDetections, .estimate = unmatched_.as_share()}};
    } else if (output.values.compared() > 0) {
      all = choice_losses(i);
      std::ranges::move(value_losses(i), std::back_inserter(all));
      std::ranges::move(logit_losses(i), std::back_inserter(all));
    }
    if (all.empty()) continue;
    OutputLoss loss = std::ranges::max(all, {}, [](const OutputLoss& one) {
      return std::pair(one.estimate.points, one.measure == Measure::kConstant);
    });
    for (const OutputLoss& other : all)
      loss.estimate.at_most = std::max(loss.estimate.at_most, other.estimate.at_most);
    loss.output = i;
    loss.name = output.name;
    // Equal choices may be luck, since they hide how near the scores behind them came.
    loss.is_unchanged = output.role.kind != OutputKind::kChoices &&
                        relative_error(i) <= kFloatPrecision && loss.estimate.points < 1;
    loss.is_seen_to_vary = is_seen_to_vary(i);
    worst.push_back(std::move(loss));
  }
  return worst;
}

std::optional<double> LossMeter::agreement() const {
  const Output& output = outputs_[0];
  const bool may_hold_logits = output.role.kind == OutputKind::kValues && output.rows > 0 &&
                               has_class_axis_ && (is_per_pixel_ || output.values.parts().empty());
  if (!is_judged_by_choices(0) && !may_hold_logits) return std::nullopt;
  return 1 - output.changed.mean();
}

double LossMeter::relative_error(size_t output) const {
  const ValueErrors& values = outputs_[output].values;
  const ValueErrors::Part whole = values.whole();
  if (values.has_new_nans()) return INFINITY;
  return whole.signal == 0 && whole.noise > 0 ? 1 : error_of(whole, 0);
}

}  // namespace pare
