#pragma once

#include <fmt/core.h>

#include <string>

namespace pare {

enum class LogLevel { kInfo, kWarning };

// Messages are dropped until a program sets a sink, so the libraries print nothing by themselves.
using LogSink = void (*)(LogLevel, const std::string&);
void set_log_sink(LogSink sink);
void log_message(LogLevel level, const std::string& message);

template <typename... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  log_message(LogLevel::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void log_warning(fmt::format_string<Args...> format, Args&&... args) {
  log_message(LogLevel::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace pare
