#include "training/probe.h"

#include <algorithm>

#include "graph/edit.h"
#include "training/data/feed.h"

namespace pare {

Probe::Probe(Model model, std::vector<TensorId> tensors, int workers)
    : model_(std::move(model)), interpreters_(workers) {
  std::vector<TensorId>& outputs = model_.main().outputs;
  outputs.clear();
  for (const TensorId id : tensors) {
    places_.push_back(std::ranges::find(outputs, id) - outputs.begin());
    if (places_.back() == outputs.size()) outputs.push_back(id);
  }
  model_.signatures.clear();
  tidy(model_);
}

std::vector<Array> Probe::run(int worker, const std::vector<Array>& inputs) {
  std::optional<Interpreter>& interpreter = interpreters_[worker];
  if (!interpreter) interpreter.emplace(make_interpreter(model_, {}, shapes_of(inputs)));
  const std::vector<Array> outputs = run_real(*interpreter, inputs);
  std::vector<Array> result;
  for (const size_t place : places_) result.push_back(outputs[place]);
  return result;
}

}  // namespace pare
