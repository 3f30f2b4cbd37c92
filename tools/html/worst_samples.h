#pragma once

#include "tools/html/page.h"
#include "training/data/metrics.h"

namespace pare {

// The samples on which the model did worst by `scores`: as pictures, with boxes or masks drawn, if
// they are images, and otherwise by name. `reference` may be null.
void add_worst_samples(Page& page, const Model& model, const Model* reference,
                       const Samples& samples, const Scores& scores);

}  // namespace pare
