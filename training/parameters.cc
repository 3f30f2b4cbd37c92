#include "training/parameters.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace pare {
namespace {

constexpr int64_t kPatchesPerExample = 50;
// Channels that hardly vary are treated as if they had this share of the layer's mean variance.
constexpr double kVarianceFloor = 0.05;

struct PatchSums {
  PatchLayer layer;
  std::vector<const Node*> nodes;
  double count = 0;
  std::vector<double> sums;
  std::vector<double> squares;

  void add(const Network& network, const Node& node, int64_t example) {
    const PatchLayer own = PatchLayer::of(node, network.shape(node.inputs[0]), layer.weight_shape);
    const int64_t step = own.positions() / kPatchesPerExample + 1;
    const Matrix patches =
        own.patches(network.values(node.inputs[0], 0).data(), example % step, step);
    sums.resize(layer.patch_size());
    squares.resize(sums.size());
    for (int64_t i = 0; i < patches.rows && own.patch_size() == layer.patch_size(); ++i, ++count) {
      for (int64_t j = 0; j < patches.columns; ++j) {
        sums[j] += patches.row(i)[j];
        squares[j] += std::pow(patches.row(i)[j], 2);
      }
    }
  }
};

// Raises small variances, and returns the roots.
std::vector<double> floored_deviations(std::vector<double> variances) {
  const double mean = std::accumulate(variances.begin(), variances.end(), 0.0) /
                      static_cast<double>(variances.size());
  for (double& value : variances)
    value = mean > 1e-20 ? std::sqrt(value + kVarianceFloor * mean) : 1;
  return variances;
}

float root_mean_square(const std::vector<float>& values) {
  const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  return static_cast<float>(std::sqrt(squares / static_cast<double>(values.size())));
}

// Calls visit(index in the tensor, output channel) for each weight.
template <typename Visit>
void for_each_weight(const PatchLayer& layer, const Visit& visit) {
  const int64_t outputs = layer.outputs();
  const int64_t fan_in = layer.fan_in();
  if (layer.op == Op::DEPTHWISE_CONV_2D) {
    for (int64_t tap = 0; tap < fan_in; ++tap) {
      for (int64_t output = 0; output < outputs; ++output) visit(tap * outputs + output, output);
    }
    return;
  }
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t i = 0; i < fan_in; ++i) visit(output * fan_in + i, output);
  }
}

// For each weight, in the order of the tensor, the value of the patch element that it meets.
std::vector<float> per_weight(const PatchLayer& layer, const std::vector<double>& patch) {
  Matrix result(layer.outputs(), layer.fan_in());
  for (int64_t output = 0; output < result.rows; ++output)
    std::copy_n(&patch[layer.group_of(output) * result.columns], result.columns,
                result.row(output));
  return layer.weight_array(result).to_vector<float>();
}

}  // namespace

Parameters::Parameters(const Subgraph& graph, const std::vector<TensorId>& tensors,
                       Network& network, const std::vector<std::vector<Array>>& examples) {
  const std::vector<TensorId> of_layers = layer_parameters(graph);
  for (const TensorId id : tensors) {
    Parameter& parameter = parameters_.emplace_back();
    parameter.tensor = id;
    parameter.master = graph.tensors[id].values().to_vector<float>();
    const size_t size = parameter.master.size();
    for (auto* values : {&parameter.units, &parameter.gradient, &parameter.first_moment,
                         &parameter.second_moment, &parameter.used})
      values->resize(size);
    for (const float value : parameter.master)
      parameter.mask.push_back(value != 0 || graph.tensors[id].shape.size() < 2);
    if (std::ranges::count(of_layers, id) == 0)
      std::ranges::fill(parameter.units, root_mean_square(parameter.master));
  }
  std::map<TensorId, PatchSums> inputs;
  for (const Node& node : graph.nodes) {
    if (!PatchLayer::is_layer(node) || !network.holds(node.outputs[0]) ||
        std::ranges::count(parameters_, node.inputs[1], &Parameter::tensor) == 0)
      continue;
    const PatchLayer layer =
        PatchLayer::of(node, network.shape(node.inputs[0]), network.shape(node.inputs[1]));
    inputs.try_emplace(node.inputs[1], PatchSums{layer}).first->second.nodes.push_back(&node);
  }
  for (int64_t example = 0; example < std::ssize(examples); ++example) {
    network.set_inputs(0, examples[example]);
    network.forward(1);
    for (auto& [id, sums] : inputs) {
      for (const Node* node : sums.nodes) sums.add(network, *node, example);
    }
  }
  for (auto& [id, input] : inputs) {
    for (double& sum : input.sums) sum /= input.count;
    for (double& sum : input.squares) sum /= input.count;
    set_units(graph, input.layer, input.nodes, input.sums, input.squares);
  }
}

