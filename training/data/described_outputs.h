#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/model/model.h"

// Outputs as standard metadata has them, with the names of their classes.
namespace pare {

// Gives the model standard metadata with a place for each input and output, where it lacks that.
// Fails if what it has is damaged, or describes another model.
void complete_metadata(Model& model);

// For an output of a model whose metadata is complete. Without `output` it is the one that has as
// many classes, and it fails unless that is clear. Translations and all other files stay.
void set_class_names(Model& model, const std::vector<std::string>& names,
                     std::optional<size_t> output);

// Empty if the output has none. Names that do not fit it get a warning, and count as none.
std::vector<std::string> class_names_of(const Model& model, size_t output);

}  // namespace pare
