#pragma once

#include "tools/commands/command.h"
#include "training/data/gate.h"

namespace pare {

// The result of a command that changes a model's numbers. It is written only if its check passed.
class CheckedOutput {
 public:
  // With `keeps_rejected`, a result that failed is written beside the output, so that accepting the
  // loss after long work takes only a rename. `source` is the file that the model came from.
  CheckedOutput(const Model& model, const Check& check, std::string path, const std::string& source,
                bool keeps_rejected);

  size_t bytes() const { return bytes_; }
  // Empty unless a rejected result was kept.
  const std::string& rejected_path() const { return rejected_path_; }
  // If the check failed, says why and what to try.
  ExitCode conclude(const std::string& remedy) const;

 private:
  const Check& check_;
  std::string path_;
  std::string rejected_path_;
  size_t bytes_;
};

}  // namespace pare
