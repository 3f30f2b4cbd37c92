#pragma once

#include "training/data/samples.h"

namespace pare {

// Stock's 8-bit LOG_SOFTMAX gives nothing below -16. Where the samples take one well beyond that,
// this spells it out in ops whose grids are free. Tensor ids change.
void spell_out_wide_log_softmaxes(Model& model, const Samples& samples, int threads);

}  // namespace pare
