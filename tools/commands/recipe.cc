#include "tools/commands/recipe.h"

#include <algorithm>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "tools/commands/recipe_file.h"

namespace pare {

void declare_recipe(Flags& flags) {
  constexpr size_t kMostRecipeBytes = 1 << 20;
  const auto load = [flags](const std::string& path) {
    for (const RecipeEntry& entry : parse_recipe(read_file(path, kMostRecipeBytes))) {
      std::string name = entry.key;
      std::ranges::replace(name, '_', '-');
      with_context(fmt::format("key '{}'", entry.key), [&] {
        require(name != "config" && name != "help", "a recipe cannot hold it");
        flags.supply((name.size() == 1 ? "-" : "--") + name, entry.values);
      });
    }
  };
  flags.add_parsed("--config", load, "A TOML file with these flags as keys; flags override it")
      .shown_as("PATH");
}

}  // namespace pare
