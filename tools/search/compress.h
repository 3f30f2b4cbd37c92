#pragma once

#include "tools/search/explorer.h"

namespace pare {

struct CompressOptions {
  // Its samples, limits, target, end types, preprocessing, seed and threads count.
  QuantizeOptions usual;
  std::optional<size_t> most_bytes;
  Deadline deadline;
  // If set, there is no search.
  std::optional<Settings> fixed;
  // May be empty.
  std::string resume_path;
};

struct Compression {
  std::vector<CompressionTrial> trials;
  // The last one that was checked, if any was within the budget on the samples for choosing.
  std::optional<CompressionTrial> chosen;
  Model model;
  // On samples that no trial was fitted on or chosen by.
  Check check;
  bool ran_out_of_time = false;
  // Where the trials wait for another run.
  ResumeFile progress = {"", 0};

  bool succeeded() const { return chosen && check.passed(); }
};

// Searches for the settings that meet the budget best, and checks their result.
Compression compress(const Model& source, const CompressOptions& options);

}  // namespace pare
