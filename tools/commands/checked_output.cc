#include "tools/commands/checked_output.h"

#include <filesystem>

#include "graph/tflite/writer.h"
#include "runtime/base/file.h"
#include "runtime/base/log.h"
#include "tools/commands/model_output.h"
#include "training/data/task_library.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

// Whether the file is there, and not for everyone to read.
bool is_private(const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  return fs::exists(status) && (status.permissions() & fs::perms::others_read) == fs::perms::none;
}

}  // namespace

CheckedOutput::CheckedOutput(const Model& model, const Check& check, std::string path,
                             const std::string& source, bool keeps_rejected)
    : check_(check), path_(std::move(path)) {
  const Buffer file = write_tflite(model);
  bytes_ = file.size();
  if (check.passed()) {
    write_model(path_, file);
    warn_of_task_library(model);
  }
  const std::string rejected = path_ + ".rejected";
  if (is_stream(path_) || is_same_file(rejected, source)) return;
  std::error_code ignored;
  if (check.passed() || !keeps_rejected) {
    fs::remove(rejected, ignored);
  } else {
    const auto write = is_private(path_) || is_private(source) ? write_private_file : write_file;
    write(rejected, {file.text()});
    rejected_path_ = rejected;
  }
}

ExitCode CheckedOutput::conclude(const std::string& remedy) const {
  if (check_.passed()) return ExitCode::kDone;
  const std::string acceptance =
      rejected_path_.empty()
          ? "give a larger --max-drop; 100 accepts any"
          : fmt::format("{} {}, where the result is kept",
                        header_beside(path_) ? "run `pare convert` on" : "rename", rejected_path_);
  log_warning("{} was not written: {}. {}. To accept the loss, {}", path_, *check_.failure,
              check_.lacks_samples ? "Give more samples with --data" : remedy, acceptance);
  return ExitCode::kCheckFailed;
}

}  // namespace pare
