#pragma once

#include "quantizer/emission.h"

namespace pare {

// Goes through the layers in order, feeding each what the quantized layers before it really give.
// Refits its weights to the float model's output, rounds them so that their errors cancel, and
// corrects its bias. Zero weights stay zero. With `clip`, outlying weights may saturate.
void refine_layers(const Model& source, const Plan& plan, const Samples& samples, bool clip,
                   int threads, Emitted& emitted);

}  // namespace pare
