#include "tools/report/graphviz.h"

#include "tools/report/output.h"

namespace pare {
namespace {

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : printable(text))
    result += c == '\n' ? "\\n" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return result + '"';
}

std::string cluster(const Subgraph& graph, size_t index) {
  std::string text =
      fmt::format("  subgraph cluster_{} {{\n    label={};\n", index, in_quotes(graph.name));
  std::vector<std::string> sources(graph.tensors.size());
  const auto add = [&](const std::string& kind, size_t number, std::string_view shape,
                       const std::string& label) {
    std::string vertex = fmt::format("{}_{}_{}", kind, index, number);
    text += fmt::format("    {} [shape={}, label={}];\n", vertex, shape, in_quotes(label));
    return vertex;
  };
  const auto connect = [&](TensorId id, const std::string& target) {
    if (id == kAbsent || sources[id].empty()) return;
    text += fmt::format(
        "    {} -> {} [label={}];\n", sources[id], target,
        in_quotes(name_of(graph.tensors[id].type) + to_string(graph.tensors[id].signature())));
  };
  for (const TensorId id : graph.inputs)
    sources[id] = add("input", id, "ellipse", graph.tensors[id].name);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const std::string vertex = add("node", i, "box", op_name(node) + "\n" + graph.name_of(node));
    for (const TensorId id : node.inputs) connect(id, vertex);
    for (const TensorId id : node.outputs) sources[id] = vertex;
  }
  for (const TensorId id : graph.outputs)
    connect(id, add("output", id, "ellipse", graph.tensors[id].name));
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
