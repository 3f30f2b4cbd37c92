#include "pruning/gradual.h"

#include <cmath>

#include "graph/origin.h"
#include "training/data/parallel.h"

namespace pare {
namespace {

// Magnitudes in the trainer's units, which undo the scale that batch norm gave each channel.
void update_mask(Parameter& weights, const LayerGoal& goal, const Pattern& pattern, int64_t zeros) {
  const PatchLayer& layer = goal.layer.layer;
  std::vector<float> scores(weights.master.size());
  for (size_t i = 0; i < scores.size(); ++i)
    scores[i] = weights.units[i] > 0 ? std::pow(weights.master[i] / weights.units[i], 2.0F) : 0;
  const Mask mask = select_mask(Matrix::copy_of(layer.weight_view(scores.data())), layer, pattern,
                                zeros, goal.earlier);
  Matrix kept(layer.outputs(), layer.fan_in());
  kept.values.assign(mask.begin(), mask.end());
  weights.mask = layer.weight_array(kept).to_vector<uint8_t>();
}

int64_t zeros_at(int step, const GradualPruning& pruning, const LayerGoal& goal,
                 const Parameter& weights) {
  // A run that is resumed under a deadline may have shared out its zeros otherwise than this one.
  if (pruning.starts_pruned && pruning.pattern.is_unstructured())
    return std::ranges::count(weights.mask, 0);
  // A pattern of groups is applied from its first group on, whatever zeros there were.
  const auto present =
      static_cast<double>(pruning.pattern.group > 0 ? 0 : std::ranges::count(goal.earlier, 0));
  return std::llround(
      std::lerp(present, static_cast<double>(goal.zeros), pruning.schedule.progress_at(step)));
}

std::string identity_of(const GradualPruning& pruning, const TrainingOptions& options) {
  std::string identity = fmt::format("{} {} {} {}", pruning.identity, pruning.pattern.to_string(),
                                     pruning.starts_pruned, pruning.schedule.to_string());
  for (const LayerGoal& goal : pruning.goals)
    identity += fmt::format(" {}:{}", goal.layer.name, options.deadline.is_set() ? 0 : goal.zeros);
  return identity;
}

// The constants of layers, embeddings and layer norms, less those of the layers whose weights are
// `frozen`.
std::vector<TensorId> trained_constants(const Subgraph& graph,
                                        const std::vector<TensorId>& frozen) {
  std::vector<TensorId> tensors = layer_parameters(graph);
  for (const Node& node : graph.nodes) {
    if (!PatchLayer::is_layer(node) || std::ranges::count(frozen, node.inputs[1]) == 0) continue;
    std::erase(tensors, node.inputs[1]);
    std::erase(tensors, node.input(2));
  }
  std::ranges::copy(embedding_and_norm_parameters(graph), std::back_inserter(tensors));
  // If the weights are to go back to their variables, what has none stays as it is.
  const auto goes_back = [&](TensorId id) { return has_way_back(graph.tensors[id]); };
  const auto is_vector = [&](TensorId id) { return graph.tensors[id].shape.size() < 2; };
  if (std::ranges::any_of(tensors, goes_back))
    std::erase_if(tensors, [&](TensorId id) { return is_vector(id) && !goes_back(id); });
  return tensors;
}

}  // namespace

TrainingResult prune_gradually(Model& model, const Model& teacher, const GradualPruning& pruning,
                               const Samples& samples, const TrainingOptions& options) {
  const Schedule& schedule = pruning.schedule;
  TrainingHooks hooks{.parameters = trained_constants(model.main(), pruning.frozen),
                      .stretches_samples = true,
                      .lacks_classes = pruning.lacks_classes,
                      .first_final_step = pruning.starts_pruned ? 0 : schedule.end(),
                      .identity = identity_of(pruning, options)};
  hooks.before_step = [&](int previous, int step, Parameters& parameters) {
    if (!schedule.updates_between(previous, step)) return false;
    parallel_for(pruning.goals.size(), options.threads, [&](size_t i, int) {
      const LayerGoal& goal = pruning.goals[i];
      Parameter& weights = parameters.of(goal.layer.weights);
      update_mask(weights, goal, pruning.pattern, zeros_at(step, pruning, goal, weights));
    });
    return true;
  };
  hooks.status = [&](int step) {
    return fmt::format(", sparsity {:.1f}%", 100 * schedule.sparsity_at(step));
  };
  return train(model, teacher, samples, options, hooks);
}

}  // namespace pare
