#pragma once

#include "pruning/selection.h"
#include "pruning/views.h"

namespace pare {

// `undo_shrinkage` runs up to this many views, each four times.
inline constexpr int64_t kClassifierViews = 2048;
inline constexpr double kRunsPerClassifierView = 4;

// On how many views a correction has gained the dense model's choice, and on how many lost it.
struct AgreementChange {
  int64_t gained = 0;
  int64_t lost = 0;

  // A correction helps most in the classes that the samples lack. If there are such, only a loss
  // beyond chance speaks against it.
  bool speaks_for_correcting(bool lacks_classes) const;
};

// Least squares shrinks what it cannot predict towards the samples' mean, so a refitted model
// favours the classes that the samples show. This measures how the dense model's features map to
// the pruned model's, and folds the inverse of that map into the classifier. It does nothing unless
// the model's last layer is a dense float32 classifier, and the samples speak for it.
void undo_shrinkage(Model& model, const Model& dense, const PrunableLayer& last_pruned,
                    const Views& views, int threads);

}  // namespace pare
