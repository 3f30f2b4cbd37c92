#pragma once

#include <map>
#include <string>

#include "runtime/model/model.h"

namespace pare::plugin {

// Counts where the nodes of all subgraphs went, in a JSON file.
class Report {
 public:
  // Writes the file at once, so that a bad path is known early. An empty path writes nothing.
  explicit Report(std::string path);

  // Stock may offer a subgraph again, after a resize: `identity` tells it from the others.
  void record(const void* identity, const Subgraph& graph,
              const std::map<NodeId, std::string>& claim);

 private:
  using Counts = std::map<std::string, int>;
  struct Entry {
    Counts by_backend;
    Counts left_by_op;
  };

  void write() const;

  std::string path_;
  std::map<const void*, Entry> subgraphs_;
};

}  // namespace pare::plugin
