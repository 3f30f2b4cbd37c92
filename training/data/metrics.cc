#include "training/data/metrics.h"

#include <algorithm>
#include <cmath>

#include "training/data/parallel.h"
#include "training/progress.h"

namespace pare {
namespace {

// An output with few channels per pixel is a picture or a list of boxes, unless a softmax made it.
bool holds_classes(const Subgraph& graph) {
  constexpr int kMostPictureChannels = 4;
  if (graph.outputs.empty()) return false;
  const Tensor& output = graph.tensors[graph.outputs[0]];
  if (is_index(output.type) || class_count(graph)) return true;
  const bool has_planes = output.shape.size() == 4 && output.shape[1] <= kMostPictureChannels;
  const bool has_softmax = std::ranges::count(graph.nodes, Op::SOFTMAX, &Node::op) > 0;
  if (has_planes && !has_softmax) return false;
  return !output.shape.empty() && output.shape.back() > (has_softmax ? 1 : kMostPictureChannels) &&
         (graph.outputs.size() == 1 || output.shape.back() > kMostPictureChannels);
}

// The best class of each row. Integers are classes already.
std::vector<int64_t> chosen_classes(const Array& output) {
  if (is_index(output.type)) return output.to_vector<int64_t>();
  const std::vector<float> scores = output.to_vector<float>();
  const int64_t width = output.shape.empty() ? 1 : output.shape.back();
  std::vector<int64_t> classes;
  for (auto row = scores.begin(); row != scores.end(); row += width)
    classes.push_back(std::max_element(row, row + width) - row);
  return classes;
}

struct Tally {
  double correct = 0;
  double reference_correct = 0;
  double agreeing = 0;
  std::vector<ErrorEnergy> errors;

  void compare(const std::vector<Array>& outputs, const std::vector<Array>& expected) {
    errors.resize(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      require(outputs[i].size() == expected[i].size(),
              "output {} has shape {} in one model and {} in the other, so they cannot be compared",
              i, to_string(outputs[i].shape), to_string(expected[i].shape));
      errors[i].add(outputs[i].to_vector<float>(), expected[i].to_vector<float>());
    }
    const std::vector<int64_t> ours = chosen_classes(outputs[0]);
    const std::vector<int64_t> theirs = chosen_classes(expected[0]);
    double same = 0;
    for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) same += ours[i] == theirs[i];
    agreeing += ours.empty() ? 1 : same / static_cast<double>(ours.size());
  }

  void merge(const Tally& other) {
    correct += other.correct;
    reference_correct += other.reference_correct;
    agreeing += other.agreeing;
    errors.resize(std::max(errors.size(), other.errors.size()));
    for (size_t i = 0; i < other.errors.size(); ++i) errors[i] += other.errors[i];
  }
};

bool is_correct(const Array& output, int32_t label) {
  const std::vector<int64_t> classes = chosen_classes(output);
  return !classes.empty() && classes[0] == label;
}

// One interpreter per worker, made on first use.
class Runners {
 public:
  Runners(const Model* model, const BackendChoice& backend)
      : model_(model), backend_{backend.name, 1}, interpreters_(backend.threads) {}

  std::vector<Array> run(int worker, const std::vector<Array>& inputs) {
    std::optional<Interpreter>& interpreter = interpreters_[worker];
    if (!interpreter) interpreter.emplace(make_interpreter(*model_, backend_, shapes_of(inputs)));
    return run_real(*interpreter, inputs);
  }

 private:
  const Model* model_;
  BackendChoice backend_;
  std::vector<std::optional<Interpreter>> interpreters_;
};

Tally tally_samples(const Model& model, const Model* reference, const Samples& samples,
                    const BackendChoice& backend, const Samples* reference_samples) {
  Runners ours(&model, backend);
  Runners theirs(reference, backend);
  std::vector<Tally> tallies(backend.threads);
  Progress progress("evaluating", static_cast<int64_t>(samples.size()));
  parallel_for(samples.size(), backend.threads, [&](size_t index, int worker) {
    Tally& tally = tallies[worker];
    const std::vector<Array> inputs = samples.inputs(index);
    const std::vector<Array> outputs = ours.run(worker, inputs);
    if (samples.has_labels()) tally.correct += is_correct(outputs[0], samples.label(index));
    if (worker == 0) progress.update(static_cast<int64_t>(index));
    if (reference == nullptr) return;
    const std::vector<Array> expected =
        theirs.run(worker, reference_samples ? reference_samples->inputs(index) : inputs);
    tally.compare(outputs, expected);
    if (samples.has_labels())
      tally.reference_correct += is_correct(expected[0], samples.label(index));
  });
  for (size_t worker = 1; worker < tallies.size(); ++worker) tallies[0].merge(tallies[worker]);
  return tallies[0];
}

Scores score(const Model& model, const Model* reference, const Samples& samples,
             const BackendChoice& backend, const Samples* reference_samples) {
  const Subgraph& graph = model.main();
  require(!graph.outputs.empty(), "the model has no outputs to score");
  const Tally tally = tally_samples(model, reference, samples, backend, reference_samples);
  const auto count = static_cast<double>(samples.size());
  Scores scores{.samples = samples.size()};
  if (samples.has_labels()) scores.top1 = tally.correct / count;
  if (reference == nullptr) return scores;
  if (samples.has_labels()) scores.reference_top1 = tally.reference_correct / count;
  if (holds_classes(reference->main())) scores.agreement = tally.agreeing / count;
  double sum = 0;
  for (const ErrorEnergy& error : tally.errors) sum += error.relative();
  scores.relative_error = sum / static_cast<double>(graph.outputs.size());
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

double Scores::points_lost() const {
  if (top1 && reference_top1) return 100 * (*reference_top1 - *top1);
  return 100 * (agreement ? 1 - *agreement : relative_error.value_or(0));
}

bool Scores::is_within(double max_drop) const {
  constexpr double kRounding = 1e-9;
  return points_lost() <= max_drop + kRounding;
}

Scores evaluate(const Model& model, const Samples& samples, const BackendChoice& backend) {
  return score(model, nullptr, samples, backend, nullptr);
}

Scores evaluate(const Model& model, const Model& reference, const Samples& samples,
                const BackendChoice& backend, const Samples* reference_samples) {
  require(model.main().outputs.size() == reference.main().outputs.size(),
          "one model has {} output(s) and the other {}, so they cannot be compared",
          model.main().outputs.size(), reference.main().outputs.size());
  return score(model, &reference, samples, backend, reference_samples);
}

SampleSplit split_held_out(const Samples& samples, uint64_t seed, size_t most_held_out) {
  const Samples mixed = samples.shuffled(seed);
  const size_t count = std::min(samples.size() / 5, most_held_out);
  return {mixed.after(count), count > 0 ? mixed.first(count) : mixed};
}

}  // namespace pare
