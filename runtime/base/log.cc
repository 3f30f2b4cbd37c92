#include "runtime/base/log.h"

#include <atomic>

namespace pare {
namespace {

std::atomic<LogSink> current_sink = nullptr;

}  // namespace

void set_log_sink(LogSink sink) { current_sink = sink; }

void log_message(LogLevel level, const std::string& message) {
  if (const LogSink sink = current_sink) sink(level, message);
}

}  // namespace pare
