#include "training/resume_file.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "runtime/base/file.h"
#include "runtime/base/fingerprint.h"
#include "runtime/base/log.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

// Another release may train in another way.
constexpr std::string_view kFormat = "pare " PARE_VERSION " resume 2\n";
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

// The run's fingerprint, and a checksum that covers it and the body.
std::string header_for(std::string_view body, uint64_t run) {
  return fmt::format("{}{:016x} {:016x}\n", kFormat, run, fingerprint(body, run));
}

struct Saved {
  uint64_t run;
  Buffer body;
};

// Nothing if the file is absent, damaged or from another release.
std::optional<Saved> read_saved(const std::string& path) try {
  const Buffer file = read_file(path, SIZE_MAX);
  const std::string_view header = file.slice(0, header_for("", 0).size()).text();
  Saved saved{0, file.slice(header.size(), file.size() - header.size())};
  std::from_chars(header.begin() + kFormat.size(), header.end(), saved.run, 16);
  if (header != header_for(saved.body.text(), saved.run)) return std::nullopt;
  return saved;
} catch (const Error&) {
  return std::nullopt;
}

bool is_there(const std::string& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

void move_file(const std::string& from, const std::string& to) {
  std::error_code error;
  fs::rename(from, to, error);
  require(!error, "cannot rename {} to {}: {}. Move it away", from, to, error.message());
}

}  // namespace

std::string ResumeFile::waiting_path(uint64_t run) const {
  return fmt::format("{}.{:016x}", path_, run);
}

void ResumeFile::set_aside_if_damaged(const std::string& path) const {
  if (!is_there(path) || read_saved(path)) return;
  std::string aside = path_ + ".damaged";
  for (int number = 2; is_there(aside); ++number)
    aside = fmt::format("{}.damaged{}", path_, number);
  move_file(path, aside);
  log_warning("{} is damaged or from another release of Pare, so it is set aside as {}", path,
              aside);
}

void ResumeFile::claim(const std::set<uint64_t>& expected) const {
  if (path_.empty()) return;
  const std::string own = waiting_path(run_);
  set_aside_if_damaged(path_);
  set_aside_if_damaged(own);
  if (const std::optional<Saved> latest = read_saved(path_)) {
    if (latest->run == run_) return;
    move_file(path_, waiting_path(latest->run));
    if (!is_there(own) && !expected.contains(latest->run)) {
      log_warning(
          "{} is from a run with another model, other samples or other flags, so this one starts "
          "from the beginning. It is kept as {}, where that run will find it",
          path_, waiting_path(latest->run));
    }
  }
  if (is_there(own)) move_file(own, path_);
}

void ResumeFile::load(TrainingProgress& progress, Parameters& parameters) const {
  const std::optional<Saved> saved = read_saved(path_);
  if (!saved || saved->run != run_) return;
  std::string_view body = saved->body.text();
  size_t fixed_bytes = 0;
  for (const auto part : parts_of(progress, parameters)) fixed_bytes += part.size();
  require(body.size() >= fixed_bytes, "{} does not fit the model. Move it away", path_);
  progress.curve.resize((body.size() - fixed_bytes) / sizeof(TrainingPoint));
  for (const auto part : parts_of(progress, parameters)) {
    copy_bytes(part.data(), body.data(), part.size());
    body.remove_prefix(part.size());
  }
  log_info("resuming after step {} from {}", progress.step, path_);
}

void ResumeFile::save(TrainingProgress& progress, Parameters& parameters) const {
  if (path_.empty()) return;
  require_inputs_unchanged();
  std::string body;
  for (const auto part : parts_of(progress, parameters))
    body.append(reinterpret_cast<const char*>(part.data()), part.size());
  try {
    // It holds the weights of a model that may be private.
    write_private_file(path_, {header_for(body, run_), body});
  } catch (const Error& error) {
    log_warning("progress is not being saved: {}", error.what());
  }
}

void ResumeFile::save_if_due(TrainingProgress& progress, Parameters& parameters) {
  const double start = watch_.milliseconds();
  if (start < due_at_) return;
  save(progress, parameters);
  due_at_ =
      start + std::max(kShortestIntervalMs, kIntervalPerSave * (watch_.milliseconds() - start));
}

void ResumeFile::remove() const {
  if (path_.empty()) return;
  std::error_code ignored;
  fs::remove(waiting_path(run_), ignored);
  if (const std::optional<Saved> latest = read_saved(path_); latest && latest->run == run_)
    fs::remove(path_, ignored);
}

}  // namespace pare
