#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "training/network.h"
#include "training/optimizer.h"

namespace pare {

// Changes a tensor's values in place, for example by rounding them to a grid.
using WeightMap = std::function<void(TensorId, std::span<float>)>;

struct Parameter : TrainedValues {
  TensorId tensor = kAbsent;
  // What the forward pass reads: the master values, masked and then mapped. The gradient goes
  // straight through both, so a masked weight keeps learning and can return.
  std::vector<float> used;
};

// The constants of a graph in training.
//
// Folding batch norm takes away what kept training well conditioned. Two things stand in for it:
// steps are measured against each layer's input and output sizes, and each master bias is the
// layer's mean output, so that no change of weights, by a step or by a mask, moves that mean.
class Parameters {
 public:
  // Measures the layers' inputs on `examples`.
  Parameters(const Subgraph& graph, const std::vector<TensorId>& tensors, Network& network,
             const std::vector<std::vector<Array>>& examples);

  std::vector<Parameter>& all() { return parameters_; }
  Parameter& of(TensorId tensor);

  // Works out the used values.
  void refresh(const WeightMap& map);
  // Moves the networks' gradients into the parameters, as gradients of the master values.
  void collect_gradients(const std::vector<std::unique_ptr<Network>>& networks);

  // How many values there are, and the used ones of all parameters, one after the other.
  size_t size() const;
  std::vector<float> used() const;
  // `values` are what `used` once gave.
  void store_in(Subgraph& graph, const std::vector<float>& values) const;
  // The memory that later steps depend on.
  std::vector<std::span<std::byte>> state();

 private:
  // Weights, and a bias that no other weights share.
  struct Centring {
    TensorId weights;
    TensorId bias;
    PatchLayer layer;
    // Of the input that each weight meets.
    std::vector<float> means;
  };
  // `means` and `squares` are the means of each patch element and of its square.
  void set_units(const Subgraph& graph, const PatchLayer& layer,
                 const std::vector<const Node*>& nodes, const std::vector<double>& means,
                 std::vector<double> squares);
  // Adds `factor` times each output's weighted mean input to `biases`.
  static void shift(const Centring& centring, const std::vector<float>& weights, float factor,
                    std::vector<float>& biases);

  std::vector<Parameter> parameters_;
  std::vector<Centring> centrings_;
};

}  // namespace pare
