#pragma once

#include <optional>
#include <string>
#include <vector>

#include "training/data/loss_meter.h"

namespace pare {

// How many points each output may lose: what --max-drop says.
struct DropLimits {
  // More than rounding or sound pruning costs, and less than leaves a model useless.
  static constexpr double kDefault = 20;
  static constexpr double kAnyLoss = 100;

  struct ForOutputs {
    // An output's place, its key in a signature, its name, or a pattern with * or ?.
    std::string pattern;
    double points;
  };

  std::optional<double> points;
  // Of several that match an output, the last counts.
  std::vector<ForOutputs> outputs;

  bool is_given() const { return points || !outputs.empty(); }
  bool accepts_any_loss() const { return tightest() >= kAnyLoss; }
  double tightest() const;
  // Without the patterns that match no output of the main graph.
  DropLimits only_for(const Model& model) const;
  // For each output of the main graph, the limit that the user gave, if any. Fails for a pattern
  // that matches none.
  std::vector<std::optional<double>> for_outputs_of(const Model& model) const;
};

// One output's loss, held against its limit.
struct Judgement {
  enum class Outcome {
    kWithin,
    kOver,
    // The loss seems within a limit that the user gave, but may well be twice as large.
    kUnproven,
  };

  OutputLoss loss;
  double limit;
  Outcome outcome;

  static Judgement of(const OutputLoss& loss, std::optional<double> given_limit);
  // The most that a loss may turn out to be, for all that the samples show, to count as within.
  static double proof_needed(double limit);
  // Why it is not within. `basis` is such as "200 held-out samples".
  std::string describe_failure(const std::string& basis) const;
};

std::vector<Judgement> judge(const std::vector<OutputLoss>& losses,
                             const std::vector<std::optional<double>>& given_limits);

// The one that is furthest over its limit, or else an unproven one. Null if all are within.
const Judgement* worst_failure(const std::vector<Judgement>& judgements);

}  // namespace pare
