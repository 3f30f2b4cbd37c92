#include "converter/lowering/lower.h"

#include <algorithm>

#include "converter/building/first_size.h"
#include "converter/lowering/faithful.h"
#include "converter/lowering/scope.h"
#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

// Makes the main graph's inputs, as lowering reaches them.
class Inputs {
 public:
  Inputs(const GraphIndex& graph, const FrozenGraph& frozen, Program& program, Frame& frame)
      : graph_(graph), frozen_(frozen), program_(program), frame_(frame) {
    for (const End& end : frozen.ends.inputs) {
      const Port port = graph.resolve(end.tensor);
      named_.push_back(add(port, end.name, output_shape(*graph[port.node].def, 0)));
    }
  }

  Wire operator()(Port port) {
    if (const auto known = wires_.find(port); known != wires_.end()) return known->second;
    const tf::NodeDef& node = *graph_[port.node].def;
    const std::string name = frozen_.ends.name_of(node.name());
    if (frozen_.inference_values.contains(node.name())) {
      fail(
          "the outputs depend on '{0}', which is for training. Add --set {0}={1}, or keep it as an "
          "input with --input {0}=",
          name, frozen_.inference_values.at(node.name()));
    }
    require(port.output == 0, "Placeholder '{}' has no output {}", name, port.output);
    with_context(fmt::format("input '{}'", name), [&] { return stored_type(value_type(node)); });
    std::optional<Shape> shape = output_shape(node, 0);
    if (shape && shape->empty() && spells_unknown_as_scalar()) shape.reset();
    require(frozen_.ends.infers_inputs, "the outputs need '{}' too. {}", name, remedy(name));
    if (shape && !settle_batch(shape, frozen_.ends.batch))
      fail("the outputs need '{}', whose shape is {}. {}", name, to_string(*shape), remedy(name));
    return add(port, name, shape);
  }

  // Those that were named come first, and the rest in the graph's order.
  Wires all() const {
    Wires wires = named_;
    for (const auto& [port, wire] : wires_) {
      if (std::ranges::count(named_, wire) == 0) wires.push_back(wire);
    }
    return wires;
  }

 private:
  static std::string remedy(const std::string& name) {
    return fmt::format(
        "Make it an input with --input {0}=D0,D1,... (-1 for a size that varies), or bind it with "
        "--set {0}=VALUE",
        name);
  }

  // Graphs from before TensorFlow 1.2 do.
  bool spells_unknown_as_scalar() const {
    constexpr int kFirstVersionWithScalarPlaceholders = 22;
    const int producer = frozen_.graph.versions().producer();
    return producer > 0 && producer < kFirstVersionWithScalarPlaceholders;
  }

  // An input of unknown rank is written as a scalar that says so, as TensorFlow's converter does.
  Wire add(Port port, const std::string& name, std::optional<Shape> shape) {
    return with_context(fmt::format("input '{}'", name), [&] {
      const tf::DataType type = value_type(*graph_[port.node].def);
      if (stored_type(type) != computed_type(type))
        program_.warn_once(
            fmt::format("input '{}' is {} in the graph, and float32 in the .tflite file", name,
                        name_of(stored_type(type))));
      if (!frozen_.ends.has_dynamic_sizes) settle_batch(shape, frozen_.ends.batch);
      const Wire wire =
          frame_.builder().add_input(name, computed_type(type), shape.value_or(Shape()));
      if (!shape) {
        frame_.builder().annotate(wire).has_rank = false;
        frame_.open_ranks[wire.id()] = {
            fmt::format("the outputs need '{}', whose shape is unknown. {}", name, remedy(name))};
      }
      return wires_[port] = wire;
    });
  }

