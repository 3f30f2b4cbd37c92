#pragma once

#include "training/data/cases.h"

namespace pare {

// in0.npy, in1.npy, ... and out0.npy, out1.npy, ... in a folder. If the model takes a batch of 1
// and the files hold more, each row is a case.
Cases recorded_cases(const std::string& folder, const Subgraph& graph);

}  // namespace pare
