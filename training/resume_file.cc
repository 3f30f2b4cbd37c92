#include "training/resume_file.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/fingerprint.h"
#include "runtime/base/log.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

// Another release may train in another way.
constexpr std::string_view kFormat = "pare " PARE_VERSION " resume 3\n";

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

std::optional<Buffer> ResumeFile::read() const {
  const std::optional<Saved> saved = read_saved(path_);
  return saved && saved->run == run_ ? std::optional(saved->body) : std::nullopt;
}

void ResumeFile::write(std::string_view body) const {
  if (path_.empty()) return;
  require_inputs_unchanged();
  try {
    // It holds the weights of a model that may be private.
    write_private_file(path_, {header_for(body, run_), body});
  } catch (const Error& error) {
    log_warning("progress is not being saved: {}", error.what());
  }
}

void ResumeFile::remove() const {
  if (path_.empty()) return;
  std::error_code ignored;
  fs::remove(waiting_path(run_), ignored);
  if (const std::optional<Saved> latest = read_saved(path_); latest && latest->run == run_)
    fs::remove(path_, ignored);
}

}  // namespace pare
