#pragma once

#include <string>
#include <vector>

#include "runtime/base/buffer.h"

namespace pare {

// A key of a recipe, with one value for each time that its flag would be given.
struct RecipeEntry {
  std::string key;
  std::vector<std::string> values;
};

// Reads a recipe, which is TOML.
std::vector<RecipeEntry> parse_recipe(const Buffer& file);

// The reverse.
std::string format_recipe(const std::vector<RecipeEntry>& entries);

}  // namespace pare
