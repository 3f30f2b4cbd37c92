#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <mutex>
#include <set>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/log.h"
#include "tools/commands/commands.h"
#include "tools/report/output.h"
#include "training/team/team.h"

namespace pare {
namespace {

std::vector<CommandEntry> all_commands() {
  std::vector<CommandEntry> commands;
  const auto add = [&](std::string name, std::unique_ptr<Command> command, std::string summary) {
    commands.push_back({std::move(name), std::move(summary), std::move(command)});
  };
  add("compress", make_compress_command(), "Find the smallest .tflite file within a budget");
  add("convert", make_convert_command(), "Convert a TensorFlow model to a .tflite file");
  add("freeze", make_freeze_command(), "Turn a graph's variables into constants");
  add("prune", make_prune_command(), "Set weights to zero, and store them compactly");
  add("quantize", make_quantize_command(), "Quantize to uint8, int8, float16 or dynamic range");
  add("sparsify", make_sparsify_command(), "Store existing zeros compactly, without loss");
  add("densify", make_densify_command(), "Store sparse weights in full again");
  add("run", make_run_command(), "Run a model on .npy inputs, a photo or a WAV file");
  add("verify", make_verify_command(),
      "Check a model against its source, another model, a recording or a backend");
  add("eval", make_eval_command(), "Measure accuracy, or agreement with another model");
  add("bench", make_bench_command(), "Time a model");
  add("inspect", make_inspect_command(), "Describe a model or a TensorFlow source");
  add("metadata", make_metadata_command(), "Write or print the standard metadata that apps read");
  add("toco", make_toco_command("toco"), "Convert with TOCO's command line");
  add("tflite_convert", make_toco_command("tflite_convert"),
      "Convert with tflite_convert's command line");
  add("freeze_graph", make_freeze_graph_command(), "Freeze with freeze_graph's command line");
  return commands;
}

void start_logging() {
  const char* no_color = std::getenv("NO_COLOR");
  const auto colors =
      no_color && *no_color ? spdlog::color_mode::never : spdlog::color_mode::automatic;
  spdlog::set_default_logger(spdlog::stderr_color_mt("pare", colors));
  spdlog::set_pattern("%^%l%$: %v");
  if (Team::was_started_to_follow()) spdlog::set_level(spdlog::level::err);
  set_log_sink([](LogLevel level, const std::string& message) {
    static std::mutex mutex;
    static std::set<std::string> said;  // a source that is loaded twice would repeat itself
    if (const std::lock_guard lock(mutex); !said.insert(message).second) return;
    spdlog::log(level == LogLevel::kWarning ? spdlog::level::warn : spdlog::level::info,
                printable_list(message));
  });
}

// Called through a link that has an old tool's name, Pare is that tool.
std::vector<std::string> arguments_of(std::vector<std::string> words) {
  if (words.empty()) return words;
  words[0].erase(0, words[0].rfind('/') + 1);
  if (words[0] != "toco" && words[0] != "tflite_convert" && words[0] != "freeze_graph")
    words.erase(words.begin());
  return words;
}

// Reading a mapped file that another program has cut short raises SIGBUS.
void report_bus_errors() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int signal, siginfo_t* cause, void* /*context*/) {
    const char* complaint = explain_bus_error(cause->si_addr);
    if (complaint == nullptr) {
      std::signal(signal, SIG_DFL);
      std::raise(signal);
      return;
    }
    // The signal comes from this thread's own read, so it interrupts neither malloc nor the log.
    static std::mutex first;
    first.lock();
    spdlog::error(printable(complaint));
    _exit(static_cast<int>(ExitCode::kBadInput));
  };
  sigaction(SIGBUS, &action, nullptr);
}

// An input that changed during the run is the likeliest cause of any other failure.
ExitCode run_on_steady_inputs(const std::vector<std::string>& arguments) {
  try {
    const ExitCode code = run_command_line(arguments, all_commands());
    require_inputs_unchanged();
    return code;
  } catch (...) {
    require_inputs_unchanged();
    throw;
  }
}

ExitCode run(int argc, const char* const* argv) {
  start_logging();
  report_bus_errors();
  std::signal(SIGXFSZ, SIG_IGN);  // a size limit then fails the write, which cleans up after itself
  try {
    const ExitCode code = run_on_steady_inputs(arguments_of({argv, argv + argc}));
    require(std::fflush(stdout) == 0, "cannot write to standard output");
    return code;
  } catch (const Team::Dismissed&) {
    return ExitCode::kDone;
  } catch (const std::bad_alloc&) {
    spdlog::error(
        "out of memory. Close other programs, or use a smaller model, fewer samples or fewer "
        "--threads");
  } catch (const std::exception& error) {
    spdlog::error(printable_list(error.what()));
  }
  return ExitCode::kBadInput;
}

}  // namespace
}  // namespace pare

int main(int argc, char** argv) { return static_cast<int>(pare::run(argc, argv)); }
