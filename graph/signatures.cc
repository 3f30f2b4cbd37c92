#include "graph/signatures.h"

#include <algorithm>
#include <map>

#include "graph/edit.h"
#include "graph/metadata/ends.h"
#include "graph/same_weights.h"
#include "runtime/base/text.h"
#include "runtime/ops/constant_value.h"

namespace pare {
namespace {

// Appends graphs to one graph.
class Joiner {
 public:
  // Gives the place of each of the graph's tensors in the joined graph.
  std::vector<TensorId> append(const Subgraph& graph) {
    std::vector<TensorId> places;
    for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) places.push_back(add(graph, id));
    const auto place = [&](TensorId& id) { id = id == kAbsent ? kAbsent : places[id]; };
    for (const TensorId id : places) {
      Tensor& tensor = joined.tensors[id];
      if (!tensor.extras) continue;
      auto extras = std::make_shared<TensorExtras>(*tensor.extras);
      place(extras->details.scales);
      place(extras->details.zero_points);
      tensor.extras = extras;
    }
    const Constants constants(graph);
    for (Node node : graph.nodes) {
      const bool dequantizes = node.op == Op::DEQUANTIZE && constants.unpacks(node) &&
                               !is_output(graph, node.outputs[0]);
      if (dequantizes) {
        TensorId& output = places[node.outputs[0]];
        const auto [first, is_new] = dequantized_.try_emplace(places[node.inputs[0]], output);
        output = first->second;
        if (!is_new) continue;
      }
      for (auto* ids : {&node.inputs, &node.outputs, &node.intermediates})
        std::ranges::for_each(*ids, place);
      joined.nodes.push_back(std::move(node));
    }
    for (const TensorId id : graph.inputs) joined.inputs.push_back(places[id]);
    for (const TensorId id : graph.outputs) joined.outputs.push_back(places[id]);
    return places;
  }

  Subgraph joined;

 private:
  static bool is_output(const Subgraph& graph, TensorId id) {
    return std::ranges::count(graph.outputs, id) > 0;
  }

  TensorId add(const Subgraph& graph, TensorId id) {
    const Tensor& tensor = graph.tensors[id];
    if (!can_share(tensor) || is_output(graph, id)) return joined.add_tensor(tensor);
    std::vector<TensorId>& alike = weights_[tensor.shape];
    for (const TensorId other : alike) {
      if (are_same_weights(tensor, joined.tensors[other])) return other;
    }
    return alike.emplace_back(joined.add_tensor(tensor));
  }

  std::map<Shape, std::vector<TensorId>> weights_;
  std::map<TensorId, TensorId> dequantized_;
};

// Takes the next ends from `all`, and gives them the names that they had.
std::vector<TensorId> take_ends(Subgraph& graph, std::span<const TensorId>& all,
                                const Subgraph& original, const std::vector<TensorId>& old) {
  require(all.size() >= old.size(), "a signature has lost an input or an output");
  const std::vector<TensorId> ends(all.begin(), all.begin() + std::ssize(old));
  all = all.subspan(old.size());
  for (size_t i = 0; i < old.size(); ++i)
    graph.tensors[ends[i]].name = original.tensors[old[i]].name;
  return ends;
}

void follow(std::vector<NamedTensor>& entries, const std::vector<TensorId>& before,
            const std::vector<TensorId>& after) {
  for (NamedTensor& entry : entries) {
    const auto place = std::ranges::find(before, entry.tensor);
    require(place != before.end(), "a signature's '{}' is no input or output of its graph",
            entry.name);
    entry.tensor = after[place - before.begin()];
  }
}

// A front end calls subgraphs in no other way.
void renumber_callees(Node& node, int32_t offset) {
  if (node.op == Op::WHILE) {
    const auto& loop = node.options.as<fb::WhileOptions>();
    node.options =
        Options::make(fb::CreateWhileOptions, loop.condition() + offset, loop.body() + offset);
  } else if (node.op == Op::IF) {
    const auto& choice = node.options.as<fb::IfOptions>();
    node.options = Options::make(fb::CreateIfOptions, choice.then_graph() + offset,
                                 choice.else_graph() + offset);
  }
}

std::vector<TensorId> sort_by_key(std::vector<NamedTensor>& entries) {
  std::ranges::sort(entries, {}, &NamedTensor::name);
  std::vector<TensorId> ids;
  for (const NamedTensor& entry : entries) ids.push_back(entry.tensor);
  return ids;
}

}  // namespace

std::vector<std::string> signature_keys(const Model& model) {
  std::vector<std::string> keys;
  for (const Signature& signature : model.signatures) keys.push_back(signature.key);
  return keys;
}

