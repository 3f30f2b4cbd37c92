#pragma once

#include "quantizer/float_search.h"

namespace pare {

// Scheme::kFloat16 and Scheme::kDynamic, for a model with float32 weights. Returns the error of
// each layer's weights as its own error, the worst first. The `spared` layers stay as they are.
std::vector<LayerError> quantize_weights_only(Model& model, const QuantizeOptions& options,
                                              std::span<const FloatChoice> spared,
                                              std::vector<TypeFallback>& exceptions);

}  // namespace pare
