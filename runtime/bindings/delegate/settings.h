#pragma once

#include <optional>
#include <span>
#include <string>

namespace pare::plugin {

// The options that an app gives the delegate.
struct Settings {
  std::string backend = "auto";
  // By default, as many as the app gave its interpreter.
  std::optional<int> threads;
  // A file for the report, or empty.
  std::string report;

  // Fails for an unknown key and for a bad value.
  static Settings parse(std::span<const char* const> keys, std::span<const char* const> values);
};

}  // namespace pare::plugin
