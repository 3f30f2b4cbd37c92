#include "pruning/gradual.h"

#include <cmath>

#include "runtime/base/fingerprint.h"
#include "training/data/parallel.h"

namespace pare {
namespace {

// Magnitudes in the trainer's units, which undo the scale that batch norm gave each channel.
void update_mask(Parameter& weights, const PatchLayer& layer, const Pattern& pattern,
                 int64_t zeros) {
  std::vector<float> scores(weights.master.size());
  for (size_t i = 0; i < scores.size(); ++i)
    scores[i] = weights.units[i] > 0 ? std::pow(weights.master[i] / weights.units[i], 2.0F) : 0;
  const Mask mask =
      select_mask(Matrix::copy_of(layer.weight_view(scores.data())), layer, pattern, zeros);
  Matrix kept(layer.outputs(), layer.fan_in());
  kept.values.assign(mask.begin(), mask.end());
  weights.mask = layer.weight_array(kept).to_vector<uint8_t>();
}

}  // namespace

std::vector<TrainingPoint> prune_gradually(Model& model, const Model& teacher,
                                           const std::vector<PrunableLayer>& layers,
                                           const std::vector<int64_t>& zeros,
                                           const Pattern& pattern, const Schedule& schedule,
                                           const Samples& samples, const TrainingOptions& options) {
  const double target = schedule.sparsity_at(options.steps);
  TrainingHooks hooks;
  hooks.before_step = [&](int step, Parameters& parameters) {
    if (!schedule.updates_at(step) || target == 0) return;
    const double share = schedule.sparsity_at(step) / target;
    parallel_for(layers.size(), options.threads, [&](size_t i, int) {
      update_mask(parameters.of(layers[i].weights), layers[i].layer, pattern,
                  std::llround(share * static_cast<double>(zeros[i])));
    });
  };
  hooks.status = [&](int step) {
    return fmt::format(", sparsity {:.1f}%", 100 * schedule.sparsity_at(step));
  };
  uint64_t updates = 0;
  for (int step = 1; step <= options.steps; ++step) {
    if (schedule.updates_at(step))
      updates = fingerprint(fmt::format("{} {}", step, schedule.sparsity_at(step)), updates);
  }
  hooks.identity = fmt::format("{} {}", pattern.to_string(), updates);
  for (size_t i = 0; i < layers.size(); ++i)
    hooks.identity += fmt::format(" {}:{}", layers[i].weights, zeros[i]);
  return train(model, teacher, samples, options, hooks);
}

}  // namespace pare
