#pragma once

#include <deque>

#include "tools/search/compressor.h"
#include "training/resume_file.h"

namespace pare {

// What came of some settings, on the samples that are kept for choosing.
struct CompressionTrial {
  Settings settings;
  // If not empty, why they do not suit the model. Nothing was measured then.
  std::string refusal;
  size_t bytes = 0;
  // Of one run on one thread of this machine.
  double milliseconds = 0;
  double points_lost = 0;
  // Within the limits, and so far within that the check will most likely agree.
  bool is_within = false;
  bool is_promising = false;

  Json to_json() const;
};

// Makes and measures each of the settings once, also across runs that share a resume file.
class Trials {
 public:
  // All must outlive this. The file must be claimed.
  Trials(Compressor& compressor, const Gate& gate, const ResumeFile& file);

  // The result stays in place.
  const CompressionTrial& of(const Settings& settings);
  // Made again, unless it was kept from its trial.
  Model model_of(const CompressionTrial& trial);
  // In the order in which they were first asked for.
  const std::deque<CompressionTrial>& all() const { return trials_; }

 private:
  CompressionTrial measure(const Settings& settings);

  Compressor& compressor_;
  const Gate& gate_;
  const ResumeFile& file_;
  // Those of earlier runs too.
  Json saved_ = Json::array();
  std::deque<CompressionTrial> trials_;
  // Of the trials that are within the limits.
  std::vector<std::pair<Settings, Model>> models_;
};

}  // namespace pare
