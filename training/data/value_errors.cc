#include "training/data/value_errors.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pare {
namespace {

// Up to this many columns are each a quantity of their own: coordinates, colours, predictions.
constexpr size_t kMostSingleColumns = 16;
// Among more, a new part starts where magnitudes, in order, step up by this factor.
constexpr double kGapBetweenParts = 4;
// Parts lie side by side. Groups that alternate more often than this are features of one kind.
constexpr int kMostRuns = 6;
// Scores lie from 0 to 1, and most of them near 0. Classes that are seldom seen would each look
// ruined, so they are judged together.
constexpr double kHighestMeanScore = 0.05;
// Beside values of this size, such as coordinates in pixels, all from 0 to 1 is taken for a score.
constexpr double kLeastCoordinate = 16;
constexpr int kScoreGroup = 0;
// Fewer values, or fewer that are not zero, may be small by chance.
constexpr int64_t kFewestValuesInPart = 16;

// The last axis, unless the output has its channels first, as in YOLO's [1, 84, 8400].
int axis_of_parts(const Shape& shape) {
  constexpr int kChannelsFirstRatio = 4;
  const int last = rank_of(shape) - 1;
  if (last < 2 || shape[1] < 2) return last;
  const bool is_long =
      shape[last] == kDynamic || (std::cmp_greater(shape[last], kMostSingleColumns) &&
                                  shape[last] / kChannelsFirstRatio >= shape[1]);
  return is_long ? 1 : last;
}

// How many stretches of neighbouring columns the groups form, if the scores are left out.
int count_runs(std::vector<int> groups) {
  std::erase(groups, kScoreGroup);
  return static_cast<int>(std::unique(groups.begin(), groups.end()) - groups.begin());
}

// One quiet column amid others of one kind is a seldom-active feature, and no part of its own.
void absorb_lone_quiet_columns(std::vector<int>& groups) {
  for (size_t i = 1; i + 1 < groups.size(); ++i) {
    if (groups[i - 1] == groups[i + 1] && groups[i] < groups[i - 1]) groups[i] = groups[i - 1];
  }
}

std::string describe_columns(const std::vector<int>& groups, int group) {
  const size_t first = std::ranges::find(groups, group) - groups.begin();
  const size_t last = groups.rend() - std::find(groups.rbegin(), groups.rend(), group) - 1;
  return first == last ? fmt::format("column {}", first)
                       : fmt::format("columns {} to {}", first, last);
}

}  // namespace

ValueErrors::ValueErrors(const Tensor& output, std::optional<int> axis) {
  const Shape shape = output.signature();
  axis_ = axis.value_or(axis_of_parts(shape));
  columns_.resize(axis_ >= 0 && output.type != DataType::kComplex64 ? std::max(shape[axis_], 1)
                                                                    : 1);
}

void ValueErrors::add(std::span<const double> got, std::span<const double> expected,
                      const Shape& shape) {
  if (noise_by_sample_.count() == 0) {
    shape_ = shape;
    sums_.resize(got.size());
    expected_sums_.resize(got.size());
  }
  has_variation_ &= shape == shape_;
  const bool has_axis = axis_ >= 0 && axis_ < rank_of(shape);
  stride_ = has_axis ? std::max<int64_t>(element_count(shape, axis_ + 1, rank_of(shape)), 1) : 1;
  double noise = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const double wanted = expected[i];
    if (!std::isfinite(wanted) || !std::isfinite(got[i])) {
      has_variation_ = false;
      expects_nans_ |= std::isnan(wanted);
      if (std::isfinite(wanted)) ++not_finite_;
      continue;
    }
    const double error = (got[i] - wanted) * (got[i] - wanted);
    Column& column = columns_[column_of(i)];
    ++column.count;
    column.zeros += wanted == 0 ? 1 : 0;
    column.is_within_unit &= wanted >= 0 && wanted <= 1;
    column.sum += wanted;
    column.signal += wanted * wanted;
    column.energy += got[i] * got[i];
    column.noise += error;
    noise += error;
    if (!has_variation_) continue;
    sums_[i] += got[i];
    expected_sums_[i] += wanted;
  }
  compared_ += std::ranges::count_if(expected, [](double value) { return std::isfinite(value); });
  noise_by_sample_.add(noise);
}

