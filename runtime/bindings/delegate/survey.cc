#include "runtime/bindings/delegate/survey.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/model/validate.h"

namespace pare::plugin {

InferredPart::InferredPart(Part part) : part_(std::move(part)) {
  validate(part_.model);
  const Subgraph& graph = part_.graph();
  std::vector<Shape> shapes;
  for (const TensorId id : graph.inputs) shapes.push_back(graph.tensors[id].shape);
  graph_.emplace(graph, shapes, no_custom_ops_, InferredGraph::RunnerSource(), resources_);
}

Survey::Survey(stock::Graph graph)
    : graph_(std::move(graph.subgraph)),
      producers_(graph_.producers()),
      consumers_(graph_.consumers()),
      timings_(graph_.nodes.size()) {
  choose_trial_sizes();
  for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
    if (graph.is_understood[id]) timings_[id] = try_node(id);
  }
}

bool Survey::is_output(TensorId id) const { return std::ranges::count(graph_.outputs, id) > 0; }

// Stock asks for the claim before the app has resized anything. An image of open size is then
// 1x1, which no window fits.
void Survey::choose_trial_sizes() {
  constexpr int32_t kTrialSide = 256;  // can be halved as often as any network does
  for (TensorId id = 0; id < std::ssize(graph_.tensors); ++id) {
    Tensor& tensor = graph_.tensors[id];
    if (producers_[id] != kAbsent || tensor.shape.size() != 4) continue;
    const Shape signature = tensor.signature();
    for (const int axis : {1, 2}) {
      if (signature[axis] == kDynamic && tensor.shape[axis] == 1) tensor.shape[axis] = kTrialSide;
    }
  }
}

// Each node is tried alone, so one that fails costs no other. Its results then keep stock's shapes.
std::optional<Timing> Survey::try_node(NodeId id) {
  try {
    const InferredPart trial(part_of(std::span(&id, 1)));
    const auto last = static_cast<NodeId>(trial.part().nodes.size() - 1);
    const Timing timing = trial.graph().timing(last);
    if (timing == Timing::kDynamic) return std::nullopt;
    for (const TensorId output : trial.part().graph().nodes[last].outputs)
      graph_.tensors[trial.part().tensors[output]].shape = trial.graph().value(output).shape;
    return timing;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Part Survey::part_of(std::span<const NodeId> nodes) const {
  std::set<NodeId> members(nodes.begin(), nodes.end());
  for (std::vector<NodeId> pending(nodes.begin(), nodes.end()); !pending.empty();) {
    const Node& node = graph_.nodes[pending.back()];
    pending.pop_back();
    for (const TensorId input : node.inputs) {
      const NodeId producer = input == kAbsent ? kAbsent : producers_[input];
      if (producer != kAbsent && runs_at_load(producer) && members.insert(producer).second)
        pending.push_back(producer);
    }
  }

  Part part{.model = {.subgraphs = {Subgraph()}}, .nodes = {members.begin(), members.end()}};
  Subgraph& graph = part.model.main();
  std::map<TensorId, TensorId> places;
  const auto place_of = [&](TensorId id) {
    if (id == kAbsent) return kAbsent;
    if (!places.contains(id)) {
      places[id] = graph.add_tensor(graph_.tensors[id]);
      part.tensors.push_back(id);
      if (!graph_.tensors[id].is_constant() && !members.contains(producers_[id]))
        graph.inputs.push_back(places[id]);
    }
    return places[id];
  };
  for (const NodeId id : members) {
    Node node = graph_.nodes[id];
    for (TensorId& input : node.inputs) input = place_of(input);
    for (TensorId& output : node.outputs) output = place_of(output);
    graph.nodes.push_back(std::move(node));
  }
  const auto is_member = [&](NodeId id) { return members.contains(id); };
  for (const NodeId id : nodes) {
    if (!runs_each_time(id)) continue;
    for (const TensorId output : graph_.nodes[id].outputs) {
      if (is_output(output) || !std::ranges::all_of(consumers_[output], is_member))
        graph.outputs.push_back(places[output]);
    }
  }
  return part;
}

}  // namespace pare::plugin
