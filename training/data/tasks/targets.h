#pragma once

#include "runtime/model/model.h"
#include "training/data/tasks/annotations.h"

namespace pare {

// Whether a label file holds regression targets: it is an .npy file of floats with a row of the
// first output's size for each sample, and those rows are not classes.
bool holds_targets(const Buffer& file, const Model& model);
// Fails unless it has `count` finite rows.
Annotations open_targets(const Buffer& file, size_t count);

}  // namespace pare
