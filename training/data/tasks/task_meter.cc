#include "training/data/tasks/task_meter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "training/data/estimate.h"

namespace pare {
namespace {

constexpr int kResamples = 200;
// Against a reference, a picture with this PSNR has lost nothing: rounding to 8 bits gives 59.
constexpr double kFlawlessDecibels = 50;

std::unique_ptr<Tally> make_tally(Metric metric, const Model& model, size_t output) {
  if (metric == Metric::kMap) return make_map_tally(model);
  return metric == Metric::kMiou ? make_miou_tally(model) : make_value_tally(metric, output);
}

// The outputs that each score speaks for.
std::vector<std::vector<size_t>> scored_outputs(const Subgraph& graph, const Cases& cases) {
  std::vector<size_t> all(graph.outputs.size());
  std::iota(all.begin(), all.end(), 0);
  if (cases.metric == Metric::kMap) return {all};
  if (cases.metric == Metric::kMiou || cases.annotation) return {{0}};
  const std::vector<OutputRole> roles = output_roles(graph);
  std::vector<std::vector<size_t>> parts;
  for (const size_t i : all) {
    if (roles[i].kind != OutputKind::kChoices && roles[i].kind != OutputKind::kDetections &&
        !roles[i].is_selection)
      parts.push_back({i});
  }
  require(!parts.empty(), "none of its outputs holds values that --metric {} could compare",
          name_of(*cases.metric));
  return parts;
}

}  // namespace

Measure measure_of(Metric metric) {
  constexpr std::array kMeasures = {Measure::kTop1,   Measure::kMap,  Measure::kMiou,
                                    Measure::kCosine, Measure::kPsnr, Measure::kR2};
  return kMeasures.at(static_cast<size_t>(metric));
}

TaskMeter::TaskMeter(const Model& model, const Model* reference, const Cases& cases)
    : cases_(cases) {
  if (cases.metric.value_or(Metric::kTop1) == Metric::kTop1 || (!reference && !cases.annotation))
    return;
  const Subgraph& graph = model.main();
  for (const std::vector<size_t>& outputs : scored_outputs(graph, cases)) {
    parts_.push_back({outputs, graph.tensors[graph.outputs[outputs[0]]].name,
                      make_tally(*cases.metric, reference ? *reference : model, outputs[0]),
                      reference ? make_tally(*cases.metric, *reference, outputs[0]) : nullptr});
  }
}

void TaskMeter::add(size_t index, const std::vector<Array>& got,
                    const std::vector<Array>& expected) {
  for (const Part& part : parts_) {
    const Annotation truth =
        cases_.annotation ? cases_.annotation(index) : part.theirs->truth_of(expected);
    part.ours->add(part.ours->answer_of(got), truth);
    if (part.theirs) part.theirs->add(part.theirs->answer_of(expected), truth);
  }
  ++count_;
}

std::vector<TaskScore> TaskMeter::scores() const {
  const std::vector<int> once(count_, 1);
  std::vector<TaskScore> scores;
  for (const Part& part : parts_) {
    if (const std::optional<double> value = part.ours->score(once))
      scores.push_back(
          {*cases_.metric, part.name, *value,
           part.theirs && cases_.annotation ? part.theirs->score(once) : std::nullopt});
  }
  return scores;
}

double TaskMeter::points_between(double ours, double theirs) const {
  if (cases_.metric != Metric::kPsnr) return 100 * (theirs - ours);
  return cases_.annotation ? theirs - ours : std::max(kFlawlessDecibels - ours, 0.0);
}

// The bound is by the bootstrap, with both models on the same draws.
std::optional<Estimate> TaskMeter::loss_of(const Part& part) const {
  const auto loss_on = [&](const std::vector<int>& counts) -> std::optional<double> {
    const std::optional<double> ours = part.ours->score(counts);
    const std::optional<double> theirs = part.theirs->score(counts);
    return ours && theirs ? std::optional(points_between(*ours, *theirs)) : std::nullopt;
  };
  const std::optional<double> loss = loss_on(std::vector(count_, 1));
  if (!loss) return std::nullopt;
  if (std::isnan(*loss)) return Estimate{100, 100};
  std::mt19937_64 random(0);
  double squares = 0;
  for (int i = 0; i < kResamples; ++i) {
    std::vector<int> counts(count_);
    for (size_t k = 0; k < count_; ++k) ++counts[random() % count_];
    squares += std::pow(loss_on(counts).value_or(*loss) - *loss, 2);
  }
  // Few samples understate their own spread, and one shows none.
  const auto count = static_cast<double>(count_);
  const double margin =
      count_ > 2 ? kZ95 * std::sqrt(squares / kResamples * count / (count - 2)) : 100;
  return Estimate{std::min(*loss, 100.0), std::min(*loss + margin, 100.0)};
}

std::vector<OutputLoss> TaskMeter::applied_to(std::vector<OutputLoss> losses) const {
  for (const Part& part : parts_) {
    const auto is_covered = [&](const OutputLoss& loss) {
      return std::ranges::count(part.outputs, loss.output) > 0;
    };
    bool is_unchanged = std::ranges::any_of(losses, is_covered);
    bool is_ruined = false;
    for (const OutputLoss& loss : losses) {
      if (!is_covered(loss)) continue;
      is_unchanged &= loss.is_unchanged;
      is_ruined |= loss.measure == Measure::kNotFinite ||
                   (loss.measure == Measure::kConstant && loss.part.empty());
    }
    if (is_ruined) continue;
    const std::optional<Estimate> estimate = loss_of(part);
    std::erase_if(losses, is_covered);
    if (estimate)
      losses.push_back(
          {part.outputs[0], part.name, "", measure_of(*cases_.metric), *estimate, is_unchanged});
  }
  std::ranges::stable_sort(losses, {}, &OutputLoss::output);
  return losses;
}

std::vector<double> TaskMeter::shortfalls() const {
  if (parts_.empty()) return {};
  const Part& part = parts_[0];
  const double flawless = cases_.metric == Metric::kPsnr ? kFlawlessDecibels : 1;
  std::vector<double> points;
  for (size_t i = 0; i < count_; ++i) {
    const std::optional<double> ours = part.ours->score_of(i);
    const std::optional<double> theirs = part.theirs ? part.theirs->score_of(i) : flawless;
    points.push_back(ours && theirs ? points_between(*ours, *theirs) : 0);
  }
  return points;
}

std::optional<int32_t> class_to_keep(const Cases& cases, size_t index, const Subgraph& reference,
                                     const std::vector<Array>& expected) {
  if (cases.label) return cases.label(index);
  if (cases.metric != Metric::kTop1) return std::nullopt;
  const std::vector<int64_t> classes = chosen_classes(expected[0], output_roles(reference)[0].kind);
  require(classes.size() == 1,
          "its first output does not choose one class, as --metric top1 needs");
  return static_cast<int32_t>(classes[0]);
}

}  // namespace pare
