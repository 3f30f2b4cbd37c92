#pragma once

#include "quantizer/float_search.h"

namespace pare {

// Scheme::kFloat16 and Scheme::kDynamic, for a model with float32 weights. Returns the error of
// each layer's weights as its own error, the worst first. The `spared` layers stay as they are.
std::vector<LayerError> quantize_weights_only(Model& model, const QuantizeOptions& options,
                                              std::span<const FloatChoice> spared,
                                              std::vector<TypeFallback>& exceptions);

// For a model whose main graph has 8-bit activations. Its loops and branches compute in float, and
// their weights are stored as Scheme::kDynamic does it. Each such layer is among the `exceptions`.
std::vector<LayerError> quantize_weights_of_bodies(Model& model, QuantizeOptions options,
                                                   std::span<const FloatChoice> spared,
                                                   std::vector<TypeFallback>& exceptions);

}  // namespace pare
