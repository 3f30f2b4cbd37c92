#include "tools/report/sparse_report.h"

#include "runtime/ops/multiplies.h"

namespace pare {
namespace {

double sparse_share(const Subgraph& graph, const SparseVerdict& verdict) {
  int64_t all = 0;
  int64_t sparse = 0;
  for (const Node& node : graph.nodes) all += multiplies_of(graph, node);
  for (const NodeId id : verdict.sparse_layers) sparse += multiplies_of(graph, graph.nodes[id]);
  return share_of(sparse, all);
}

std::string summary_of(const Subgraph& graph, const SparseVerdict& verdict) {
  if (verdict.is_faulty)
    return "On a phone, stock LiteRT may fail to load this model or give wrong results.";
  if (verdict.sparse_layers.empty()) return "Stock LiteRT would run this model dense on a phone.";
  return fmt::format(
      "Stock LiteRT would run {} layers sparse on a phone, which hold {} of the multiplications.",
      verdict.sparse_layers.size(), format_percent(sparse_share(graph, verdict)));
}

}  // namespace

Json to_json(const Subgraph& graph, const SparseVerdict& verdict, const Target& target) {
  Json result = {
      {"target", target.name},          {"sparse", !verdict.sparse_layers.empty()},
      {"faulty", verdict.is_faulty},    {"sparse_multiplies", sparse_share(graph, verdict)},
      {"sparse_layers", Json::array()}, {"broken_rules", Json::array()}};
  for (const NodeId id : verdict.sparse_layers)
    result["sparse_layers"].push_back(graph.name_of(graph.nodes[id]));
  for (const auto& [node, rule, reason] : verdict.broken) {
    result["broken_rules"].push_back(
        {{"node", node == kAbsent ? Json() : Json(graph.name_of(graph.nodes[node]))},
         {"op", node == kAbsent ? Json() : Json(op_name(graph.nodes[node]))},
         {"rule", rule},
         {"reason", reason}});
  }
  return result;
}

void print_verdict(const Subgraph& graph, const SparseVerdict& verdict) {
  print_line(summary_of(graph, verdict));
  for (const auto& [node, rule, reason] : verdict.broken) {
    print_line(fmt::format("  {}: {}: {}", rule,
                           node == kAbsent ? "the file" : graph.describe(graph.nodes[node]),
                           reason));
  }
  if (!verdict.broken.empty())
    print_line(
        "`pare prune --target xnnpack` mends padding, pooling, constants, sparsity and storage.");
  print_line("On x86 with AVX, stock LiteRT always runs dense.");
}

}  // namespace pare
