#pragma once

#include "tools/report/checks.h"
#include "tools/verify/pairing.h"
#include "training/data/metrics.h"

namespace pare {

// All that `pare verify` is asked to check.
struct VerifyRequest {
  PairingRequest pairing;
  // Whether the user named a backend for either side.
  bool names_backend = false;
  bool strict = false;
  DataOptions data;
  std::optional<int> sample_count;
  int seed = 0;
  Tolerance tolerance;
  DropLimits drops;
  std::optional<double> min_top1;
  std::optional<double> min_sparsity;
  std::optional<double> max_bytes;

  bool has_limit_on_file() const { return strict || min_top1 || min_sparsity || max_bytes; }
  bool has_limit_on_outputs() const {
    return tolerance.bounds_error() || tolerance.min_agreement || drops.is_given();
  }
};

// One signature's comparison.
struct Compared {
  Pairing pairing;
  Cases cases;
  Comparison comparison;
};

struct Verification {
  Checks checks;
  // What the checks measured.
  Json figures = Json::object();
  // The main graph first. Its comparison is empty if only limits on the file were asked for.
  std::vector<Compared> signatures;
  // For the main graph.
  std::optional<Samples> samples;

  // Fails where a pass would mean nothing: with nothing to compare or check, with labels that no
  // check would use, and on a backend that runs no node.
  static Verification run(const VerifyRequest& request);

  // The first signature that failed, or else the first.
  const Compared& most_telling() const;
};

}  // namespace pare
