#pragma once

#include "tools/commands/command.h"
#include "training/data/samples.h"

namespace pare {

// --data, and the flags for labels and preprocessing, under a heading of their own. `purpose` says
// in the help what the samples are for.
void declare_data(Flags& flags, DataOptions& options, const std::string& purpose);

// Only the flags that say how photos and recordings become inputs.
void declare_preprocessing(Flags& flags, Preprocessing& settings);

// Fails if a flag about labels is given without --data.
void require_data_for_labels(const DataOptions& options);

// The samples, or nothing without --data. Fails as `require_data_for_labels` does.
std::optional<Samples> open_samples(const DataOptions& options, const Model& model);

}  // namespace pare
