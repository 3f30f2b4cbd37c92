#pragma once

#include "quantizer/layer_errors.h"
#include "training/data/gate.h"

namespace pare {

// A step that was tried on a few samples, with the output error on held-out ones.
struct Trial {
  std::string step;
  double error_without;
  double error_with;
  bool taken;
};

// Scores are on samples that are kept for choosing.
struct FineTuning {
  std::vector<TrainingPoint> curve;
  Scores before;
  Scores after;
  bool kept = false;
};

// What a run did and measured.
struct QuantizeReport {
  size_t calibration_samples = 0;
  int dead_channels = 0;
  int copied_channels = 0;
  int split_layers = 0;
  int equalized_pairs = 0;
  int smoothed_tensors = 0;
  bool searched_ranges = false;
  std::vector<Trial> trials;
  std::optional<FineTuning> fine_tuning;
  std::vector<TypeFallback> exceptions;
  std::vector<std::string> warnings;
  // The worst first. Without samples, only weight-only schemes have them.
  std::vector<LayerError> layers;
  // Against the float model.
  Check check;
};

struct QuantizeResult {
  Model model;
  QuantizeReport report;
};

// The one entry point. Warnings are in the report, and not logged.
QuantizeResult quantize_model(const Model& source, const QuantizeOptions& options);

}  // namespace pare
