#pragma once

#include <optional>
#include <utility>

#include "graph/tflite/float16_weights.h"
#include "pruning/recovery.h"

namespace pare {

// What all ways of pruning start from: the model made ready, and the samples divided.
struct PruningSetup {
  // `options` must outlive this.
  PruningSetup(const Model& model, const std::optional<Samples>& samples,
               const PruneOptions& options);

  // For a model that was `dense`: as it is saved.
  Model finished(Model model) const;

  const PruneOptions& options;
  Model source;
  // With its signatures joined.
  Model original;
  // Ready to be pruned: dense, float32 and rewritten for the target.
  Model dense;
  Gate gate;
  std::vector<std::string> rewrites;
  // The weights that the target gains from pruning.
  std::vector<TensorId> usual;
  // Of each subgraph.
  std::vector<Float16Weights> float16;
  // These need samples.
  std::optional<Pace> pace;
  std::optional<Recovery> recovery;
};

// A way of pruning. It measures the model once, and can then prune it to any sparsity.
class Pruner {
 public:
  virtual ~Pruner() = default;

  // The least and the most that `prune` can be asked for.
  virtual std::pair<double, double> range() const = 0;
  // Gives the setup's dense model, pruned.
  virtual Model prune(double sparsity, Deadline deadline, PruneReport& report) const = 0;
};

// The setup must outlive these. They measure by the deadline.
std::unique_ptr<Pruner> make_weight_pruner(const PruningSetup& setup, Deadline deadline);
std::unique_ptr<Pruner> make_structured_pruner(const PruningSetup& setup, Deadline deadline);

// Refitting gains more in its time than fine-tuning does, so it may take this much of a deadline.
// The rest lets a slow layer leave time for the last ones.
inline constexpr double kRefitShare = 0.85;

}  // namespace pare
