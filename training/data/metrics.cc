#include "training/data/metrics.h"

#include <algorithm>
#include <cmath>

#include "training/data/interpreter_pool.h"
#include "training/data/parallel.h"
#include "training/data/progress.h"

namespace pare {
namespace {

// Samples run in parallel, and are then measured in order, so no sum depends on the threads.
size_t samples_per_round(const Subgraph& graph, int threads) {
  constexpr int64_t kValuesHeldPerThread = 1 << 20;
  constexpr int64_t kMostPerThread = 64;
  int64_t values = 1;
  for (const TensorId id : graph.outputs) {
    const Tensor& output = graph.tensors[id];
    values += output.dynamic_axes > 1 ? kValuesHeldPerThread : element_count(output.shape);
  }
  return threads * std::clamp<int64_t>(kValuesHeldPerThread / values, 1, kMostPerThread);
}

// The share of samples for which a classifier chooses the label.
class Top1 {
 public:
  explicit Top1(const Model& model) : kind_(output_roles(model.main())[0].kind) {}

  // Whether it is right.
  bool add(const Array& output, int32_t label) {
    const std::vector<int64_t> classes = chosen_classes(output, kind_);
    const bool is_right = !classes.empty() && classes[0] == label;
    right_.add(is_right ? 1 : 0);
    return is_right;
  }
  std::optional<double> share() const {
    return right_.count() > 0 ? std::optional(right_.mean()) : std::nullopt;
  }

 private:
  OutputKind kind_;
  SampleMean right_;
};

double error_between(const Array& got, const Array& expected) {
  if (got.type != DataType::kFloat32 || expected.type != DataType::kFloat32)
    return got.data.text() == expected.data.text() ? 0 : 1;
  ErrorEnergy energy;
  energy.add(got.as<float>(), expected.as<float>());
  return std::isnan(energy.noise) ? 1 : energy.relative();
}

// `reference` may be null. If `reference_inputs` is empty, it gets the same inputs.
Scores score(const Model& model, const Model* reference, const Cases& cases,
             const Cases::Getter& reference_inputs, const BackendChoice& backend,
             bool judges_by_labels) {
  const size_t output_count = model.main().outputs.size();
  require(output_count > 0, "the model has no outputs to score");
  require(!reference || reference->main().outputs.size() == output_count,
          "one model has {} output(s) and the other {}, so they cannot be compared", output_count,
          reference ? reference->main().outputs.size() : 0);
  const int threads = streams(model.main()) ? 1 : backend.threads;
  InterpreterPool ours(model, threads, backend.name);
  InterpreterPool theirs(reference ? *reference : Model(), threads, backend.name);
  Top1 top1(model);
  Top1 reference_top1(reference ? *reference : model);
  LossMeter meter((reference ? *reference : model).main(), model.main(), cases.is_seeded);
  TaskMeter task(model, reference, cases);
  std::vector<double> shortfalls;
  Progress progress("evaluating", static_cast<int64_t>(cases.count));
  const size_t round = samples_per_round(model.main(), threads);
  for (size_t start = 0; start < cases.count; start += round) {
    const size_t count = std::min(round, cases.count - start);
    std::vector<std::vector<Array>> got(count);
    std::vector<std::vector<Array>> expected(count);
    parallel_for(count, threads, [&](size_t i, int worker) {
      const std::vector<Array> inputs = cases.inputs(start + i);
      got[i] = run_real(ours.of(worker, inputs), inputs);
      if (!reference) return;
      const std::vector<Array> its_inputs = reference_inputs ? reference_inputs(start + i) : inputs;
      expected[i] = run_real(theirs.of(worker, its_inputs), its_inputs);
    });
    for (size_t i = 0; i < count; ++i) {
      std::optional<int32_t> label;
      if (cases.label) label = cases.label(start + i);
      task.add(start + i, got[i], expected[i]);
      const bool is_wrong = label && !top1.add(got[i][0], *label);
      const bool was_wrong = label && reference && !reference_top1.add(expected[i][0], *label);
      // An answer that has become wrong comes before any error.
      shortfalls.push_back(
          (is_wrong && !was_wrong ? 1 : 0) +
          (reference ? std::min(error_between(got[i][0], expected[i][0]), 1.0) : 0));
      if (!reference) continue;
      meter.add(got[i], expected[i],
                judges_by_labels ? class_to_keep(cases, start + i, reference->main(), expected[i])
                                 : std::nullopt);
    }
    progress.update(static_cast<int64_t>(start + count));
  }
  Scores scores{
      .samples = cases.count, .top1 = top1.share(), .reference_top1 = reference_top1.share()};
  scores.metric = cases.metric;
  scores.task_scores = task.scores();
  scores.shortfalls = scores.task_scores.empty() ? shortfalls : task.shortfalls();
  if (!reference) return scores;
  scores.agreement = meter.agreement();
  scores.losses = task.applied_to(meter.losses());
  if (cases.metric == Metric::kTop1 && !cases.label) scores.top1 = scores.agreement;
  double sum = 0;
  for (size_t i = 0; i < output_count; ++i) sum += meter.relative_error(i);
  scores.relative_error = sum / static_cast<double>(output_count);
  return scores;
}

}  // namespace

std::optional<int> class_count(const Subgraph& graph) {
  if (graph.outputs.empty()) return std::nullopt;
  const Tensor& output = graph.tensors[graph.outputs[0]];
  const Shape& shape = output.shape;
  if (is_index(output.type) || shape.empty() || shape.back() < 2) return std::nullopt;
  const bool one_row = shape.size() == 1 || element_count(shape, 1, rank_of(shape) - 1) == 1;
  return one_row && output.dynamic_axes <= 1 ? std::optional(shape.back()) : std::nullopt;
}

void ErrorEnergy::add(std::span<const float> values, std::span<const float> expected) {
  for (size_t i = 0; i < std::min(values.size(), expected.size()); ++i) {
    const double wanted = expected[i];
    signal += wanted * wanted;
    noise += (values[i] - wanted) * (values[i] - wanted);
  }
}

ErrorEnergy& ErrorEnergy::operator+=(const ErrorEnergy& other) {
  signal += other.signal;
  noise += other.noise;
  return *this;
}

double ErrorEnergy::relative() const {
  if (noise == 0) return 0;
  return signal == 0 ? 1 : std::sqrt(noise / signal);
}

std::optional<TaskScore> Scores::task_score() const {
  if (task_scores.empty()) return std::nullopt;
  TaskScore mean = task_scores[0];
  for (const TaskScore& one : std::span(task_scores).subspan(1)) mean.value += one.value;
  mean.value /= static_cast<double>(task_scores.size());
  return mean;
}

double Scores::points_lost() const {
  if (losses.empty()) return 0;
  return std::ranges::max(losses, {}, [](const OutputLoss& loss) { return loss.estimate.points; })
      .estimate.points;
}

Scores evaluate(const Model& model, const Samples& samples, const BackendChoice& backend) {
  return score(model, nullptr, Cases::from_samples(samples), {}, backend, true);
}

Scores evaluate(const Model& model, const Model& reference, const Samples& samples,
                const BackendChoice& backend, const Samples* reference_samples) {
  return score(model, &reference, Cases::from_samples(samples),
               reference_samples ? Cases::from_samples(*reference_samples).inputs : Cases::Getter(),
               backend, true);
}

Scores evaluate(const Model& model, const Model& reference, const Cases& cases,
                const BackendChoice& backend, bool judges_by_labels) {
  return score(model, &reference, cases, {}, backend, judges_by_labels);
}

}  // namespace pare