  const GraphIndex& graph_;
  const FrozenGraph& frozen_;
  Program& program_;
  Frame& frame_;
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

Wire as_output(Frame& frame, const Symbol& result) {
  const Wire wire = result.tensor();
  require_enough_digits(frame, wire);
  if (const auto open = frame.open_ranks.find(wire.id()); open != frame.open_ranks.end()) {
    // An input that is an output too would be copied by a reshape.
    require(open->second.can_run && wire.producer(), "{}", open->second.problem);
    frame.builder().annotate(wire).has_rank = wire.rank() > 0;
  }
  return wire;
}

Model lower_subgraphs(FrozenGraph& frozen, Program& program) {
  Model model{.subgraphs = {Subgraph()}};
  const Body body(frozen.graph);
  Frame frame(model.subgraphs);
  Inputs inputs(body.graph, frozen, program, frame);
  program.input_for = std::ref(inputs);
  Wires outputs;
  Scope scope(program, frame, body);
  program.state.clear();
  for (const End& end : frozen.ends.outputs) {
    const Symbol result = scope.evaluate(body.graph.resolve(end.tensor));
    outputs.push_back(with_context(fmt::format("output '{}'", end.name),
                                   [&] { return as_output(frame, result); }));
  }
  for (const auto& [state, variable] : program.state) state.write(variable->value);
  frame.builder().set_inputs(inputs.all());
  frame.builder().set_outputs(outputs);
  model.main() = std::move(frame.builder()).finish();
  return model;
}

// A placeholder whose first size neither the source nor the user gives, as a flag that gives it.
std::optional<std::string> flag_for_open_batch(const FrozenGraph& frozen) {
  if (frozen.ends.batch || frozen.ends.has_dynamic_sizes) return std::nullopt;
  for (const tf::NodeDef& node : frozen.graph.node()) {
    const std::optional<Shape> shape =
        node.op() == "Placeholder" ? output_shape(node, 0) : std::nullopt;
    if (!shape || shape->empty() || shape->front() != kDynamic) continue;
    std::vector<std::string> sizes = {"1"};
    for (const int32_t size : std::span(*shape).subspan(1)) sizes.push_back(std::to_string(size));
    const auto named = std::ranges::find(frozen.ends.inputs, node.name(), &End::tensor);
    return fmt::format(
        "--input {}={}",
        named == frozen.ends.inputs.end() ? frozen.ends.name_of(node.name()) : named->name,
        join(sizes, ","));
  }
  return std::nullopt;
}

Model lower_with_open_batch(FrozenGraph& frozen, Program& program, const std::string& flag) {
  Model model;
  try {
    model = lower_subgraphs(frozen, program);
  } catch (const Error& error) {
    if (program.met_unsupported_op) throw;
    frozen.ends.batch = 1;
    lower_subgraphs(frozen, program);  // fails if the cause is another
    fail("{}. An input's first size is unknown, and it converts with that given, as in {}",
         error.what(), flag);
  }
  if (std::optional<Subgraph> fixed = with_first_size_of_one(model.main())) {
    model.subgraphs = {std::move(*fixed)};
  } else {
    log_info(
        "the graph works with an input's unknown first size, so that stays dynamic. A fixed one, "
        "as in {}, suits delegates better",
        flag);
  }
  return model;
}

}  // namespace

Model lower(FrozenGraph frozen, bool allow_custom_ops, Initializer& initializer) {
  Program program(frozen.graph, allow_custom_ops, initializer);
  program.keeps_way_back = frozen.keeps_way_back;
  for (const tf::NodeDef& node : frozen.graph.node()) {
    if (frozen.variables.contains(node.name())) program.variables.insert(&node);
  }
  Model model;
  try {
    const std::optional<std::string> flag = flag_for_open_batch(frozen);
    model = flag ? lower_with_open_batch(frozen, program, *flag) : lower_subgraphs(frozen, program);
  } catch (const Error&) {
    if (program.met_unsupported_op) fail_with_unsupported_ops(frozen.graph);
    throw;
  }
  Subgraph& graph = model.main();
  graph.name = "main";
  Signature signature{frozen.ends.signature_key};
  for (const TensorId id : graph.inputs) signature.inputs.push_back({graph.tensors[id].name, id});
  for (size_t i = 0; i < graph.outputs.size(); ++i)
    signature.outputs.push_back({frozen.ends.outputs[i].name, graph.outputs[i]});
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
  Initializer unused;
  const Program program(graph, false, unused);
  auto nodes = nodes_by_op(graph);
  std::erase_if(nodes, [&](const auto& entry) {
    tf::NodeDef node;
    node.set_op(entry.first);
    return find_rule(entry.first) || program.has_function(entry.first) || is_variable(node);
  });
  return nodes;
}

}  // namespace pare
