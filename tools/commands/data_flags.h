#pragma once

#include "tools/commands/command.h"
#include "training/data/samples.h"

namespace pare {

// --data, --labels, --label-offset, --range, --mean, --std, --bgr and --crop, under a heading of
// their own. `purpose` says in the help what the samples are for.
void declare_data(Flags& flags, DataOptions& options, const std::string& purpose);

// The samples, or nothing without --data. Fails for --labels without --data.
std::optional<Samples> open_samples(const DataOptions& options, const Model& model);

}  // namespace pare
