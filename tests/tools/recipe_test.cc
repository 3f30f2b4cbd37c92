#include <map>

#include "runtime/base/error.h"
#include "tests/support/catch.h"
#include "tools/commands/recipe_file.h"

namespace pare::testing {
namespace {

using Flags = std::map<std::string, std::vector<std::string>>;

Flags flags_of(std::string text) {
  Flags flags;
  for (const auto& [key, values] : parse_recipe(Buffer::adopt(std::move(text))))
    flags[key] = values;
  return flags;
}

TEST_CASE("a recipe's values are those that its flags would be given") {
  CHECK(flags_of("range = [0, 1]\nskip = ['a', 'b']\n[layer-sparsity]\n'c/d' = 0.5\n") ==
        Flags{{"range", {"0,1"}}, {"skip", {"a", "b"}}, {"layer-sparsity", {"c/d=0.5"}}});
}

TEST_CASE("a recipe that is not TOML is refused") {
  CHECK_THROWS_AS(flags_of("sparsity: 0.5\n"), Error);
}

}  // namespace
}  // namespace pare::testing
