#pragma once

#include <vector>

#include "pruning/importance.h"

namespace pare {

// Prunes one layer of `model` to `zeros`, and fits the weights that remain, and the bias, so that
// on the inputs it now gets it gives what it gives in `dense`. That also makes up for part of the
// error of the layers before it. If that does not beat pruning by magnitude on samples that the fit
// did not see, the layer is pruned by magnitude. LayerRows must suit the layer.
void refit_layer(Model& model, const Model& dense, const PrunableLayer& layer,
                 const Importance& importance, const Pattern& pattern, int64_t zeros,
                 const Views& views, int threads);

}  // namespace pare