void Parameters::set_units(const Subgraph& graph, const PatchLayer& layer,
                           const std::vector<const Node*>& nodes, const std::vector<double>& means,
                           std::vector<double> squares) {
  Parameter& weights = of(nodes[0]->inputs[1]);
  const auto bias = std::ranges::find(parameters_, nodes[0]->input(2), &Parameter::tensor);
  const bool centred =
      bias != parameters_.end() && std::ranges::all_of(graph.nodes, [&](const Node& node) {
        return (node.input(1) == weights.tensor) ==
               (std::ranges::count(node.inputs, bias->tensor) > 0);
      });
  for (size_t i = 0; centred && i < squares.size(); ++i)
    squares[i] = std::max(squares[i] - means[i] * means[i], 0.0);

  const std::vector<float> variances = per_weight(layer, squares);
  std::vector<double> outputs(layer.outputs());
  for_each_weight(layer, [&](int64_t i, int64_t output) {
    outputs[output] += std::pow(weights.master[i], 2) * variances[i];
  });
  outputs = floored_deviations(std::move(outputs));
  const std::vector<float> deviations = per_weight(layer, floored_deviations(std::move(squares)));
  weights.fan_in = layer.fan_in();
  for_each_weight(layer, [&](int64_t i, int64_t output) {
    weights.units[i] = static_cast<float>(outputs[output] / deviations[i]);
  });
  if (bias != parameters_.end()) bias->units.assign(outputs.begin(), outputs.end());
  if (!centred) return;
  centrings_.push_back({weights.tensor, bias->tensor, layer, per_weight(layer, means)});
  shift(centrings_.back(), weights.master, 1, bias->master);
}

void Parameters::shift(const Centring& centring, const std::vector<float>& weights, float factor,
                       std::vector<float>& biases) {
  const PatchLayer& layer = centring.layer;
  if (layer.op == Op::DEPTHWISE_CONV_2D) {
    return for_each_weight(layer, [&](int64_t i, int64_t output) {
      biases[output] += factor * weights[i] * centring.means[i];
    });
  }
  // Each step does this for all weights, and a sum in one chain would take four times as long.
  const int64_t fan_in = layer.fan_in();
  for (int64_t output = 0; output < layer.outputs(); ++output) {
    const float* row = &weights[output * fan_in];
    biases[output] +=
        factor * std::transform_reduce(row, row + fan_in, &centring.means[output * fan_in], 0.0F);
  }
}

Parameter& Parameters::of(TensorId tensor) {
  const auto found = std::ranges::find(parameters_, tensor, &Parameter::tensor);
  require(found != parameters_.end(), "only float32 weights can be trained");
  return *found;
}

void Parameters::refresh(const WeightMap& map) {
  for (Parameter& parameter : parameters_) {
    std::ranges::transform(parameter.master, parameter.mask, parameter.used.begin(),
                           [](float value, uint8_t kept) {
                             // Adding zero turns -0.0 into +0.0.
                             return value * static_cast<float>(kept) + 0.0F;
                           });
    if (map && std::ranges::count(centrings_, parameter.tensor, &Centring::bias) == 0)
      map(parameter.tensor, parameter.used);
  }
  for (const Centring& centring : centrings_) {
    std::vector<float>& biases = of(centring.bias).used;
    shift(centring, of(centring.weights).used, -1, biases);
    if (map) map(centring.bias, biases);
  }
}

void Parameters::collect_gradients(const std::vector<std::unique_ptr<Network>>& networks) {
  for (Parameter& parameter : parameters_) {
    std::ranges::fill(parameter.gradient, 0);
    for (const std::unique_ptr<Network>& network : networks) {
      const std::span<float> part = network->gradient(parameter.tensor);
      std::ranges::transform(parameter.gradient, part, parameter.gradient.begin(), std::plus<>());
      std::ranges::fill(part, 0);
    }
  }
  for (const Centring& centring : centrings_) {
    std::vector<float>& weights = of(centring.weights).gradient;
    const std::vector<float>& biases = of(centring.bias).gradient;
    for_each_weight(centring.layer, [&](int64_t i, int64_t output) {
      weights[i] -= biases[output] * centring.means[i];
    });
  }
}

size_t Parameters::size() const {
  size_t count = 0;
  for (const Parameter& parameter : parameters_) count += parameter.used.size();
  return count;
}

std::vector<float> Parameters::used() const {
  std::vector<float> values;
  for (const Parameter& parameter : parameters_)
    values.insert(values.end(), parameter.used.begin(), parameter.used.end());
  return values;
}

void Parameters::store_in(Subgraph& graph, const std::vector<float>& values) const {
  const float* next = values.data();
  for (const Parameter& parameter : parameters_) {
    graph.tensors[parameter.tensor].data =
        Buffer::copy_of(next, parameter.used.size() * sizeof(float));
    next += parameter.used.size();
  }
}

std::vector<std::span<std::byte>> Parameters::state() {
  std::vector<std::span<std::byte>> parts;
  const auto add = [&](auto& values) {
    parts.push_back(std::as_writable_bytes(std::span(values)));
  };
  for (Parameter& parameter : parameters_) {
    add(parameter.mask);
    for (auto* values :
         {&parameter.master, &parameter.units, &parameter.first_moment, &parameter.second_moment})
      add(*values);
  }
  for (Centring& centring : centrings_) add(centring.means);
  return parts;
}

}  // namespace pare
