#include "training/probe.h"

#include <algorithm>

#include "graph/edit.h"
#include "training/data/feed.h"

namespace pare {

Probe::Probe(Model model, std::vector<TensorId> tensors, int workers) {
  std::vector<TensorId>& outputs = model.main().outputs;
  outputs.clear();
  for (const TensorId id : tensors) {
    places_.push_back(std::ranges::find(outputs, id) - outputs.begin());
    if (places_.back() == outputs.size()) outputs.push_back(id);
  }
  model.signatures.clear();
  tidy(model);
  interpreters_.emplace(std::move(model), workers);
}

std::vector<Array> Probe::run(int worker, const std::vector<Array>& inputs) {
  const std::vector<Array> outputs = run_real(interpreters_->of(worker, inputs), inputs);
  std::vector<Array> result;
  for (const size_t place : places_) result.push_back(outputs[place]);
  return result;
}

}  // namespace pare
