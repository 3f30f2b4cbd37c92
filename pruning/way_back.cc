#include "pruning/way_back.h"

#include <algorithm>

#include "graph/origin.h"

namespace pare {
namespace {

// The constants that nodes read, and that pruning has changed or added.
std::vector<Tensor> changed_constants(const Subgraph& pruned, const Subgraph& dense) {
  const std::vector<std::vector<NodeId>> readers = pruned.consumers();
  std::vector<Tensor> constants;
  for (size_t id = 0; id < pruned.tensors.size(); ++id) {
    const Tensor& tensor = pruned.tensors[id];
    if (readers[id].empty() || !tensor.is_constant() || tensor.type != DataType::kFloat32) continue;
    const bool is_unchanged =
        id < dense.tensors.size()
            ? tensor.data.text() == dense.tensors[id].data.text()
            : std::ranges::all_of(tensor.data.as<float>(), [](float value) { return value == 0; });
    // An unchanged bias may still need new variables, if it was computed from changed weights.
    if (!is_unchanged || (tensor.origin && tensor.origin->fold)) constants.push_back(tensor);
  }
  return constants;
}

}  // namespace

PrunedVariables PrunedVariables::of(const Model& pruned, const Model& dense,
                                    const std::vector<std::string>& layers) {
  std::vector<Tensor> constants;
  for (size_t i = 0; i < pruned.subgraphs.size(); ++i)
    std::ranges::move(changed_constants(pruned.subgraphs[i], dense.subgraphs[i]),
                      std::back_inserter(constants));
  RestoredVariables restored = restore_variables(std::move(constants));
  PrunedVariables result{std::move(restored.values), std::move(restored.lost)};
  for (const PrunableLayer& layer : all_layers(pruned)) {
    const Origin* origin = layer.tensor(pruned).origin.get();
    if (!origin || std::ranges::count(layers, layer.name) == 0 ||
        !result.arrays.contains(origin->variable))
      continue;
    result.arrays[origin->variable + "/mask"] =
        result.arrays.at(origin->variable).cast(DataType::kBool);
  }
  return result;
}

}  // namespace pare
