#include "converter/tensorflow/zones.h"

#include <algorithm>

#include "converter/tensorflow/node_def.h"
#include "runtime/base/limits.h"

namespace pare {

Zones::Zones(const GraphIndex& graph) : graph_(graph), of_node_(graph.size(), kOutermost) {
  for (const int node : graph.sorted()) {
    int innermost = kOutermost;
    const auto consider = [&](int source, int zone) {
      if (graph[source].op() != "NextIteration" && zones_[zone].depth > zones_[innermost].depth)
        innermost = zone;
    };
    for (const Port& port : graph[node].inputs) consider(port.node, of_port(port));
    for (const int control : graph[node].controls) consider(control, of_node(control));
    of_node_[node] = place(node, innermost);
  }
}

int Zones::place(int node, int innermost) {
  const GraphIndex::Entry& entry = graph_[node];
  const std::string& op = entry.op();
  if (op == "Enter") {
    const int loop =
        child(innermost, "frame " + Attributes(*entry.def).text("frame_name"), {}, false);
    zones_[loop].enters.push_back(node);
    return loop;
  }
  if (op == "Switch" && graph_[graph_.input(node, 1).node].op() != "LoopCond") {
    const Port predicate = graph_.origin(entry.inputs[1]);
    branches_of_switch_[node] = {child(innermost, "", predicate, false),
                                 child(innermost, "", predicate, true)};
    return innermost;
  }
  Zone& zone = zones_[innermost];
  if (op == "LoopCond") zone.condition = node;
  if (op == "Exit") {
    require(zone.is_loop, "Exit '{}' is in no loop", entry.def->name());
    zone.exits.push_back(node);
    return zone.parent;
  }
  if (op != "Merge" || innermost == kOutermost) return innermost;
  if (!zone.is_loop) return zone.parent;
  const auto comes_back = [&](Port port) { return graph_[port.node].op() == "NextIteration"; };
  if (std::ranges::any_of(entry.inputs, comes_back)) zone.merges.push_back(node);
  return innermost;
}

int Zones::child(int parent, const std::string& frame, Port predicate, bool side) {
  const auto [entry, is_new] =
      children_.try_emplace({parent, frame, predicate, side}, zones_.size());
  if (is_new) {
    require(zones_[parent].depth < limits::kNesting,
            "loops and branches nest deeper than the limit of {}", limits::kNesting);
    zones_.push_back({parent, zones_[parent].depth + 1, !frame.empty(), predicate, side});
  }
  return entry->second;
}

int Zones::of_port(Port port) const {
  const auto branches = branches_of_switch_.find(port.node);
  return branches == branches_of_switch_.end() ? of_node(port.node)
                                               : branches->second[port.output == 0 ? 0 : 1];
}

bool Zones::contains(int outer, int inner) const {
  while (zones_[inner].depth > zones_[outer].depth) inner = zones_[inner].parent;
  return inner == outer;
}

std::optional<std::array<Port, 2>> Zones::sides_of_merge(int node) const {
  const std::vector<Port>& inputs = graph_[node].inputs;
  if (graph_[node].op() != "Merge" || inputs.size() != 2) return std::nullopt;
  const Zone& first = zones_[of_port(inputs[0])];
  const Zone& second = zones_[of_port(inputs[1])];
  if (first.is_loop || second.is_loop || first.parent != of_node(node) ||
      second.parent != first.parent || first.predicate != second.predicate ||
      first.side == second.side) {
    return std::nullopt;
  }
  return first.side ? std::array{inputs[1], inputs[0]} : std::array{inputs[0], inputs[1]};
}

}  // namespace pare