Model with_signature_as_main(Model model, const std::string& key) {
  const auto found = std::ranges::find(model.signatures, key, &Signature::key);
  require(found != model.signatures.end(), "it has no signature '{}'. {}", key,
          model.signatures.empty() ? "Leave out --signature"
                                   : "Choose from " + join(signature_keys(model)));
  Signature signature = *found;
  Subgraph graph = model.subgraphs[signature.subgraph];
  const std::vector<TensorId> inputs = sort_by_key(signature.inputs);
  require(std::ranges::is_permutation(inputs, graph.inputs),
          "the signature '{}' does not name each input of its graph once", key);
  graph.inputs = inputs;
  graph.outputs = sort_by_key(signature.outputs);
  describe_as_main(model, signature.subgraph, graph);
  model.main() = std::move(graph);
  signature.subgraph = 0;
  model.signatures = {signature};
  return model;
}

std::vector<int32_t> entry_graphs(const Model& model) {
  std::vector<int32_t> entries = {0};
  for (const Signature& signature : model.signatures) {
    if (std::ranges::count(entries, signature.subgraph) == 0) entries.push_back(signature.subgraph);
  }
  return entries;
}

Model with_entry_as_main(Model model, int32_t entry) {
  describe_as_main(model, entry, model.subgraphs[entry]);
  model.main() = Subgraph(model.subgraphs[entry]);
  std::erase_if(model.signatures, [&](const Signature& one) { return one.subgraph != entry; });
  for (Signature& signature : model.signatures) signature.subgraph = 0;
  return model;
}

Model combine_signatures(std::vector<Model> models) {
  Model all;
  for (Model& model : models) {
    const auto offset = static_cast<int32_t>(all.subgraphs.size());
    for (Subgraph& graph : model.subgraphs) {
      for (Node& node : graph.nodes) renumber_callees(node, offset);
      all.subgraphs.push_back(std::move(graph));
    }
    all.signatures.push_back(model.signatures.at(0));
    all.signatures.back().subgraph = offset;
    if (offset > 0) all.subgraphs[offset].name = all.signatures.back().key;
  }
  return all;
}

Model join_signatures(const Model& model) {
  Model result = model;
  Joiner joiner;
  Signature all{model.signatures.size() == 1 ? model.signatures[0].key : ""};
  for (const int32_t entry : entry_graphs(model)) {
    const std::vector<TensorId> places = joiner.append(model.subgraphs[entry]);
    result.subgraphs[entry] = {};
    for (const Signature& signature : model.signatures) {
      if (signature.subgraph != entry) continue;
      const std::string prefix = model.signatures.size() == 1 ? "" : signature.key + "/";
      for (const NamedTensor& end : signature.inputs)
        all.inputs.push_back({prefix + end.name, places[end.tensor]});
      for (const NamedTensor& end : signature.outputs)
        all.outputs.push_back({prefix + end.name, places[end.tensor]});
    }
  }
  result.main() = std::move(joiner.joined);
  result.main().name = model.main().name;
  result.main().debug_index = model.main().debug_index;
  if (!model.signatures.empty()) result.signatures = {all};
  tidy(result);
  return result;
}

Model split_signatures(Model joined, const Model& original) {
  const std::vector<int32_t> entries = entry_graphs(original);
  if (original.signatures.size() <= 1 && entries.size() == 1) return joined;
  const Subgraph whole = joined.main();
  std::span<const TensorId> inputs = whole.inputs;
  std::span<const TensorId> outputs = whole.outputs;
  int64_t first_effect = 0;
  joined.signatures = original.signatures;
  for (const int32_t entry : entries) {
    const Subgraph& old = original.subgraphs[entry];
    Subgraph& graph = joined.subgraphs[entry] = whole;
    graph.name = old.name;
    graph.debug_index = old.debug_index;
    graph.inputs = take_ends(graph, inputs, old, old.inputs);
    graph.outputs = take_ends(graph, outputs, old, old.outputs);
    // Without their side effects, the other graphs' nodes are unused, and tidying removes them.
    const int64_t end_effect =
        first_effect + std::ranges::count_if(old.nodes, &Node::has_side_effects);
    int64_t effect = 0;
    graph.nodes.clear();
    for (const Node& node : whole.nodes) {
      const bool is_foreign =
          node.has_side_effects() && (effect < first_effect || effect >= end_effect);
      if (!is_foreign) graph.nodes.push_back(node);
      if (node.has_side_effects()) ++effect;
    }
    first_effect = end_effect;
    for (Signature& signature : joined.signatures) {
      if (signature.subgraph != entry) continue;
      follow(signature.inputs, old.inputs, graph.inputs);
      follow(signature.outputs, old.outputs, graph.outputs);
    }
  }
  require(first_effect == std::ranges::count_if(whole.nodes, &Node::has_side_effects),
          "a node with side effects was added or lost. Work on one signature at a time");
  tidy(joined);
  return joined;
}

}  // namespace pare
