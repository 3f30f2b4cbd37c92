#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "training/loss.h"
#include "training/network.h"

namespace pare {

// Sends random gradients back through a model. The mean of their products at a layer is the Fisher
// information there: how far small errors move the model's output.
class OutputGradients {
 public:
  // Softens class scores, so that classes which the samples lack still count.
  static constexpr float kTemperature = 2;

  // Reaches back to the layers that have these weights. `examples` put the outputs on a scale.
  // `graph` must outlive it. If an op on the way has no gradient there is none, and the log gives
  // the `consequence` with its cause.
  static std::optional<OutputGradients> of(const Subgraph& graph,
                                           const std::vector<TensorId>& weights,
                                           const std::vector<std::vector<Array>>& examples,
                                           int workers, std::string_view consequence);

  // One pass forward and backward. `observe` sees each layer's node, while the network has the
  // gradient of its output after the activation. Each worker must keep to one thread at a time.
  void sample(int worker, const std::vector<Array>& inputs, uint64_t seed,
              const std::function<void(const Network&, NodeId)>& observe);

 private:
  OutputGradients(const Subgraph& graph, const std::vector<TensorId>& weights,
                  const std::vector<std::vector<Array>>& examples, int workers);

  std::vector<Array> run(int worker, const std::vector<Array>& inputs);

  std::vector<Head> heads_;
  std::vector<std::unique_ptr<Network>> networks_;
  std::optional<Distillation> loss_;
};

}  // namespace pare
