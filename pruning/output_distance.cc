#include "pruning/output_distance.h"

#include <cmath>

#include "training/data/parallel.h"
#include "training/output_gradients.h"
#include "training/probe.h"

namespace pare {

OutputDistance::OutputDistance(const Model& dense, const Views& views, int threads)
    : heads_(find_heads(dense.main(), false)), threads_(threads) {
  for (size_t i = 0; i < std::min(kMostViews, views.size()); ++i)
    inputs_.push_back(views.inputs(views.size() - 1 - i));
  expected_ = run(dense);
  loss_.emplace(heads_, expected_, OutputGradients::kTemperature);
}

double OutputDistance::of(const Model& model) const {
  const std::vector<std::vector<Array>> outputs = run(model);
  double sum = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    for (size_t head = 0; head < heads_.size(); ++head)
      sum += loss_->loss(head, outputs[i][head].as<float>(), expected_[i][head], 1, {});
  }
  require(std::isfinite(sum), "the model's output is not finite. Check the range of the data");
  return sum / static_cast<double>(outputs.size());
}

std::vector<std::vector<Array>> OutputDistance::run(const Model& model) const {
  Probe probe(model, tensors_of(heads_), threads_);
  std::vector<std::vector<Array>> outputs(inputs_.size());
  parallel_for(inputs_.size(), threads_,
               [&](size_t i, int worker) { outputs[i] = probe.run(worker, inputs_[i]); });
  return outputs;
}

}  // namespace pare
