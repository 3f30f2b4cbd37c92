#include "training/trainer.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "runtime/base/file.h"
#include "runtime/base/fingerprint.h"
#include "training/data/parallel.h"
#include "training/data/progress.h"
#include "training/loss.h"
#include "training/probe.h"
#include "training/resume_file.h"

namespace pare {
namespace {

// The layers' inputs are measured on this many samples.
constexpr size_t kExamples = 96;
constexpr int kCurvePoints = 200;
// Guessing among a thousand classes costs about 7, so no amount of pruning explains this much.
constexpr double kDivergedLoss = 100;

std::unique_ptr<Network> make_network(const Subgraph& graph, const Samples& samples,
                                      int most_samples) {
  try {
    return std::make_unique<Network>(
        graph, Network::Plan{shapes_of(samples.inputs(0)),
                             tensors_of(find_heads(graph, samples.has_labels())),
                             layer_parameters(graph), most_samples});
  } catch (const Error& error) {
    fail("it cannot be fine-tuned: {}. Leave out --steps, or end the model earlier with --output",
         error.what());
  }
}

std::vector<std::vector<Array>> examples_of(const Samples& samples, uint64_t seed) {
  const Samples chosen = samples.shuffled(seed).first(kExamples);
  std::vector<std::vector<Array>> examples;
  for (size_t i = 0; i < chosen.size(); ++i) examples.push_back(chosen.inputs(i));
  return examples;
}

// One thread's network, and its place in the endless stream of shuffled epochs.
struct Worker {
  std::unique_ptr<Network> network;
  std::optional<Samples> epoch;
  uint64_t epoch_number = 0;
  double loss = 0;
};

class Trainer {
 public:
  Trainer(const Model& student, const Model& teacher, const Samples& samples,
          const TrainingOptions& options, const TrainingHooks& hooks)
      : graph_(student.main()),
        samples_(samples),
        options_(options),
        hooks_(hooks),
        heads_(find_heads(graph_, samples.has_labels())),
        distilled_(
            static_cast<float>(options.distillation.value_or(samples.has_labels() ? 0.5 : 1))),
        workers_(std::min(options.threads, options.batch)),
        teacher_(teacher, tensors_of(find_heads(teacher.main(), samples.has_labels())),
                 static_cast<int>(workers_.size())) {
    require(distilled_ == 1 || samples.has_labels(),
            "a loss that is not all distillation needs labels. Give --labels");
    for (Worker& worker : workers_) worker.network = make_network(graph_, samples, options.batch);
    const auto examples = examples_of(samples, options.seed);
    parameters_.emplace(graph_, *workers_[0].network, examples);
    std::vector<std::vector<Array>> taught;
    for (const std::vector<Array>& example : examples) taught.push_back(teacher_.run(0, example));
    distillation_.emplace(heads_, taught, options.temperature);
    identify_run(taught);
  }

  std::vector<TrainingPoint> run(Subgraph& result) {
    options_.runs->insert(run_);
    ResumeFile file(options_.resume_path, run_);
    file.claim(*options_.runs);
    TrainingProgress progress;
    file.load(progress, *parameters_);
    const int resumed_at = progress.step;
    Progress bar("fine-tuning", options_.steps - resumed_at);
    while (progress.step < options_.steps) {
      const int step = ++progress.step;
      const double loss = take_step(step);
      if (step == 1) progress.first_loss = loss;
      if (!(loss < kDivergedLoss * std::max(progress.first_loss, 1.0))) {
        fail(
            "training diverged at step {}: the loss went from {:.3g} to {:.3g}. Lower --rate, "
            "which was {:g}, and check the range of the data",
            step, progress.first_loss, loss, options_.rate);
      }
      record(loss, progress);
      file.save_if_due(progress, *parameters_);
      bar.update(
          step - resumed_at,
          fmt::format("loss {:.3f}{}", progress.curve.empty() ? loss : progress.curve.back().loss,
                      hooks_.status ? hooks_.status(step) : ""));
    }
    if (progress.step > resumed_at) file.save(progress, *parameters_);
    parameters_->refresh(hooks_.map_weights);
    parameters_->store_in(result);
    return progress.curve;
  }

 private:
  double rate_at(int step) const {
    return options_.rate * rate_share(options_.rate_schedule, step, options_.steps);
  }

  // The teacher's outputs stand for the teacher. Every sample that the run will use is read, so a
  // bad one also shows now.
  void identify_run(const std::vector<std::vector<Array>>& taught) {
    const TrainingOptions& o = options_;
    run_ = fingerprint(fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {}", o.steps, o.batch,
                                   static_cast<int>(o.optimizer.kind), o.optimizer.momentum,
                                   options_.rate, static_cast<int>(o.rate_schedule), distilled_,
                                   o.temperature, o.augmentation.crop, o.augmentation.flip, o.seed,
                                   o.threads, samples_.size(), hooks_.identity));
    const auto add = [&](std::string_view bytes) { run_ = fingerprint(bytes, run_); };
    for (const Tensor& tensor : graph_.tensors) add(tensor.data.text());
    for (const Node& node : graph_.nodes) add(op_name(node) + node.options.to_string());
    for (const std::vector<Array>& outputs : taught) {
      for (const Array& output : outputs) add(output.data.text());
    }
    const Samples used = epoch_of_samples(0).first(static_cast<size_t>(o.steps) * o.batch);
    add(std::to_string(used.check_all(o.threads)));
  }

