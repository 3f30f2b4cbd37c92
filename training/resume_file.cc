#include "training/resume_file.h"

#include <algorithm>
#include <filesystem>

#include "runtime/base/file.h"
#include "runtime/base/log.h"
#include "training/fingerprint.h"

namespace pare {
namespace {

constexpr std::string_view kFormat = "pare resume 1\n";
constexpr double kShortestIntervalMs = 1000;
constexpr double kIntervalPerSave = 100;

// Lists the parts of the state in the order of the file. The curve comes last and fills the rest.
std::vector<std::span<std::byte>> parts_of(TrainingProgress& progress, Parameters& parameters) {
  std::vector<std::span<std::byte>> parts;
  const auto add = [&](auto values) { parts.push_back(std::as_writable_bytes(values)); };
  add(std::span(&progress.step, 1));
  add(std::span(&progress.first_loss, 1));
  add(std::span(&progress.loss_since_point, 1));
  for (Parameter& parameter : parameters.all()) {
    add(std::span(parameter.mask));
    for (auto* values : {&parameter.master, &parameter.first_moment, &parameter.second_moment})
      add(std::span(*values));
  }
  add(std::span(progress.curve));
  return parts;
}

// Its checksum starts from the run's fingerprint, so one comparison covers both.
std::string header_for(std::string_view body, uint64_t run) {
  return fmt::format("{}{:016x}\n", kFormat, fingerprint(body, run));
}

}  // namespace

void ResumeFile::load(TrainingProgress& progress, Parameters& parameters) const {
  std::error_code ignored;
  if (path_.empty() || !std::filesystem::exists(path_, ignored)) return;
  const Buffer file = with_context(path_, [&] { return map_file(path_); });
  std::string_view body = file.text().substr(std::min(header_for("", 0).size(), file.size()));
  size_t fixed_bytes = 0;
  for (const auto part : parts_of(progress, parameters)) fixed_bytes += part.size();
  if (body.size() < fixed_bytes || !file.text().starts_with(header_for(body, run_))) {
    return log_warning(
        "{} is damaged, or from a run with another model, data or options. "
        "Starting from the beginning",
        path_);
  }
  progress.curve.resize((body.size() - fixed_bytes) / sizeof(TrainingPoint));
  for (const auto part : parts_of(progress, parameters)) {
    copy_bytes(part.data(), body.data(), part.size());
    body.remove_prefix(part.size());
  }
  log_info("resuming after step {} from {}", progress.step, path_);
}

void ResumeFile::save_if_due(TrainingProgress& progress, Parameters& parameters) {
  const double start = watch_.milliseconds();
  if (path_.empty() || start < due_at_) return;
  std::string body;
  for (const auto part : parts_of(progress, parameters))
    body.append(reinterpret_cast<const char*>(part.data()), part.size());
  write_file(path_, {header_for(body, run_), body});
  due_at_ =
      start + std::max(kShortestIntervalMs, kIntervalPerSave * (watch_.milliseconds() - start));
}

void ResumeFile::remove() const {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove(path_, ignored);
}

}  // namespace pare
