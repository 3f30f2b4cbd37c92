#include "tools/commands/recipe.h"

#include <toml++/toml.h>

#include <algorithm>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

std::string text_of(const toml::node& value) {
  if (value.is_string()) return value.as_string()->get();
  if (value.is_boolean()) return value.as_boolean()->get() ? "true" : "false";
  if (value.is_integer()) return std::to_string(value.as_integer()->get());
  require(value.is_floating_point(), "it needs a string, a number or a boolean");
  return fmt::format("{}", value.as_floating_point()->get());
}

// A list of numbers is one value, as in range = [-1, 1]. A list of strings repeats the flag, and
// so does a table, with NAME=VALUE for each entry in the order of the file.
std::vector<std::string> values_of(const toml::node& value) {
  std::vector<std::string> values;
  if (const toml::table* table = value.as_table()) {
    std::vector<std::pair<toml::source_position, std::string>> entries;
    for (const auto& [name, entry] : *table)
      entries.emplace_back(entry.source().begin, fmt::format("{}={}", name.str(), text_of(entry)));
    std::sort(entries.begin(), entries.end(),
              [](const auto& a, const auto& b) { return a.first < b.first; });
    for (const auto& entry : entries) values.push_back(entry.second);
    return values;
  }
  const toml::array* list = value.as_array();
  if (list == nullptr) return {text_of(value)};
  for (const toml::node& item : *list) values.push_back(text_of(item));
  return list->empty() || list->front().is_string() ? values : std::vector{join(values, ",")};
}

toml::table read_toml(const std::string& path) {
  try {
    return toml::parse(map_file(path).text());
  } catch (const toml::parse_error& error) {
    fail("line {} is not valid TOML: {}", error.source().begin.line, error.description());
  }
}

}  // namespace

void declare_recipe(Flags& flags) {
  const auto load = [flags](const std::string& path) {
    for (const auto& entry : read_toml(path)) {
      std::string name(entry.first.str());
      std::ranges::replace(name, '_', '-');
      with_context(fmt::format("key '{}'", entry.first.str()), [&] {
        require(name != "config" && name != "help", "a recipe cannot hold it");
        flags.supply((name.size() == 1 ? "-" : "--") + name, values_of(entry.second));
      });
    }
  };
  flags.add_parsed("--config", load, "A TOML file with these flags as keys; flags override it")
      .shown_as("PATH");
}

}  // namespace pare
