#include "tools/commands/recipe_file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "runtime/base/error.h"
#include "runtime/base/text.h"
#include "training/data/plain_text.h"

namespace pare {
namespace {

std::string text_of(const toml::node& value) {
  if (value.is_string()) return value.as_string()->get();
  if (value.is_boolean()) return value.as_boolean()->get() ? "true" : "false";
  if (value.is_integer()) return std::to_string(value.as_integer()->get());
  require(value.is_floating_point(), "it needs a string, a number or a boolean");
  return fmt::format("{}", value.as_floating_point()->get());
}

// Settings in a table of their own, as in { activations = "dynamic", bits = 4 }.
std::string settings_of(const toml::node& value) {
  const toml::table* table = value.as_table();
  if (table == nullptr) return text_of(value);
  std::vector<std::string> settings;
  for (const auto& [name, entry] : *table)
    settings.push_back(fmt::format("{}={}", name.str(), text_of(entry)));
  return join(settings, ",");
}

// A list of numbers is one value, as in range = [-1, 1]. A list of strings repeats the flag, and
// so does a table, with NAME=VALUE for each entry in the order of the file.
std::vector<std::string> values_of(const toml::node& value) {
  std::vector<std::string> values;
  if (const toml::table* table = value.as_table()) {
    std::vector<std::pair<toml::source_position, std::string>> entries;
    for (const auto& [name, entry] : *table)
      entries.emplace_back(entry.source().begin,
                           fmt::format("{}={}", name.str(), settings_of(entry)));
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

toml::table read_toml(const std::string& text) {
  // toml++ limits how deep lists nest, but recurses once for each part of a dotted key.
  constexpr ptrdiff_t kMostDots = 8192;
  require(std::ranges::count(text, '.') <= kMostDots,
          "it has more than {} dots, so its keys may nest too deeply. Use flags as keys",
          kMostDots);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail("line {} is not valid TOML: {}", error.source().begin.line, error.description());
  }
}

}  // namespace

std::vector<RecipeEntry> parse_recipe(const Buffer& file) {
  std::vector<RecipeEntry> entries;
  for (const auto& entry : read_toml(decode_text(file))) {
    const std::string key(entry.first.str());
    entries.push_back(
        {key, with_context(fmt::format("key '{}'", key), [&] { return values_of(entry.second); })});
  }
  return entries;
}

std::string format_recipe(const std::vector<RecipeEntry>& entries) {
  toml::table table;
  for (const auto& [key, values] : entries) {
    toml::array list;
    for (const std::string& value : values) list.push_back(value);
    values.size() == 1 ? table.insert(key, values[0]) : table.insert(key, list);
  }
  std::ostringstream text;
  text << table << '\n';
  return text.str();
}

}  // namespace pare
