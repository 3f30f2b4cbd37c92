#include "training/trainer.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "runtime/base/file.h"
#include "runtime/base/fingerprint.h"
#include "training/data/parallel.h"
#include "training/data/progress.h"
#include "training/objective.h"
#include "training/team/team.h"
#include "training/training_progress.h"

namespace pare {
namespace {

// The layers' inputs are measured on this many samples.
constexpr size_t kExamples = 96;
constexpr int kCurvePoints = 200;
constexpr int kValidations = 10;
// Of the time that is left, for one validation before the last.
constexpr double kMostValidationShare = 0.03;
// Guessing among a thousand classes costs about 7, so no amount of pruning explains this much.
constexpr double kDivergedLoss = 100;

std::unique_ptr<Network> make_network(const Subgraph& graph, const Network::Plan& plan) {
  try {
    return std::make_unique<Network>(graph, plan);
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

float distilled_share(const TrainingOptions& options, const Samples& samples) {
  const auto share =
      static_cast<float>(options.distillation.value_or(samples.has_answers() ? 0.5 : 1));
  require(share == 1 || samples.has_answers(),
          "a loss that is not all distillation needs labels. Give --labels");
  return share;
}

// Whether a multiple of the interval that cuts the run into `parts` lies in (previous, step].
bool passes_mark(int previous, int step, int steps, int parts) {
  const int interval = (steps - 1) / parts + 1;
  return step == steps || step / interval > previous / interval;
}

class Trainer {
 public:
  Trainer(const Model& student, const Model& teacher, const Samples& samples,
          const TrainingOptions& options, const TrainingHooks& hooks)
      : graph_(student.main()),
        options_(options),
        hooks_(hooks),
        distilled_(distilled_share(options, samples)),
        networks_(std::min(options.threads, options.batch)),
        stream_(samples, options.augmentation, remixes(), options.seed, threads()) {
    const auto examples = examples_of(samples, options.seed);
    objective_.emplace(
        student, teacher, examples,
        Objective::Options{distilled_, static_cast<float>(options.temperature),
                           samples.has_labels(), hooks.stretches_samples, hooks.lacks_classes},
        threads());
    const Network::Plan plan{shapes_of(examples[0]), objective_->results(),
                             hooks.parameters.empty() ? layer_parameters(graph_) : hooks.parameters,
                             options.batch};
    for (auto& network : networks_) network = make_network(graph_, plan);
    parameters_.emplace(graph_, plan.parameters, *networks_[0], examples);
    identify_run(samples);
  }

  TrainingResult run(Subgraph& result) {
    team_ = Team::join();
    options_.runs->insert(run_);
    const ResumeFile file(team_.leads() ? options_.resume_path : "", run_);
    file.claim(*options_.runs);
    if (options_.validation) progress_.best.resize(parameters_->size());
    SavedTraining saved(file, progress_, *parameters_);
    saved.load();
    start_like_the_leader();
    if (progress_.step == 0) validate();
    const int resumed_at = progress_.step;
    const double seconds = seconds_for_steps();
    Progress bar("fine-tuning", team_.leads() ? options_.steps - resumed_at : 0);
    while (progress_.step < options_.steps) {
      advance_to(team_.leaders(next_step(resumed_at, seconds)));
      saved.save_if_due();
      if (team_.leads()) bar.update(progress_.step - resumed_at, status());
    }
    if (progress_.step > resumed_at) saved.save();
    team_.disband();
    parameters_->refresh(hooks_.map_weights);
    parameters_->store_in(result, options_.validation ? progress_.best : parameters_->used());
    return {progress_.curve, options_.validation ? progress_.best_step : options_.steps,
            progress_.steps_taken};
  }

 private:
  int threads() const { return static_cast<int>(networks_.size()); }

  bool remixes() const {
    const Augmentation& asked = options_.augmentation;
    return hooks_.stretches_samples && distilled_ > 0 && !asked.crop && !asked.flip;
  }

  double rate_at(int step) const {
    return options_.rate * rate_share(options_.rate_schedule, step, options_.steps);
  }

  std::string status() const {
    const double loss =
        progress_.curve.empty() ? progress_.first_loss : progress_.curve.back().loss;
    return fmt::format("loss {:.3f}{}", loss, hooks_.status ? hooks_.status(progress_.step) : "");
  }

  // Every sample that the run will use is read, so a bad one also shows now.
  void identify_run(const Samples& samples) {
    const TrainingOptions& o = options_;
    run_ =
        fingerprint(fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {} {}", o.steps, o.batch,
                                static_cast<int>(o.optimizer.kind), o.optimizer.momentum,
                                o.deadline.is_set() ? 0 : o.rate, static_cast<int>(o.rate_schedule),
                                distilled_, o.temperature, o.augmentation.crop, o.augmentation.flip,
                                o.seed, o.threads, samples.size(), hooks_.identity),
                    objective_->fingerprint());
    const auto add = [&](std::string_view bytes) { run_ = fingerprint(bytes, run_); };
    if (!o.deadline.is_set()) {
      for (const Tensor& tensor : graph_.tensors) add(tensor.data.text());
    }
    for (const Node& node : graph_.nodes) add(op_name(node) + node.options.to_string());
    add(std::to_string(stream_.read_ahead(static_cast<uint64_t>(o.steps) * o.batch)));
    if (o.validation) add(std::to_string(o.validation->check_all(o.threads)));
  }

  // Other machines may have rounded their starting values otherwise, and have no saved progress.
  void start_like_the_leader() {
    require(team_.leaders(parameters_->size()) == parameters_->size(),
            "the ranks have different models. Give all the same files and flags");
    progress_.curve.resize(team_.leaders(progress_.curve.size()));
    for (const std::span<std::byte> part : state_of(progress_, *parameters_))
      team_.follow_leader(part);
  }

  // The last step is followed by a validation, which takes about as long as the first one did.
  double seconds_for_steps() const {
    return options_.deadline.seconds_left() - validation_seconds_;
  }

  int next_step(int first, double seconds) const {
    if (!options_.deadline.is_set()) return progress_.step + 1;
    const double done = seconds > 0 ? 1 - std::max(seconds_for_steps(), 0.0) / seconds : 1;
    const int by_clock = first + static_cast<int>(done * (options_.steps - first));
    return std::clamp(by_clock, progress_.step + 1, options_.steps);
  }

  void advance_to(int step) {
    const int previous = std::exchange(progress_.step, step);
    const bool has_new_masks =
        team_.leads() && hooks_.before_step && hooks_.before_step(previous, step, *parameters_);
    if (team_.leaders(has_new_masks)) {
      for (Parameter& parameter : parameters_->all())
        team_.follow_leader(std::as_writable_bytes(std::span(parameter.mask)));
    }
    const double loss = take_step();
    if (previous == 0) progress_.first_loss = loss;
    if (!(loss < kDivergedLoss * std::max(progress_.first_loss, 1.0))) {
      fail(
          "training diverged at step {}: the loss went from {:.3g} to {:.3g}. Lower --rate, "
          "which was {:g}, and check the range of the data",
          step, progress_.first_loss, loss, options_.rate);
    }
    progress_.loss_since_point += loss;
    ++progress_.steps_since_point;
    if (passes_mark(previous, step, options_.steps, kCurvePoints)) {
      const double sum = std::exchange(progress_.loss_since_point, 0);
      progress_.curve.push_back(
          {step, static_cast<float>(sum / std::exchange(progress_.steps_since_point, 0)),
           static_cast<float>(rate_at(step))});
    }
    if (!passes_mark(previous, step, options_.steps, kValidations)) return;
    const bool has_time = validation_seconds_ < kMostValidationShare * seconds_for_steps();
    if (step == options_.steps || team_.leaders(has_time)) validate();
  }

  // Cuts `count` items among the threads of all ranks. Returns what `work` gives on this one.
  float share_out(uint64_t count, const std::function<double(int, uint64_t, uint64_t)>& work) {
    parameters_->refresh(hooks_.map_weights);
    const uint64_t first = count * team_.rank() / team_.size();
    const uint64_t own = count * (team_.rank() + 1) / team_.size() - first;
    std::vector<double> sums(threads());
    parallel_for(threads(), threads(), [&](size_t part, int worker) {
      for (const Parameter& parameter : parameters_->all())
        networks_[worker]->set_parameter(parameter.tensor, parameter.used.data());
      sums[part] =
          work(worker, first + own * part / threads(), first + own * (part + 1) / threads());
    });
    float sum = 0;
    for (const double part : sums) sum += static_cast<float>(part);
    return sum;
  }

  double take_step() {
    const uint64_t start = static_cast<uint64_t>(progress_.steps_taken++) * options_.batch;
    float loss = share_out(options_.batch, [&](int worker, uint64_t first, uint64_t end) {
      const uint64_t capacity = networks_[worker]->capacity();
      double sum = 0;
      for (uint64_t at = first; at < end; at += capacity)
        sum += learn(worker, start + at, static_cast<int>(std::min(capacity, end - at)));
      return sum;
    });
    parameters_->collect_gradients(networks_);
    std::vector<TrainedValues*> tensors;
    std::vector<std::span<float>> summed = {{&loss, 1}};
    for (Parameter& parameter : parameters_->all()) {
      summed.emplace_back(parameter.gradient);
      tensors.push_back(&parameter);
    }
    team_.sum(summed);
    options_.optimizer.update(tensors, progress_.steps_taken, rate_at(progress_.step), threads());
    return loss;
  }

  // Adds the gradients of `count` examples of the stream, from `first` on, and returns their loss.
  double learn(int worker, uint64_t first, int count) {
    Network& network = *networks_[worker];
    std::vector<Example> examples;
    std::vector<std::vector<Array>> taught;
    for (int i = 0; i < count; ++i) {
      examples.push_back(stream_.at(first + i, worker));
      taught.push_back(objective_->teach(worker, examples[i]));
      network.set_inputs(i, examples[i].inputs);
    }
    network.forward(count);
    const float weight = 1 / static_cast<float>(options_.batch);
    double loss = 0;
    for (int i = 0; i < count; ++i)
      loss += objective_->learn(network, i, examples[i], taught[i], weight);
    network.backward();
    return loss;
  }

  void validate() {
    if (!options_.validation || progress_.step < hooks_.first_final_step) return;
    const Stopwatch watch;
    const Samples& samples = *options_.validation;
    float loss = share_out(samples.size(), [&](int worker, uint64_t first, uint64_t end) {
      Network& network = *networks_[worker];
      double sum = 0;
      for (uint64_t i = first; i < end; ++i) {
        const Example example = Example::of(samples, i, samples.inputs(i));
        network.set_inputs(0, example.inputs);
        network.forward(1);
        sum += objective_->judge(network, example, objective_->teach(worker, example));
      }
      return sum;
    });
    team_.sum({std::span(&loss, 1)});
    validation_seconds_ = watch.milliseconds() / 1000;
    const bool is_first = std::isinf(progress_.best_loss);
    if (!is_first && !(loss < progress_.best_loss)) return;
    progress_.best_loss = std::isnan(loss) ? INFINITY : loss;
    progress_.best_step = progress_.step;
    progress_.best = parameters_->used();
  }

  const Subgraph graph_;
  const TrainingOptions& options_;
  const TrainingHooks& hooks_;
  float distilled_;
  // One for each thread.
  std::vector<std::unique_ptr<Network>> networks_;
  SampleStream stream_;
  std::optional<Objective> objective_;
  std::optional<Parameters> parameters_;
  Team team_;
  TrainingProgress progress_;
  double validation_seconds_ = 0;
  uint64_t run_ = 0;
};

}  // namespace

TrainingResult train(Model& student, const Model& teacher, const Samples& samples,
                     const TrainingOptions& options, const TrainingHooks& hooks) {
  const Model& chosen = options.teacher ? *options.teacher : teacher;
  return Trainer(student, chosen, samples.of_one_size(), options, hooks).run(student.main());
}

std::string resume_path_for(const std::string& output) {
  return is_stream(output) ? "" : output + ".resume";
}

void discard_progress(const TrainingOptions& options) {
  for (const uint64_t run : *options.runs) ResumeFile(options.resume_path, run).remove();
}

void require_trainable(const Model& student, const Samples& samples) {
  const Subgraph& graph = student.main();
  make_network(graph,
               {shapes_of(samples.inputs(0)), tensors_of(find_heads(graph, samples.has_labels())),
                layer_parameters(graph)});
}

}  // namespace pare
