#include "graph/edit.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "graph/structure_metadata.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

// Calls visit(id) with a reference to each place outside the tensors that holds a tensor id.
template <typename Visit>
void for_each_reference(Model& model, size_t index, const Visit& visit) {
  const auto visit_all = [&](std::vector<TensorId>& ids) {
    for (TensorId& id : ids) {
      if (id != kAbsent) visit(id);
    }
  };
  Subgraph& graph = model.subgraphs[index];
  visit_all(graph.inputs);
  visit_all(graph.outputs);
  for (Node& node : graph.nodes) {
    for (auto* ids : {&node.inputs, &node.outputs, &node.intermediates}) visit_all(*ids);
  }
  for (Signature& signature : model.signatures) {
    if (signature.subgraph != static_cast<int32_t>(index)) continue;
    for (auto* list : {&signature.inputs, &signature.outputs}) {
      for (NamedTensor& entry : *list) visit(entry.tensor);
    }
  }
}

// Renumbers tensors in the order of their first use, so inputs and outputs have first pick of
// names.
void drop_unused_tensors(Model& model, size_t index) {
  Subgraph& graph = model.subgraphs[index];
  std::vector<Tensor> old = std::exchange(graph.tensors, {});
  std::vector<TensorId> new_ids(old.size(), kAbsent);
  const auto keep = [&](TensorId& id) {
    if (id == kAbsent) return;
    if (new_ids[id] == kAbsent) new_ids[id] = graph.add_tensor(std::move(old[id]));
    id = new_ids[id];
  };
  for_each_reference(model, index, keep);
  for (size_t id = 0; id < graph.tensors.size(); ++id) {
    if (!graph.tensors[id].extras) continue;
    auto extras = std::make_shared<TensorExtras>(*graph.tensors[id].extras);
    keep(extras->details.scales);
    keep(extras->details.zero_points);
    graph.tensors[id].extras = extras;
  }
}

void make_names_unique(Subgraph& graph) {
  std::unordered_map<std::string, int> repeats;
  for (Tensor& tensor : graph.tensors) {
    const std::string base = tensor.name;
    while (!base.empty() && !repeats.try_emplace(tensor.name, 0).second)
      tensor.name = fmt::format("{}_{}", base, ++repeats[base]);
  }
}

void follow_ends(std::vector<NamedTensor>& entries, const std::vector<TensorId>& before,
                 const std::vector<TensorId>& after) {
  for (NamedTensor& entry : entries) {
    const auto place = std::ranges::find(before, entry.tensor);
    if (place != before.end()) entry.tensor = after.at(place - before.begin());
  }
}

}  // namespace

void edit(Model& model, size_t index, const std::function<void(Builder&)>& change) {
  Subgraph& graph = model.subgraphs[index];
  const std::vector<TensorId> inputs = graph.inputs;
  const std::vector<TensorId> outputs = graph.outputs;
  Builder builder(std::move(graph));
  change(builder);
  graph = std::move(builder).finish();
  for (Signature& signature : model.signatures) {
    if (signature.subgraph != static_cast<int32_t>(index)) continue;
    follow_ends(signature.inputs, inputs, graph.inputs);
    follow_ends(signature.outputs, outputs, graph.outputs);
  }
  drop_unused_tensors(model, index);
  make_names_unique(graph);
  update_structure_metadata(model);
}

void tidy(Model& model) {
  for (size_t index = 0; index < model.subgraphs.size(); ++index)
    edit(model, index, [](Builder&) {});
}

std::string dump(const Subgraph& graph) {
  const auto list = [&](const std::vector<TensorId>& ids) {
    std::vector<std::string> items;
    for (const TensorId id : ids) {
      if (id == kAbsent) {
        items.emplace_back("-");
        continue;
      }
      const Tensor& tensor = graph.tensors[id];
      items.push_back(fmt::format("{} {}{}", tensor.is_constant() ? "const" : tensor.name,
                                  name_of(tensor.type), to_string(tensor.signature())));
    }
    return join(items);
  };
  std::string text;
  for (const Node& node : graph.nodes) {
    text += trim(fmt::format("{} = {}({}) {}", list(node.outputs), op_name(node), list(node.inputs),
                             node.options.to_string()));
    text += '\n';
  }
  return text;
}

}  // namespace pare
