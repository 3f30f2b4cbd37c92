#pragma once

#include <optional>
#include <set>
#include <string>

#include "runtime/base/buffer.h"

namespace pare {

// Where an interrupted run goes on from. With an empty path it does nothing.
//
// The latest run's progress is at the path. That of every other run, such as an earlier trial of a
// search, waits at the path followed by that run's fingerprint.
class ResumeFile {
 public:
  // `run` stands for everything that the result depends on.
  ResumeFile(std::string path, uint64_t run) : path_(std::move(path)), run_(run) {}

  const std::string& path() const { return path_; }

  // Sets aside whatever else is at the path, and brings this run's progress back there. It warns,
  // unless this run has progress of its own or the other is among the `expected` runs.
  void claim(const std::set<uint64_t>& expected) const;
  // After `claim`. Absent if there is no progress.
  std::optional<Buffer> read() const;
  // A failure does not end the run: it warns.
  void write(std::string_view body) const;
  // Removes this run's progress, wherever it is.
  void remove() const;

 private:
  std::string waiting_path(uint64_t run) const;
  void set_aside_if_damaged(const std::string& path) const;

  std::string path_;
  uint64_t run_;
};

}  // namespace pare
