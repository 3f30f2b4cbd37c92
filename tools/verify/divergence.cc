#include "tools/verify/divergence.h"

#include <cmath>

#include "graph/edit.h"
#include "graph/tflite/writer.h"
#include "runtime/base/file.h"
#include "runtime/ops/constant_value.h"
#include "training/data/npy.h"

namespace pare {
namespace {

// The stored values of the graph's inputs and of all that its nodes compute.
std::map<TensorId, Array> trace(const Side& side, const std::vector<Array>& inputs) {
  Model tapped = side.model;
  Subgraph& graph = tapped.main();
  const Constants constants(side.model.main());
  graph.outputs = graph.inputs;
  for (const Node& node : graph.nodes) {
    if (!constants.unpacks(node))
      graph.outputs.insert(graph.outputs.end(), node.outputs.begin(), node.outputs.end());
  }
  Interpreter interpreter = make_interpreter(tapped, side.backend);
  const std::vector<Array> results = run_fitted(interpreter, inputs);
  std::map<TensorId, Array> values;
  for (size_t i = 0; i < results.size(); ++i) values[graph.outputs[i]] = results[i];
  return values;
}

Array real_values(const Array& stored, const Tensor& tensor) {
  return tensor.is_quantized() ? dequantize(stored, tensor.quantization) : stored;
}

// Fills in the node as a model of its own, fed by what it was given.
void cut_out(const Model& model, const Node& node, TensorId output,
             const std::map<TensorId, Array>& values, Divergence& divergence) {
  Model& excerpt = divergence.excerpt = {.subgraphs = model.subgraphs,
                                         .description = std::string(kExcerptDescription)};
  Subgraph& graph = excerpt.main();
  graph.inputs.clear();
  graph.outputs = {output};
  for (const TensorId input : node.inputs) {
    if (!values.contains(input) || std::ranges::count(graph.inputs, input) > 0) continue;
    graph.inputs.push_back(input);
    graph.tensors[input].set_signature(divergence.inputs.emplace_back(values.at(input)).shape);
  }
  const Constants constants(model.main());
  std::erase_if(graph.nodes, [&](const Node& other) {
    return other.outputs != node.outputs && !constants.unpacks(other);
  });
  tidy(excerpt);
}

// Both sides' tensors, for one case.
class Traces {
 public:
  Traces(const Side& side, const Side& other, const std::vector<Array>& inputs)
      : graph_(side.model.main()), values_(trace(side, inputs)) {
    for (const auto& [id, stored] : trace(other, inputs)) {
      const Tensor& tensor = other.model.main().tensors[id];
      expected_[tensor.name] = real_values(stored, tensor);
    }
  }

  const std::map<TensorId, Array>& values() const { return values_; }
  const Array& expected(TensorId id) const { return expected_.at(graph_.tensors[id].name); }

  // Nothing if the other side has no tensor of this name and shape.
  std::optional<Difference> difference(TensorId id) const {
    const Tensor& tensor = graph_.tensors[id];
    if (!values_.contains(id) || !expected_.contains(tensor.name) ||
        expected(id).shape != values_.at(id).shape)
      return std::nullopt;
    Difference result(tensor.name);
    result.add(real_values(values_.at(id), tensor), expected(id));
    return result;
  }

 private:
  const Subgraph& graph_;
  std::map<TensorId, Array> values_;
  std::map<std::string, Array> expected_;
};

}  // namespace

std::optional<Divergence> find_divergence(const Side& side, const Side& other,
                                          const std::vector<Array>& inputs, Tolerance tolerance) {
  tolerance.min_agreement = {};  // hidden layers choose nothing
  const Subgraph& graph = side.model.main();
  const Traces traces(side, other, inputs);
  for (const Node& node : graph.nodes) {
    for (const TensorId id : node.outputs) {
      const std::optional<Difference> difference = traces.difference(id);
      const auto problem = difference ? tolerance.judge(*difference) : std::nullopt;
      if (!problem) continue;
      Divergence divergence{graph.describe(node), *problem};
      divergence.expected = {traces.expected(id)};
      cut_out(side.model, node, id, traces.values(), divergence);
      return divergence;
    }
  }
  return std::nullopt;
}

std::map<std::string, double> layer_errors(const Side& side, const Side& other,
                                           const std::vector<Array>& inputs) {
  const Traces traces(side, other, inputs);
  std::map<std::string, double> errors;
  for (const auto& [id, stored] : traces.values()) {
    if (const std::optional<Difference> difference = traces.difference(id))
      errors[difference->name()] = difference->defect().empty() ? difference->rms_error() : NAN;
  }
  return errors;
}

std::string Divergence::describe() const {
  return fmt::format("The first layer to diverge is {}: {}.", layer, problem);
}

void Divergence::save(const std::string& folder) const {
  make_folder(folder);
  save_tflite(excerpt, folder + "/model.tflite");
  for (size_t i = 0; i < inputs.size(); ++i)
    save_npy(inputs[i], fmt::format("{}/in{}.npy", folder, i));
  save_npy(expected[0], folder + "/out0.npy");
}

}  // namespace pare
