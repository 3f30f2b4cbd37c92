#include "tools/report/graphviz.h"

#include "tools/report/output.h"
#include "training/data/plain_text.h"

namespace pare {
namespace {

std::string escaped(std::string_view text) {
  // Graphviz decodes HTML's entities, so "&#27;" would be a control character again.
  return replaced(replaced(replaced(printable(text), "\\", "\\\\"), "\"", "\\\""), "&", "&amp;");
}

std::string in_quotes(std::string_view text) { return '"' + escaped(text) + '"'; }

std::string cluster(const Subgraph& graph, size_t index) {
  std::string text =
      fmt::format("  subgraph cluster_{} {{\n    label={};\n", index, in_quotes(graph.name));
  std::vector<std::string> sources(graph.tensors.size());
  const auto add = [&](const std::string& kind, size_t number, std::string_view shape,
                       const std::string& label) {
    std::string vertex = fmt::format("{}_{}_{}", kind, index, number);
    text += fmt::format("    {} [shape={}, label={}];\n", vertex, shape, label);
    return vertex;
  };
  const auto connect = [&](TensorId id, const std::string& target) {
    if (id == kAbsent || sources[id].empty()) return;
    text += fmt::format(
        "    {} -> {} [label={}];\n", sources[id], target,
        in_quotes(name_of(graph.tensors[id].type) + to_string(graph.tensors[id].signature())));
  };
  for (const TensorId id : graph.inputs)
    sources[id] = add("input", id, "ellipse", in_quotes(graph.tensors[id].name));
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const std::string label =
        fmt::format(R"("{}\n{}")", escaped(op_name(node)), escaped(graph.name_of(node)));
    const std::string vertex = add("node", i, "box", label);
    for (const TensorId id : node.inputs) connect(id, vertex);
    for (const TensorId id : node.outputs) sources[id] = vertex;
  }
  for (const TensorId id : graph.outputs)
    connect(id, add("output", id, "ellipse", in_quotes(graph.tensors[id].name)));
  return text + "  }\n";
}

}  // namespace

std::string to_graphviz(const Model& model) {
  std::string text = "digraph model {\n";
  for (size_t index = 0; index < model.subgraphs.size(); ++index)
    text += cluster(model.subgraphs[index], index);
  return text + "}\n";
}

}  // namespace pare
