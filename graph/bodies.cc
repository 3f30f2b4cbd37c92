#include "graph/bodies.h"

#include <algorithm>
#include <map>

#include "graph/same_weights.h"
#include "runtime/base/limits.h"

namespace pare {
namespace {

void add_nodes(const Model& model, int32_t graph, int depth, std::vector<bool>& seen,
               std::vector<NodePlace>& places) {
  require(graph >= 0 && graph < std::ssize(seen), "subgraph {} is missing", graph);
  require(depth <= limits::kNesting, "loops and branches nest deeper than {}", limits::kNesting);
  if (seen[graph]) return;
  seen[graph] = true;
  const std::vector<Node>& nodes = model.subgraphs[graph].nodes;
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    places.push_back({graph, id});
    for (const int32_t body : bodies_of(nodes[id])) add_nodes(model, body, depth + 1, seen, places);
  }
}

}  // namespace

std::vector<int32_t> bodies_of(const Node& node) {
  const auto& loop = node.options.as<fb::WhileOptions>();
  const auto& branch = node.options.as<fb::IfOptions>();
  if (node.op == Op::WHILE) return {loop.condition(), loop.body()};
  if (node.op == Op::IF) return {branch.then_graph(), branch.else_graph()};
  return {};
}

std::vector<NodePlace> nodes_with_bodies(const Model& model) {
  std::vector<bool> seen(model.subgraphs.size());
  std::vector<NodePlace> places;
  add_nodes(model, 0, 0, seen, places);
  return places;
}

void number_shared_weights(Model& model) {
  // Of the subgraphs so far.
  std::map<Shape, std::vector<Tensor*>> earlier;
  int32_t count = 0;
  for (Subgraph& graph : model.subgraphs) {
    std::vector<Tensor*> own;
    for (Tensor& tensor : graph.tensors) {
      tensor.shared_number = 0;
      if (!can_share(tensor)) continue;
      own.push_back(&tensor);
      const std::vector<Tensor*>& alike = earlier[tensor.shape];
      const auto same = std::ranges::find_if(
          alike, [&](const Tensor* other) { return are_same_weights(tensor, *other); });
      if (same == alike.end()) continue;
      if ((*same)->shared_number == 0) (*same)->shared_number = ++count;
      tensor.shared_number = (*same)->shared_number;
    }
    for (Tensor* tensor : own) earlier[tensor->shape].push_back(tensor);
  }
}

}  // namespace pare
