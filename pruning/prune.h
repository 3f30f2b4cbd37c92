#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/targets/target.h"
#include "pruning/masks.h"
#include "pruning/schedule.h"
#include "training/data/gate.h"
#include "training/trainer.h"

namespace pare {

// How sparsity is shared among layers.
enum class Allocation { kSensitivity, kUniform };
// What a sparsity is a share of.
enum class Budget { kWeights, kMultiplies };

struct LayerSparsity {
  std::string pattern;
  double sparsity;
};

struct PruneOptions {
  // If absent, it follows from the pattern's groups, from given `limits` or from
  // `layer_sparsities`.
  std::optional<double> sparsity;
  Pattern pattern;
  // Name patterns, as `select_layers` takes them.
  std::vector<std::string> layers;
  std::vector<std::string> skip;
  // Of several that match a layer, the last counts.
  std::vector<LayerSparsity> layer_sparsities;
  // By default by sensitivity if there is data.
  std::optional<Allocation> allocation;
  Budget budget = Budget::kWeights;
  // If set, the graph is rewritten for its sparse kernels, and the layers that gain are pruned.
  const Target* target = nullptr;
  DropLimits limits;
  // Of seeded inputs.
  std::optional<ValueRange> range;
  ScheduleOptions schedule;
  // Its seed and threads count at all levels. With no steps there is no fine-tuning.
  TrainingOptions training;

  // Whether the sparsity is to be the highest that is within the limits.
  bool searches() const {
    return !sparsity && pattern.group == 0 && limits.is_given() && !limits.accepts_any_loss();
  }
};

struct PruneReport {
  enum class Method { kMagnitude, kRefit, kFineTuning };
  struct PrunedLayer {
    std::string name;
    std::string op;
    Shape shape;
    int64_t weights;
    int64_t zeros;
    int64_t multiplies;

    double sparsity() const { return static_cast<double>(zeros) / static_cast<double>(weights); }
  };
  struct CurvePoint : TrainingPoint {
    double sparsity;
  };
  struct Trial {
    double sparsity;
    double drop;
  };

  Method method = Method::kMagnitude;
  Pattern pattern;
  // What was changed in the graph for the target.
  std::vector<std::string> rewrites;
  std::vector<PrunedLayer> layers;
  std::vector<CurvePoint> curve;
  // Against the model before pruning.
  Check check;
  // What the search tried, in order.
  std::vector<Trial> trials;

  // Over the pruned layers together.
  double sparsity(Budget budget = Budget::kWeights) const;
};

// Prunes all signatures, for whose joined graph `samples` are, and stores the result sparse.
// Without samples that is by magnitude, with them by refitting layer after layer, and with training
// steps too by gradual fine-tuning.
PruneReport prune(Model& model, const std::optional<Samples>& samples, const PruneOptions& options);

}  // namespace pare
