#include "training/output_gradients.h"

#include "runtime/base/fingerprint.h"
#include "runtime/base/log.h"
#include "training/data/feed.h"

namespace pare {

OutputGradients::OutputGradients(const Subgraph& graph, const std::vector<TensorId>& weights,
                                 const std::vector<std::vector<Array>>& examples, int workers)
    : heads_(find_heads(graph, false)), networks_(workers) {
  const Network::Plan plan{shapes_of(examples.at(0)), tensors_of(heads_), weights};
  for (auto& network : networks_) network = std::make_unique<Network>(graph, plan);
  std::vector<std::vector<Array>> outputs;
  for (const std::vector<Array>& inputs : examples) outputs.push_back(run(0, inputs));
  loss_.emplace(heads_, outputs, kTemperature);
}

std::optional<OutputGradients> OutputGradients::of(const Subgraph& graph,
                                                   const std::vector<TensorId>& weights,
                                                   const std::vector<std::vector<Array>>& examples,
                                                   int workers, std::string_view consequence) {
  try {
    return OutputGradients(graph, weights, examples, workers);
  } catch (const Error& error) {
    log_info("{}, because {}", consequence, error.what());
    return {};
  }
}

std::vector<Array> OutputGradients::run(int worker, const std::vector<Array>& inputs) {
  Network& network = *networks_[worker];
  network.set_inputs(0, inputs);
  network.forward(1);
  std::vector<Array> outputs;
  for (const Head& head : heads_) {
    const std::span<const float> values = network.values(head.tensor, 0);
    outputs.push_back(
        Array::of(network.shape(head.tensor), std::vector(values.begin(), values.end())));
  }
  return outputs;
}

void OutputGradients::sample(int worker, const std::vector<Array>& inputs, uint64_t seed,
                             const std::function<void(const Network&, NodeId)>& observe) {
  Network& network = *networks_[worker];
  const std::vector<Array> outputs = run(worker, inputs);
  for (size_t i = 0; i < heads_.size(); ++i)
    loss_->sample_curvature(i, outputs[i], seed_for(seed, i), network.gradient(heads_[i].tensor));
  network.backward([&](NodeId id) { observe(network, id); });
}

}  // namespace pare
