#include "graph/structure_metadata.h"

#include <algorithm>
#include <cstdio>

#include "runtime/base/log.h"
#include "runtime/ops/block_weights.h"

namespace pare {
namespace {

constexpr const char* kControlEdges = "model_control_dependencies";
constexpr const char* kRuntimeVersion = "min_runtime_version";
constexpr const char* kMemoryPlan = "OfflineMemoryAllocation";

void append_varint(std::string& bytes, size_t value) {
  for (; value >= 0x80; value >>= 7) bytes.push_back(static_cast<char>(value | 0x80));
  bytes.push_back(static_cast<char>(value));
}

// Pairs of nodes that a delegate must not swap: each node with side effects, and the next such.
// All numbers are varints: the format's version, the count of subgraphs, and for each the count of
// pairs and their node indices, which are doubled by the zigzag encoding.
Buffer control_edges(const Model& model) {
  constexpr size_t kFormatVersion = 1;
  std::string bytes;
  append_varint(bytes, kFormatVersion);
  append_varint(bytes, model.subgraphs.size());
  for (const Subgraph& graph : model.subgraphs) {
    std::vector<size_t> ordered;
    for (size_t id = 0; id < graph.nodes.size(); ++id) {
      if (graph.nodes[id].has_side_effects()) ordered.push_back(id);
    }
    append_varint(bytes, ordered.empty() ? 0 : ordered.size() - 1);
    for (size_t i = 1; i < ordered.size(); ++i) {
      append_varint(bytes, 2 * ordered[i - 1]);
      append_varint(bytes, 2 * ordered[i]);
    }
  }
  return Buffer::adopt(std::move(bytes));
}

// Nodes that Pare makes run from TensorFlow 2.19 on, and are not tested in older releases.
void raise_runtime_version(Model& model, const Buffer& stored) {
  // The second is what LiteRT 2.1 counts as.
  const std::pair needed = has_weights_in_blocks(model) ? std::pair(2, 21) : std::pair(2, 19);
  constexpr size_t kStoredBytes = 16;  // the text is padded with zeros
  const bool has_new_nodes = std::ranges::any_of(model.subgraphs, [](const Subgraph& graph) {
    return std::ranges::count(graph.nodes, 0, &Node::version) > 0;
  });
  std::pair<int, int> version;
  std::sscanf(std::string(stored.text()).c_str(), "%4d.%4d", &version.first, &version.second);
  if (!has_new_nodes || version >= needed) return;
  std::string text = fmt::format("{}.{}.0", needed.first, needed.second);
  text.resize(kStoredBytes);
  model.set_metadata(kRuntimeVersion, Buffer::copy_of(text.data(), text.size()));
}

}  // namespace

void update_structure_metadata(Model& model) {
  if (model.find_metadata(kControlEdges)) model.set_metadata(kControlEdges, control_edges(model));
  if (const Buffer* stored = model.find_metadata(kRuntimeVersion))
    raise_runtime_version(model, *stored);
  if (std::erase_if(model.metadata, [](auto& entry) { return entry.name == kMemoryPlan; }) > 0)
    log_info("the stored memory plan no longer fits, so TFLite Micro will make its own");
}

}  // namespace pare
