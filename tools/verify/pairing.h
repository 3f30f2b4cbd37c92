#pragma once

#include <optional>
#include <string>
#include <vector>

#include "converter/source_options.h"
#include "tools/verify/comparison.h"

namespace pare {

// What `pare verify` is asked to compare.
struct PairingRequest {
  std::string model_path;
  // At most one of these two is set.
  std::string other_path;
  std::string recording;
  SourceOptions source;
  BackendChoice backend;
  std::string other_backend = "reference";

  Counterpart counterpart() const;
};

// One signature of the model as a main graph, and the same of what it is held against.
struct Pairing {
  // Empty unless there are several.
  std::string signature;
  Side side;
  // Absent for a recording.
  std::optional<Side> other;
};

// One for each signature, the main graph first. A recording is of the main graph alone.
std::vector<Pairing> load_pairings(const PairingRequest& request);

}  // namespace pare
