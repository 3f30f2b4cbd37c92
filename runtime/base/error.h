#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace pare {

// Bad input or an unsupported model. The message names the cause and, where one exists, the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args args);

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(format, fmt::make_format_args(args...));
}

// The arguments are evaluated either way: use `if` and `fail` where they are costly.
template <typename... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) [[unlikely]] {
    throw_error(format, fmt::make_format_args(args...));
  }
}

// Runs `action`, and puts `context` (a string, or a function that makes one) before any Error.
template <typename Context, typename Action>
decltype(auto) with_context(const Context& context, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const Error& error) {
    if constexpr (std::is_invocable_v<Context>) {
      throw Error(context() + ": " + error.what());
    } else {
      throw Error(std::string(context) + ": " + error.what());
    }
  }
}

}  // namespace pare
