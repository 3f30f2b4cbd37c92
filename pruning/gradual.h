#pragma once

#include <vector>

#include "pruning/masks.h"
#include "pruning/schedule.h"
#include "pruning/selection.h"
#include "training/trainer.h"

namespace pare {

// Where fine-tuning is to take a layer.
struct LayerGoal {
  PrunableLayer layer;
  int64_t zeros;
  // That of the model before this pruning, whose zeros stay.
  Mask earlier;
};

struct GradualPruning {
  std::vector<LayerGoal> goals;
  Pattern pattern;
  Schedule schedule;
  // Whether the layers have their zeros already, which then only move.
  bool starts_pruned;
  // Weights that are not trained.
  std::vector<TensorId> frozen;
  // Stands for the model before pruning, and for a rate that the user gave.
  uint64_t identity;
  // As in TrainingHooks.
  bool lacks_classes = false;
};

// Fine-tunes `model` while the schedule takes each layer to its number of zeros.
TrainingResult prune_gradually(Model& model, const Model& teacher, const GradualPruning& pruning,
                               const Samples& samples, const TrainingOptions& options);

}  // namespace pare