bool ValueErrors::has_new_nans() const {
  constexpr int64_t kValuesPerEdgeCase = 10;
  return not_finite_ > (expects_nans_ ? compared_ / kValuesPerEdgeCase : 0);
}

std::vector<int> ValueErrors::group_columns() const {
  const bool is_narrow = columns_.size() <= kMostSingleColumns;
  const bool has_coordinates = std::ranges::any_of(columns_, [](const Column& column) {
    return column.signal > kLeastCoordinate * kLeastCoordinate * static_cast<double>(column.count);
  });
  const auto is_score = [&](const Column& column) {
    if (!column.is_within_unit) return false;
    const bool is_low = column.sum <= kHighestMeanScore * static_cast<double>(column.count);
    // A ReLU's quiet features are low too, but unlike scores they are often zero.
    return is_narrow ? is_low : has_coordinates || (is_low && column.zeros == 0);
  };
  std::vector<int> groups(columns_.size(), kScoreGroup);
  std::vector<size_t> others;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (!is_score(columns_[i])) others.push_back(i);
  }
  std::ranges::stable_sort(others, {}, [&](size_t i) { return columns_[i].signal; });
  int group = kScoreGroup;
  for (size_t k = 0; k < others.size(); ++k) {
    const bool starts_part = k == 0 || is_narrow ||
                             columns_[others[k]].signal > kGapBetweenParts * kGapBetweenParts *
                                                              columns_[others[k - 1]].signal;
    if (starts_part) ++group;
    groups[others[k]] = group;
  }
  if (is_narrow) return groups;
  if (count_runs(groups) > kMostRuns) {
    for (const size_t i : others) groups[i] = kScoreGroup + 1;
  }
  absorb_lone_quiet_columns(groups);
  return groups;
}

std::vector<ValueErrors::Part> ValueErrors::sum_by_group(const std::vector<int>& groups) const {
  std::vector<Part> parts(std::ranges::max(groups) + 1);
  for (size_t i = 0; i < columns_.size(); ++i) {
    Part& part = parts[groups[i]];
    part.signal += columns_[i].signal;
    part.noise += columns_[i].noise;
    if (!has_variation_) continue;
    part.expected_variation += columns_[i].signal;
    part.variation += columns_[i].energy;
    part.noise_variation += columns_[i].noise;
  }
  const auto samples = static_cast<double>(noise_by_sample_.count());
  for (size_t i = 0; has_variation_ && i < sums_.size(); ++i) {
    Part& part = parts[groups[column_of(i)]];
    part.expected_variation -= expected_sums_[i] * expected_sums_[i] / samples;
    part.variation -= sums_[i] * sums_[i] / samples;
    part.noise_variation -= std::pow(sums_[i] - expected_sums_[i], 2) / samples;
  }
  return parts;
}

ValueErrors::Part ValueErrors::whole() const {
  return sum_by_group(std::vector<int>(columns_.size()))[0];
}

std::vector<ValueErrors::Part> ValueErrors::parts() const {
  const std::vector<int> groups = group_columns();
  if (std::ranges::count(groups, groups[0]) == std::ssize(groups)) return {};
  std::vector<Part> sums = sum_by_group(groups);
  std::vector<int64_t> values(sums.size());
  for (size_t i = 0; i < groups.size(); ++i)
    values[groups[i]] += columns_[i].count - columns_[i].zeros;
  std::vector<Part> parts;
  for (int group = 0; group < std::ssize(sums); ++group) {
    if (values[group] < kFewestValuesInPart) continue;
    sums[group].name = describe_columns(groups, group);
    parts.push_back(std::move(sums[group]));
  }
  return parts;
}

}  // namespace pare
