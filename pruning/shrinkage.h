#pragma once

#include "pruning/selection.h"
#include "pruning/views.h"

namespace pare {

// `undo_shrinkage` runs up to this many views, each four times.
inline constexpr int64_t kClassifierViews = 2048;
inline constexpr double kRunsPerClassifierView = 4;

// Least squares shrinks what it cannot predict towards the samples' mean, so a refitted model
// favours the classes that the samples show. This measures how the dense model's features map to
// the pruned model's, and folds the inverse of that map into the classifier. It does nothing unless
// the model's last layer is a dense float32 classifier, and the result agrees better with `dense`.
void undo_shrinkage(Model& model, const Model& dense, const PrunableLayer& last_pruned,
                    const Views& views, int threads);

}  // namespace pare
