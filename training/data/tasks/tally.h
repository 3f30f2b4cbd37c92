#pragma once

#include <memory>
#include <optional>
#include <span>

#include "runtime/model/model.h"
#include "training/data/tasks/annotations.h"

namespace pare {

// One model's score by one metric, as sample after sample is added.
class Tally {
 public:
  virtual ~Tally() = default;

  // What a model's outputs, as real values, amount to for this metric.
  virtual Annotation answer_of(const std::vector<Array>& outputs) const = 0;
  // The same as the truth for another model, where there are no labels.
  virtual Annotation truth_of(const std::vector<Array>& outputs) const {
    return answer_of(outputs);
  }
  virtual void add(const Annotation& answer, const Annotation& truth) = 0;

  // With each sample counted that many times. Absent if those have nothing to score.
  virtual std::optional<double> score(std::span<const int> counts) const = 0;
  // Of one sample alone.
  virtual std::optional<double> score_of(size_t sample) const = 0;
};

// COCO's mean average precision, over IoU thresholds from 0.5 to 0.95.
std::unique_ptr<Tally> make_map_tally(const Model& model);
// The mean over classes of intersection over union, in the first output.
std::unique_ptr<Tally> make_miou_tally(const Model& model);
// For the metrics that compare the values of one output: cosine, PSNR and R².
std::unique_ptr<Tally> make_value_tally(Metric metric, size_t output);

}  // namespace pare
