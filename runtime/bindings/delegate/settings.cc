#include "runtime/bindings/delegate/settings.h"

#include <charconv>

#include "runtime/api/backends.h"
#include "runtime/interpreter/thread_pool.h"

namespace pare::plugin {
namespace {

int thread_count(std::string_view text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  require(error == std::errc() && end == text.data() + text.size(),
          "the option 'threads' takes a whole number, not '{}'", text);
  ThreadPool::require_count(count);
  return count;
}

}  // namespace

Settings Settings::parse(std::span<const char* const> keys, std::span<const char* const> values) {
  Settings settings;
  for (size_t i = 0; i < keys.size(); ++i) {
    require(keys[i] && values[i], "option {} has no key or no value", i);
    const std::string_view key = keys[i];
    if (key == "backend") {
      settings.backend = values[i];
      require_backend(settings.backend);
    } else if (key == "threads") {
      settings.threads = thread_count(values[i]);
    } else if (key == "report") {
      settings.report = values[i];
    } else {
      fail("there is no option '{}'. Choose from backend, threads, report", key);
    }
  }
  return settings;
}

}  // namespace pare::plugin
