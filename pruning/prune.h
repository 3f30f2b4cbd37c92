#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/targets/target.h"
#include "pruning/masks.h"
#include "pruning/schedule.h"
#include "pruning/way_back.h"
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
  // Unless the target has one of its own.
  Pattern pattern;
  // Name patterns, as `select_layers` takes them.
  std::vector<std::string> layers;
  std::vector<std::string> skip;
  // Of several that match a layer, the last counts.
  std::vector<LayerSparsity> layer_sparsities;
  // By default by sensitivity if there is data.
  std::optional<Allocation> allocation;
  // By default weights, but multiplies for a target with a pattern, which is chosen for speed.
  std::optional<Budget> budget;
  // If set, the graph is rewritten for its sparse kernels, and the layers that gain are pruned.
  // A target without any gets the result dense, and tailored to it.
  const Target* target = nullptr;
  DropLimits limits;
  // Of seeded inputs.
  std::optional<ValueRange> range;
  ScheduleOptions schedule;
  // Its seed and threads count at all levels. With no steps there is no fine-tuning.
  TrainingOptions training;
  // For all of the work, with the check. Fine-tuning may then take the time without any steps.
  Deadline deadline;
  bool trains_until_deadline = false;
  // Otherwise they follow from the length of a run that starts from the one-shot result.
  bool is_rate_given = false;
  bool is_batch_given = false;
  // Removes whole channels and blocks. `sparsity` is then a share of the model's multiplies.
  bool is_structured = false;
  // If set, the refit may make two sparse factors of a layer. The model's multiplies, with those by
  // zero, may then grow by this share.
  std::optional<double> factoring;
  // Whether the report is to have the variables.
  bool restores_variables = false;

  Pattern pattern_in_use() const;
  Budget budget_in_use() const;
  bool may_train() const { return training.steps > 0 || trains_until_deadline; }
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
    // Set if it is now two factors. Its `zeros` are then its weights less their non-zero ones.
    std::optional<int64_t> factor_width = {};

    double sparsity() const { return static_cast<double>(zeros) / static_cast<double>(weights); }
  };
  struct CurvePoint : TrainingPoint {
    double sparsity;
  };
  // What structured pruning has removed. A layer's `zeros` are then the weights that are gone.
  struct Structure {
    // Channels that the same layers make, named after the first.
    struct Group {
      std::string name;
      int32_t before;
      int32_t after;
    };
    int64_t multiplies_before;
    int64_t multiplies;
    // Those that have shrunk.
    std::vector<Group> groups = {};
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
  std::optional<Structure> structure;
  PrunedVariables variables;
  std::vector<CurvePoint> curve;
  // Of the fine-tuning. Step 0 is its start, which is kept if no later step does better.
  int steps_taken = 0;
  std::optional<int> kept_step;
  // Against the model before pruning.
  Check check;
  // What the search tried, in order.
  std::vector<Trial> trials;

  // Over the pruned layers together.
  double sparsity(Budget budget = Budget::kWeights) const;
};

// Prunes all signatures, for whose joined graph `samples` are, and stores the result sparse.
// Without samples that is by magnitude, with them by refitting layer after layer, and with training
// steps also by fine-tuning.
PruneReport prune(Model& model, const std::optional<Samples>& samples, const PruneOptions& options);

}  // namespace pare
