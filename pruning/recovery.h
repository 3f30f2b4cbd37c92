#pragma once

#include "pruning/gradual.h"
#include "pruning/pace.h"
#include "pruning/prune.h"

namespace pare {

// Whether, how long and on which samples a pruned model is fine-tuned.
class Recovery {
 public:
  // With a deadline and no steps, there is fine-tuning if the model and the time allow it. Fails if
  // steps are asked for and it cannot be trained. `options` and `pace` must outlive this.
  Recovery(const Model& dense, const Samples& samples, const PruneOptions& options,
           const Pace& pace);

  bool trains() const { return training_.steps > 0; }
  // Those that are not set aside for validation. Whatever comes before the training fits to these.
  const Samples& samples() const { return samples_; }

  // How many of the last of these layers are to be refitted after the training, and not before it.
  // It would leave them as they are, and a mimic of the features learns more through dense ones.
  int64_t late_layers(const std::vector<PrunableLayer>& layers) const;

  // What `prune_gradually` needs beside the schedule. With no goals, the model is only trained.
  struct Task {
    std::vector<LayerGoal> goals;
    bool starts_pruned;
    double present_sparsity;
    double sparsity;
  };
  // Trains `model`, which has the dense one's structure or less, and adds that to the report.
  void run(Model& model, const Model& teacher, Task task, Deadline deadline,
           PruneReport& report) const;
  // Whether the dense model's classifier stays as it is, unless it is pruned.
  bool follows_dense_model() const;

 private:
  bool has_fewer_per_class(size_t samples) const;
  bool keeps_refit(const PrunableLayer& layer) const;

  const PruneOptions& options_;
  const Pace& pace_;
  TrainingOptions training_;
  Samples samples_;
  size_t classes_;
  uint64_t dense_fingerprint_ = 0;
};

}  // namespace pare
