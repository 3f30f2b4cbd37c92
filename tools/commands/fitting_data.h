#pragma once

#include "tools/commands/data_flags.h"

namespace pare {

// The data flags of a command that fits all of a model's signatures. --data PATH is for each of
// them, and --data KEY=PATH for one.
class FittingData {
 public:
  void declare(Flags& flags, const std::string& purpose);

  bool is_given() const { return !options_.data.empty(); }
  const Preprocessing& preprocessing() const { return options_.preprocessing; }
  // For the model with its signatures joined. Labels are for the main graph.
  std::optional<Samples> open(const Model& model) const;
  // Other samples, read as these are. Only for a model of one signature.
  Samples open_other(const std::string& data, const std::string& labels, const Model& model) const;

 private:
  std::string path_for(const Model& model, const Model& entry) const;

  DataOptions options_;
  std::function<std::vector<std::string>()> values_;
};

}  // namespace pare
