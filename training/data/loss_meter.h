#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "training/data/output_kind.h"
#include "training/data/value_errors.h"

namespace pare {

enum class Measure {
  // Right answers that became wrong, less the reverse.
  kTop1,
  // Choices that changed.
  kAgreement,
  // Detections that came or went.
  kDetections,
  // The root mean square of the error, as a share of the output's.
  kError,
  // The mean square of the error, as a share of the output's variance between samples: 1 - R².
  kVariance,
  // On seeded inputs: how far the answer, or a classifier's logits, have stopped following them.
  kResponse,
  // The source's answer follows its input, and this one does not. All is lost.
  kConstant,
  // NaN or infinity in place of a number. All is lost.
  kNotFinite,
  // The user's metric. A point of PSNR is a decibel.
  kMap,
  kMiou,
  kCosine,
  kPsnr,
  kR2,
};

// What one output has lost, by the measure that suits it and in its worst part.
struct OutputLoss {
  size_t output = 0;
  std::string name;
  std::string part;
  Measure measure = Measure::kError;
  Estimate estimate;
  // Whether the numbers are the same within float precision, so that more samples can show nothing.
  bool is_unchanged = false;
  // Whether these samples moved each part of the answer, so that a constant one would have shown.
  bool is_seen_to_vary = false;

  // Such as "12.5 points of agreement (at most 17.0) in output 'y'".
  std::string describe() const;
};

// Such as "agreement".
const char* name_of(Measure measure);

// The class that each row of a classifier's output chooses. A row of one value chooses 0 or 1.
std::vector<int64_t> chosen_classes(const Array& output, OutputKind kind);

// Compares a model's outputs with its source's, one sample after another.
class LossMeter {
 public:
  // Seeded inputs leave a model undecided, and its answers alike. On those, a choice between near
  // ties counts for little, and so does an error that is large only beside the answers' spread.
  LossMeter(const Subgraph& source, const Subgraph& result, bool is_seeded);

  // Quantized outputs are given as real values. A label is for the first output.
  void add(const std::vector<Array>& got, const std::vector<Array>& expected,
           std::optional<int32_t> label = std::nullopt);

  // Leaves out the outputs in which there was nothing to compare.
  std::vector<OutputLoss> losses() const;
  // The share of the first output's rows that choose the same, if its rows may be class scores.
  std::optional<double> agreement() const;
  // As Measure::kError, of the whole output.
  double relative_error(size_t output) const;

 private:
  struct Output {
    std::string name;
    OutputRole role;
    ValueErrors values;
    // If it joins tensors along another axis than the one whose parts `values` tells apart.
    std::optional<ValueErrors> joined_values;
    // For Measure::kResponse. Probabilities in 8 bits are too coarse to show them.
    std::optional<ValueErrors> logits;
    bool has_fine_probabilities = false;
    SampleMean changed;
    // The same, where a row counts only as far as the source preferred its own choice.
    SampleMean clearly_changed;
    int64_t rows = 0;
    // How often each class was chosen.
    std::map<int64_t, int64_t> expected_choices;
    std::map<int64_t, int64_t> choices;
  };

  static void add_logits(Output& output, const Array& got, const Array& expected);
  static void add_choices(Output& output, const Array& got, const Array& expected);
  std::vector<OutputLoss> choice_losses(size_t index) const;
  std::vector<OutputLoss> value_losses(size_t index) const;
  std::vector<OutputLoss> logit_losses(size_t index) const;
  std::vector<ValueErrors::Part> judged_parts(size_t index) const;
  bool is_seen_to_vary(size_t index) const;
  bool is_judged_by_choices(size_t index) const;
  static bool has_ties_of_a_regression(const Output& output);
  bool varies_enough(const ValueErrors::Part& part) const;
  bool has_labels(size_t index) const { return index == 0 && lost_labels_.count() > 0; }

  bool is_seeded_;
  // Whether either model rounds to 8 bits, whose noise may drown a small response.
  bool is_rounded_;
  // Of the first output.
  bool has_class_axis_ = false;
  bool is_per_pixel_ = false;
  size_t samples_ = 0;
  std::vector<Output> outputs_;
  std::optional<DetectionOutputs> detections_;
  SampleMean unmatched_;
  SampleMean lost_labels_;
};

}  // namespace pare
