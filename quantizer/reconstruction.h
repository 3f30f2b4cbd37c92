#pragma once

#include "quantizer/emission.h"
#include "quantizer/outlier_channels.h"

namespace pare {

// Each includes those before it.
enum class Fitting { kNothing, kBiases, kWeights };

struct ReconstructionOptions {
  Fitting fitting = Fitting::kWeights;
  // Whether outlying weights may saturate.
  bool clip = false;
  // A layer with more inputs is solved in independent blocks of them. Work grows with their width.
  int64_t widest_block = 0;
  int threads = 1;
  // If set, layers aim for its results.
  const Unshrunk* unshrunk = nullptr;
};

// Goes through the layers in order, feeding each what the quantized layers before it really give.
// Refits its weights to the float model's output, rounds them so that their errors cancel, and
// corrects its bias. Zero weights stay zero. A layer that the samples give few rows is left alone.
void reconstruct_layers(const Model& source, const Plan& plan, const Samples& samples,
                        const ReconstructionOptions& options, Emitted& emitted);

}  // namespace pare
