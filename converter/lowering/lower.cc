#include "converter/lowering/lower.h"

#include <algorithm>

#include "converter/lowering/scope.h"
#include "converter/tensorflow/likely_ends.h"
#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

// Makes the main graph's inputs, as lowering reaches them.
class Inputs {
 public:
  Inputs(const GraphIndex& graph, const Ends& ends, Program& program, Builder& builder)
      : graph_(graph), ends_(ends), program_(program), builder_(builder) {
    for (const End& end : ends.inputs) {
      const Port port = graph.resolve(end.tensor);
      named_.push_back(wires_[port] = add(port, end.name, *output_shape(*graph[port.node].def, 0)));
    }
  }

  Wire operator()(Port port) {
    if (const auto known = wires_.find(port); known != wires_.end()) return known->second;
    const tf::NodeDef& node = *graph_[port.node].def;
    const std::string name = graph_.name_of(port);
    if (const auto value = inference_value(node); value && node.op() == "Placeholder") {
      fail(
          "the outputs depend on '{0}', which is for training. Add --set {0}={1}, or keep it as an "
          "input with --input {0}=",
          name, *value);
    }
    with_context(fmt::format("input '{}'", name),
                 [&] { return stored_type(output_type(node, port.output)); });
    std::optional<Shape> shape = output_shape(node, port.output);

    // Graphs from before TensorFlow 1.2 spell an unknown shape as a scalar's.
    const bool is_known = settle_batch(shape, ends_.batch) &&
                          !(shape->empty() && (spells_unknown_as_scalar || mentions(name, "drop")));
    if (!is_known || !ends_.infers_inputs) {
      fail(
          "the outputs need '{0}'{1}. Make it an input with --input {0}=D0,D1,... (-1 for a size "
          "that varies), or bind it with --set {0}=VALUE",
          name,
          is_known ? " too"
                   : fmt::format(", whose shape is {}",
                                 shape && !shape->empty() ? to_string(*shape) : "unknown"));
    }
    return wires_[port] = add(port, name, *shape);
  }

  // Those that were named come first, and the rest in the graph's order.
  Wires all() const {
    Wires wires = named_;
    for (const auto& [port, wire] : wires_) {
      if (std::ranges::count(named_, wire) == 0) wires.push_back(wire);
    }
    return wires;
  }

  bool spells_unknown_as_scalar = false;

 private:
  Wire add(Port port, const std::string& name, const Shape& shape) {
    return with_context(fmt::format("input '{}'", name), [&] {
      const tf::DataType type = output_type(*graph_[port.node].def, port.output);
      if (stored_type(type) != computed_type(type))
        program_.warn_once(
            fmt::format("input '{}' is {} in the graph, and float32 in the .tflite file", name,
                        name_of(stored_type(type))));
      return builder_.add_input(name, computed_type(type), shape);
    });
  }

  const GraphIndex& graph_;
  const Ends& ends_;
  Program& program_;
  Builder& builder_;
  std::map<Port, Wire> wires_;
  Wires named_;
};

[[noreturn]] void fail_with_unsupported_ops(tf::GraphDef& graph) {
  constexpr size_t kMostNodesListed = 3;
  std::string list;
  for (const auto& [op, nodes] : unsupported_ops(graph))
    list += fmt::format("\n  {}: {}", op, join(nodes, ", ", kMostNodesListed));
  fail(
      "these ops cannot be converted:{}\nCut the graph around them with --input and --output, or "
      "pass them on as custom ops with --allow-custom-ops",
      list);
}

}  // namespace

Model lower(FrozenGraph frozen, bool allow_custom_ops) {
  constexpr int kFirstVersionWithScalarPlaceholders = 22;
  Model model{.subgraphs = {Subgraph()}};
  Program program(frozen.graph, allow_custom_ops);
  const Body body(frozen.graph);
  Frame frame(model.subgraphs);
  Inputs inputs(body.graph, frozen.ends, program, frame.builder());
  const int producer = frozen.graph.versions().producer();
  inputs.spells_unknown_as_scalar = producer > 0 && producer < kFirstVersionWithScalarPlaceholders;
  program.input_for = std::ref(inputs);

  Signature signature{frozen.ends.signature_key};
  Wires outputs;
  try {
    Scope scope(program, frame, body);
    for (const End& end : frozen.ends.outputs) {
      const Symbol result = scope.evaluate(body.graph.resolve(end.tensor));
      outputs.push_back(
          with_context(fmt::format("output '{}'", end.name), [&] { return result.tensor(); }));
      signature.outputs.push_back({end.name, outputs.back().id()});
    }
  } catch (const Error&) {
    if (program.met_unsupported_op) fail_with_unsupported_ops(frozen.graph);
    throw;
  }
  for (const Wire& input : inputs.all())
    signature.inputs.push_back({input.tensor().name, input.id()});
  frame.builder().set_inputs(inputs.all());
  frame.builder().set_outputs(outputs);
  model.main() = std::move(frame.builder()).finish();
  model.main().name = "main";
  model.signatures = {signature};
  return model;
}

std::map<std::string, std::vector<std::string>> nodes_by_op(tf::GraphDef& graph) {
  std::map<std::string, std::vector<std::string>> nodes;
  for (const tf::NodeDef& node : graph.node()) nodes[node.op()].push_back(node.name());
  for (tf::FunctionDef& function : *graph.mutable_library()->mutable_function()) {
    const GraphIndex index(function);
    std::vector<int> roots;
    for (const Port& result : index.results()) roots.push_back(result.node);
    const std::vector<bool> needed = index.ancestors(roots, false);
    for (int node = 0; node < index.size(); ++node) {
      if (needed[node] && index[node].def)
        nodes[index[node].op()].push_back(index[node].def->name());
    }
  }
  return nodes;
}

std::map<std::string, std::vector<std::string>> unsupported_ops(tf::GraphDef& graph) {
  const Program program(graph, false);
  auto nodes = nodes_by_op(graph);
  std::erase_if(nodes, [&](const auto& entry) {
    tf::NodeDef node;
    node.set_op(entry.first);
    return find_rule(entry.first) || program.has_function(entry.first) || is_variable(node) ||
           is_input_pipeline(node) || is_one_of(entry.first, "IteratorV2 Iterator OneShotIterator");
  });
  return nodes;
}

}  // namespace pare
