#pragma once

#include "quantizer/calibration.h"
#include "quantizer/quantize.h"
#include "quantizer/reconstruction.h"

// The optional steps of calibration, and the trials that decide which of them are taken.
namespace pare {

// A model made ready for 8 bits, the plan for it, and the outcome.
struct Candidate {
  Model source;
  Plan plan;
  Emitted emitted;
};

struct Steps {
  bool remove_dead_channels = false;
  Fitting fitting = Fitting::kNothing;
  bool equalize = false;
  bool search_ranges = false;
  bool shrink_channels = false;
  bool copy_channels = false;
  // Never together with `shrink_channels`, which serves the same end.
  bool split_layers = false;

  bool operator==(const Steps&) const = default;
};

// Samples that differ from each other, and what the float model did on them.
struct Evidence {
  Samples samples;
  std::vector<TensorStatistics> statistics;
};

// A float model after the steps that change it, with the ranges of its activations.
struct Adjusted {
  Model model;
  // Those that it was adjusted for, but by its own nodes.
  NodeRecipes recipes;
  std::vector<Range> ranges;
  int dead_channels = 0;
  int equalized_pairs = 0;
  int copied_channels = 0;
  int split_layers = 0;
  std::optional<Unshrunk> unshrunk;

  static Adjusted of(const Model& model, const NodeRecipes& recipes, Evidence evidence,
                     const Steps& steps, const QuantizeOptions& options);
  // Quantizes it, and fits its layers to the samples.
  Candidate build(const NodeRecipes& wanted, const Samples& samples, const Steps& steps,
                  int64_t widest_block, const QuantizeOptions& options) const;
};

// Trials fit layers in blocks of this width, which is also the least for the result.
inline constexpr int64_t kNarrowestBlock = 192;

// Of the layers that calibration can fit.
int64_t layer_weight_count(const Subgraph& graph);

// Whether a step may need the `effects` of the channels.
bool needs_effects(const Model& model, const NodeRecipes& recipes, const Evidence& evidence,
                   const QuantizeOptions& options);

// Those of `samples` that the layers of the result are fitted on: fewer for a costly model.
Samples fitting_samples(const Model& model, const Samples& samples, const QuantizeOptions& options);

// How many of `count` samples are to judge the trials. None if there is only one.
size_t judging_count(size_t count);

// The steps that the options ask for, and those that have enough samples and beat doing without
// them on `judges`, which `evidence` has not seen. `cut` are the tensors that hold sentinels.
Steps choose_steps(const Model& model, const NodeRecipes& recipes, const Evidence& evidence,
                   const Samples& judges, const std::vector<TensorId>& cut,
                   const QuantizeOptions& options, std::vector<Trial>& trials);

}  // namespace pare
