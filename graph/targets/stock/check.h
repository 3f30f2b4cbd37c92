#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.h"

namespace pare {

enum class Judged {
  // Those that Pare made or changed, whose `version` is 0. They must run from TensorFlow 2.19 on.
  kOwnNodes,
  // Also those from a file, which may rely on the types, ranks and versions of a newer runtime.
  // They are faulty only if the newest one gets them wrong too.
  kAllNodes,
};

// One line for each node that stock LiteRT refuses, aborts on or computes wrongly, with its name
// and the cause.
std::vector<std::string> stock_faults(const Model& model, Judged judged);

// Fails if there are any.
void require_stock_runs(const Model& model, Judged judged = Judged::kOwnNodes);

}  // namespace pare
