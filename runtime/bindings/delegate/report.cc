#include "runtime/bindings/delegate/report.h"

#include <cerrno>
#include <cstring>
#include <fstream>

#include "runtime/base/text.h"

namespace pare::plugin {
namespace {

// The keys are Pare's own names of backends and ops, which need no escapes.
std::string as_json(const std::map<std::string, int>& counts) {
  std::vector<std::string> items;
  for (const auto& [key, count] : counts) items.push_back(fmt::format(R"("{}": {})", key, count));
  return "{" + join(items) + "}";
}

}  // namespace

Report::Report(std::string path) : path_(std::move(path)) { write(); }

void Report::record(const void* identity, const Subgraph& graph,
                    const std::map<NodeId, std::string>& claim) {
  Entry entry;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (claim.contains(id)) {
      ++entry.by_backend[claim.at(id)];
    } else {
      ++entry.left_by_op[name_of(graph.nodes[id].op)];
    }
  }
  subgraphs_[identity] = std::move(entry);
  write();
}

void Report::write() const {
  if (path_.empty()) return;
  Entry all;
  int delegated = 0;
  int left = 0;
  for (const auto& [identity, entry] : subgraphs_) {
    for (const auto& [backend, count] : entry.by_backend) {
      all.by_backend[backend] += count;
      delegated += count;
    }
    for (const auto& [op, count] : entry.left_by_op) {
      all.left_by_op[op] += count;
      left += count;
    }
  }
  std::ofstream file(path_);
  file << fmt::format(R"({{"delegated_nodes": {}, "total_nodes": {}, "backends": {}, "left": {}}})",
                      delegated, delegated + left, as_json(all.by_backend), as_json(all.left_by_op))
       << std::endl;
  require(file.good(), "cannot write the report '{}': {}. Name a file in a writable folder", path_,
          std::strerror(errno));
}

}  // namespace pare::plugin
