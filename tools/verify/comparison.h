#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/report/output.h"
#include "tools/verify/difference.h"
#include "training/data/drop_limits.h"

namespace pare {

// A model, and where it runs.
struct Side {
  Model model;
  BackendChoice backend;
};

// What the model is held against.
enum class Counterpart { kRecording, kSource, kOtherModel, kOtherBackend };

// What the comparison can and cannot prove.
std::string_view meaning_of(Counterpart counterpart);

// Suits the coarsest number format on either side. `other` is absent for a recording.
Tolerance default_tolerance(const Side& side, const std::optional<Side>& other,
                            Counterpart counterpart);

// What each output must meet. A limit that the user gives takes the place of the usual ones, but
// only for the outputs that it speaks of.
struct Criteria {
  Tolerance usual;
  Tolerance given;
  DropLimits drops;
  // Whether a gate on top-1 speaks for the first output.
  bool gates_top1 = false;
  // Whether the first output's loss is in top-1, if the cases have labels.
  bool judges_by_labels = false;
};

// The first layer, in the model's order, that is further from its namesake than the tolerance
// allows.
struct Divergence {
  std::string layer;
  std::string problem;
  // That layer alone, what it was given in the worst case, and what the other side made there.
  Model excerpt;
  std::vector<Array> inputs;
  std::vector<Array> expected;

  std::string describe() const;
  // Writes model.tflite, in0.npy, ... and out0.npy, which `pare verify --expect` takes.
  void save(const std::string& folder) const;
};

// Its name, its two errors and its agreement.
std::vector<std::string> cells_of(const Difference& output);

struct Comparison {
  std::vector<Difference> outputs;
  std::vector<Judgement> losses;
  // One for each output that fails.
  std::vector<std::string> problems;
  std::optional<Divergence> divergence;
  size_t worst_case = 0;

  // `other` is absent if `cases` holds the expected outputs. Fails if there is nothing to compare.
  static Comparison run(const Side& side, const std::optional<Side>& other, const Cases& cases,
                        const Criteria& criteria);

  Json to_json() const;
  void print() const;
};

}  // namespace pare
