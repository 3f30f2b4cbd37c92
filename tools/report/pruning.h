#pragma once

#include "pruning/prune.h"
#include "tools/report/output.h"

namespace pare {

struct PrunedFile {
  std::string path;
  size_t bytes_before = 0;
  size_t bytes = 0;
  // Where a result that is over budget is kept, if it is.
  std::string rejected_path;
};

// The method, the pattern and the sparsity, in a sentence.
std::string describe(const PruneReport& report);
Json to_json(const PruneReport& report, const PrunedFile& file);
void print_pruning(const PruneReport& report, const PrunedFile& file);

}  // namespace pare