  Samples epoch_of_samples(uint64_t epoch) const {
    return samples_.shuffled(seed_for(options_.seed, epoch));
  }

  void record(double loss, TrainingProgress& progress) const {
    progress.loss_since_point += loss;
    const int interval = (options_.steps - 1) / kCurvePoints + 1;
    if (progress.step % interval != 0 && progress.step != options_.steps) return;
    const int steps = (progress.step - 1) % interval + 1;
    progress.curve.push_back(
        {progress.step, static_cast<float>(std::exchange(progress.loss_since_point, 0) / steps),
         static_cast<float>(rate_at(progress.step))});
  }

  double take_step(int step) {
    if (hooks_.before_step) hooks_.before_step(step, *parameters_);
    parameters_->refresh(hooks_.map_weights);
    const int threads = static_cast<int>(workers_.size());
    const uint64_t batch = options_.batch;
    parallel_for(threads, threads, [&](size_t part, int index) {
      Worker& worker = workers_[index];
      for (const Parameter& parameter : parameters_->all())
        worker.network->set_parameter(parameter.tensor, parameter.used.data());
      worker.loss = 0;
      const uint64_t start = (step - 1) * batch;
      const uint64_t end = start + batch * (part + 1) / threads;
      for (uint64_t at = start + batch * part / threads; at < end; at += worker.network->capacity())
        learn(index, at,
              static_cast<int>(std::min<uint64_t>(worker.network->capacity(), end - at)));
    });
    double loss = 0;
    std::vector<Network*> networks;
    for (const Worker& worker : workers_) {
      loss += worker.loss;
      networks.push_back(worker.network.get());
    }
    parameters_->collect_gradients(networks);
    std::vector<TrainedValues*> tensors;
    for (Parameter& parameter : parameters_->all()) tensors.push_back(&parameter);
    options_.optimizer.update(tensors, step, rate_at(step), threads);
    return loss;
  }

  // Adds the gradients of `count` samples of the stream, from `first` on.
  void learn(int index, uint64_t first, int count) {
    Worker& worker = workers_[index];
    Network& network = *worker.network;
    std::vector<std::vector<Array>> taught(count);
    std::vector<int32_t> labels(count);
    for (int i = 0; i < count; ++i) {
      const uint64_t epoch = (first + i) / samples_.size();
      if (!worker.epoch || epoch != worker.epoch_number) worker.epoch = epoch_of_samples(epoch);
      worker.epoch_number = epoch;
      const size_t sample = (first + i) % samples_.size();
      const std::vector<Array> inputs = options_.augmentation.apply(
          worker.epoch->inputs(sample), seed_for(options_.seed, first + i));
      network.set_inputs(i, inputs);
      if (distilled_ > 0) taught[i] = teacher_.run(index, inputs);
      if (distilled_ < 1) labels[i] = worker.epoch->label(sample);
    }
    network.forward(count);
    const float share = 1 / static_cast<float>(options_.batch);
    for (int i = 0; i < count; ++i) {
      for (size_t head = 0; head < heads_.size(); ++head) {
        const std::span<const float> values = network.values(heads_[head].tensor, i);
        const std::span<float> gradient = network.gradient(heads_[head].tensor, i);
        if (distilled_ > 0)
          worker.loss +=
              distillation_->loss(head, values, taught[i][head], share * distilled_, gradient);
        if (distilled_ < 1 && head == 0)
          worker.loss +=
              label_loss(values, heads_[0].beta, labels[i], share * (1 - distilled_), gradient);
      }
    }
    network.backward();
  }

  const Subgraph graph_;
  const Samples& samples_;
  const TrainingOptions& options_;
  const TrainingHooks& hooks_;
  std::vector<Head> heads_;
  float distilled_;
  std::vector<Worker> workers_;
  Probe teacher_;
  std::optional<Parameters> parameters_;
  std::optional<Distillation> distillation_;
  uint64_t run_ = 0;
};

}  // namespace

std::vector<TrainingPoint> train(Model& student, const Model& teacher, const Samples& samples,
                                 const TrainingOptions& options, const TrainingHooks& hooks) {
  return Trainer(student, teacher, samples.of_one_size(), options, hooks).run(student.main());
}

std::string resume_path_for(const std::string& output) {
  return is_stream(output) ? "" : output + ".resume";
}

void discard_progress(const TrainingOptions& options) {
  for (const uint64_t run : *options.runs) ResumeFile(options.resume_path, run).remove();
}

void require_trainable(const Model& student, const Samples& samples) {
  make_network(student.main(), samples, 1);
}

}  // namespace pare
