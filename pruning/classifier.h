#pragma once

#include <optional>

#include "pruning/selection.h"

namespace pare {

// With fewer samples than this for each class, some classes are likely to have none.
inline constexpr size_t kSamplesToShowClass = 10;

// Whether the model's `last` layer gives its class scores, is float32 and is not pruned.
bool is_dense_classifier(const Model& model, const PrunableLayer& last);

// If such a classifier reads `layer` through nothing but pooling: the Fisher information of that
// layer's channels, for samples that show all classes alike, each against its nearest rivals.
std::optional<Matrix> fisher_of_all_classes(const Model& model, const PrunableLayer& layer,
                                            const PrunableLayer& last);

}  // namespace pare
