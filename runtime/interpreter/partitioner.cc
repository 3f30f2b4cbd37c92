#include "runtime/interpreter/partitioner.h"

#include <algorithm>
#include <set>
#include <utility>

namespace pare {
namespace {

// For each node of a fusion, the nodes outside whose results any part of the fusion reads.
std::map<NodeId, std::vector<NodeId>> sources_of_fusions(const Subgraph& graph,
                                                         const std::vector<NodeId>& producers,
                                                         const std::vector<Fusion>& fusions) {
  std::map<NodeId, std::vector<NodeId>> sources;
  for (const Fusion& fusion : fusions) {
    std::vector<NodeId> outside;
    for (const NodeId id : fusion) {
      for (const TensorId input : graph.nodes[id].inputs) {
        if (input != kAbsent && std::ranges::count(fusion, producers[input]) == 0)
          outside.push_back(producers[input]);
      }
    }
    for (const NodeId id : fusion) sources[id] = outside;
  }
  return sources;
}

std::vector<OwnedPartition> group_nodes(const Subgraph& graph, const std::vector<int>& owners,
                                        const std::vector<Fusion>& fusions) {
  const std::vector<NodeId> producers = graph.producers();
  const auto fused = sources_of_fusions(graph, producers, fusions);
  std::vector<int> waiting_for(graph.nodes.size());
  std::vector<std::vector<NodeId>> followers(graph.nodes.size());
  std::set<std::pair<int, NodeId>> ready;  // by owner, then by position
  NodeId last_reference = kAbsent;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (owners[id] == kRunsAtLoad) continue;
    const auto follow = [&](NodeId earlier) {
      if (earlier == kAbsent || owners[earlier] == kRunsAtLoad) return;
      followers[earlier].push_back(id);
      ++waiting_for[id];
    };
    for (const TensorId input : graph.nodes[id].inputs) {
      if (input != kAbsent && producers[input] < id) follow(producers[input]);
    }
    if (fused.contains(id)) std::ranges::for_each(fused.at(id), follow);
    if (owners[id] == kReferenceOwner) follow(std::exchange(last_reference, id));
    if (waiting_for[id] == 0) ready.emplace(owners[id], id);
  }

  // Reference nodes sort first, so a delegate starts only when it can take the most at once.
  std::vector<OwnedPartition> steps;
  while (!ready.empty()) {
    const int owner = ready.begin()->first;
    std::vector<NodeId>& nodes = steps.emplace_back(OwnedPartition{owner}).partition.nodes;
    for (auto next = ready.begin(); next != ready.end() && next->first == owner;
         next = ready.lower_bound({owner, 0})) {
      nodes.push_back(next->second);
      ready.erase(next);
      for (const NodeId follower : followers[nodes.back()]) {
        if (--waiting_for[follower] == 0) ready.emplace(owners[follower], follower);
      }
      if (owner == kReferenceOwner) break;
    }
  }
  return steps;
}

}  // namespace

std::vector<OwnedPartition> partition_graph(const GraphView& view, const std::vector<int>& owners,
                                            const std::vector<Fusion>& fusions) {
  const Subgraph& graph = view.subgraph();
  std::vector<OwnedPartition> steps = group_nodes(graph, owners, fusions);
  std::vector<int> written_in(graph.tensors.size(), -1);
  std::vector<int> listed_in(graph.tensors.size(), -1);
  std::vector<bool> read(graph.tensors.size());
  std::vector<bool> escapes(graph.tensors.size());
  for (const TensorId output : graph.outputs) escapes[output] = true;
  for (int step = 0; step < std::ssize(steps); ++step) {
    Partition& partition = steps[step].partition;
    for (const NodeId id : partition.nodes) {
      for (const TensorId input : graph.nodes[id].inputs) {
        if (input == kAbsent || view.is_constant(input)) continue;
        read[input] = true;
        if (written_in[input] == step || std::exchange(listed_in[input], step) == step) continue;
        escapes[input] = true;
        partition.inputs.push_back(input);
      }
      for (const TensorId output : graph.nodes[id].outputs) written_in[output] = step;
    }
  }
  for (auto& [owner, partition] : steps) {
    for (const NodeId id : partition.nodes) {
      // A result that nothing reads still needs a place to go.
      std::ranges::copy_if(graph.nodes[id].outputs, std::back_inserter(partition.outputs),
                           [&](TensorId output) { return escapes[output] || !read[output]; });
    }
  }
  return steps;
}

}  // namespace pare
