// Builds a Dataflow's steps. What a run does with them is in dataflow_run.cc.
#include "converter/tensorflow/dataflow.h"

#include <algorithm>
#include <memory>

#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/zones.h"
#include "runtime/base/limits.h"

namespace pare {
namespace {

using Kind = Dataflow::Kind;
using Steps = std::vector<int>;

// The steps that stand for one node, or for one call of a function.
struct Placed {
  // One entry serves for all outputs of a plain op.
  Steps outputs;
  // Running this step runs the node, with all of its side effects.
  int whole = Dataflow::kNone;

  int output(int index) const {
    return outputs.empty() ? whole : outputs[std::min<size_t>(index, outputs.size() - 1)];
  }
};

class Inliner {
 public:
  Inliner(tf::GraphDef& graph, std::vector<Dataflow::Step>& steps) : steps_(steps) {
    for (tf::FunctionDef& function : *graph.mutable_library()->mutable_function())
      functions_[function.signature().name()] = &function;
  }

  // Places what `roots` depend on. `placed` has an entry for each node, and arguments are in it.
  void place_all(const Body& body, const std::vector<int>& roots, std::vector<Placed>& placed) {
    const GraphIndex& graph = body.graph;
    const std::vector<bool> needed = graph.ancestors(roots, true);
    std::vector<std::pair<int, Port>> ways_back;
    for (const int node : graph.sorted()) {
      if (!needed[node] || !graph[node].def) continue;
      Dataflow::Step step{.def = graph[node].def};
      std::vector<Port> later;
      for (const Port& port : graph[node].inputs) {
        if (placed[port.node].whole == Dataflow::kNone) {
          later.push_back(port);
        } else {
          step.inputs.push_back(placed[port.node].output(port.output));
        }
      }
      for (const int control : graph[node].controls) {
        if (placed[control].whole != Dataflow::kNone)
          step.controls.push_back(placed[control].whole);
      }
      if (const auto sides = body.zones.sides_of_merge(node); sides && later.empty()) {
        const Port predicate = body.zones[body.zones.of_port((*sides)[0])].predicate;
        step.kind = Kind::kChoice;
        step.inputs.clear();
        for (const Port& port : {predicate, (*sides)[0], (*sides)[1]})
          step.inputs.push_back(placed[port.node].output(port.output));
      }
      placed[node] = place(std::move(step));
      for (const Port& port : later) ways_back.emplace_back(placed[node].whole, port);
    }
    for (const auto& [step, port] : ways_back)
      steps_[step].inputs.push_back(placed[port.node].output(port.output));
  }

 private:
  int add(Dataflow::Step step) {
    require(steps_.size() < limits::kNodes, "inlining functions would pass the limit of {} nodes",
            limits::kNodes);
    require(std::ranges::count(step.inputs, Dataflow::kNone) == 0,
            "a branch's condition comes from a loop's next iteration. Export the graph again");
    step.in_function = depth_ > 0;
    steps_.push_back(std::move(step));
    return static_cast<int>(steps_.size() - 1);
  }

  Placed place(Dataflow::Step step) {
    const std::string& op = step.op();
    const Attributes attributes(*step.def);
    const Steps inputs = step.inputs;
    if (step.kind == Kind::kChoice || inputs.empty()) {
      if (!functions_.contains(op) && !op.ends_with("PartitionedCall"))
        return {.whole = add(std::move(step))};
    }
    if (functions_.contains(op)) return finish(step, call(op, inputs));
    if (op.ends_with("PartitionedCall"))
      return finish(step, call(attributes.at("f").func().name(), inputs));
    if (is_one_of(op, "If StatelessIf Case StatelessCase")) return finish(step, branches(step));
    if (is_one_of(op, "While StatelessWhile")) return finish(step, loop(step));
    if (op == "IdentityN") return finish(step, {inputs, add({.controls = inputs})});
    if (op.starts_with("FusedBatchNorm") && inputs.size() == 5) return batch_norm(std::move(step));
    if (is_one_of(op, "Select SelectV2") && inputs.size() == 3) {
      step.kind = Kind::kChoice;
      step.inputs = {inputs[0], inputs[2], inputs[1]};
      step.controls.insert(step.controls.end(), inputs.begin(), inputs.end());  // both sides run
    } else if (op == "Merge") {
      step.kind = Kind::kCarried;
    } else if (is_one_of(op,
                         "Identity Snapshot StopGradient PlaceholderWithDefault ReadVariableOp "
                         "Switch Enter Exit Squeeze ExpandDims Reshape")) {
      step.kind = Kind::kCopy;
    }
    return {.whole = add(std::move(step))};
  }

  // Reading any result of a node runs all of it, after its control inputs.
  Placed finish(const Dataflow::Step& node, Placed inner) {
    Steps controls = node.controls;
    controls.insert(controls.end(), node.inputs.begin(), node.inputs.end());
    controls.push_back(inner.whole);
    Placed result{.whole = add({.controls = controls})};
    for (const int output : inner.outputs)
      result.outputs.push_back(add({Kind::kCopy, nullptr, {output}, {result.whole}}));
    return result;
  }

  // In training, the result ignores the stored statistics. In inference, they pass through.
  Placed batch_norm(Dataflow::Step step) {
    const Steps inputs = step.inputs;
    if (!Attributes(*step.def).flag("is_training", true)) {
      const int y = add(std::move(step));
      return {{y, inputs[3], inputs[4]}, y};
    }
    step.inputs.resize(3);
    const int y = add(std::move(step));
    return {{y, add({.inputs = {y, inputs[3], inputs[4]}})}, y};
  }

  const Body& body_of(const std::string& name) {
    require(functions_.contains(name), "function '{}' is missing from the graph's library", name);
    std::unique_ptr<Body>& body = bodies_[name];
    if (!body) body = std::make_unique<Body>(*functions_[name]);
    return *body;
  }

  Placed call(const std::string& name, const Steps& arguments) {
    const Body& body = body_of(name);
    const tf::FunctionDef& function = *functions_[name];
    require(std::ssize(arguments) == function.signature().input_arg_size(),
            "function '{}' gets the wrong number of arguments", name);
    require(++depth_ < limits::kNesting, "functions call themselves, or nest deeper than {}",
            limits::kNesting);
    std::vector<Placed> placed(body.graph.size());
    for (size_t i = 0; i < arguments.size(); ++i) placed[i].whole = arguments[i];
    // Old functions list no side effects, and TensorFlow runs all that they have.
    std::vector<int> effects;
    for (const tf::StringEntry& entry : function.control_ret()) {
      if (const std::optional<int> node = body.graph.find(entry.value())) effects.push_back(*node);
    }
    for (int node = 0; node < body.graph.size(); ++node) {
      const std::string& op = body.graph[node].op();
      if (writes_variable(op) || op == "StatefulPartitionedCall" || functions_.contains(op))
        effects.push_back(node);
    }
    std::vector<int> roots = effects;
    for (const Port& port : body.graph.results()) roots.push_back(port.node);
    place_all(body, roots, placed);
    --depth_;

    Steps controls;
    for (const int node : effects) controls.push_back(placed[node].whole);
    Placed result{.whole = add({.controls = controls})};
    for (const Port& port : body.graph.results())
      result.outputs.push_back(placed[port.node].output(port.output));
    return result;
  }

  Placed branches(const Dataflow::Step& node) {
    const Attributes attributes(*node.def);
    const Steps arguments(node.inputs.begin() + 1, node.inputs.end());
    std::vector<Placed> sides;
    if (node.op().ends_with("If")) {
      for (const char* key : {"else_branch", "then_branch"})
        sides.push_back(call(attributes.at(key).func().name(), arguments));
    } else {
      for (const tf::FunctionRef& branch : attributes.at("branches").list().func())
        sides.push_back(call(branch.name(), arguments));
    }
    require(!sides.empty(), "Case '{}' has no branches", node.def->name());
    const auto choice = [&](const auto& part_of) {
      Steps inputs = {node.inputs[0]};
      for (const Placed& side : sides) inputs.push_back(part_of(side));
      return add({Kind::kChoice, nullptr, inputs});
    };
    Placed result{.whole = choice([](const Placed& side) { return side.whole; })};
    for (int i = 0; i < std::ssize(sides[0].outputs); ++i)
      result.outputs.push_back(choice([&](const Placed& side) { return side.output(i); }));
    return result;
  }

  Placed loop(const Dataflow::Step& node) {
    const Attributes attributes(*node.def);
    const std::string& body_name = attributes.at("body").func().name();
    const GraphIndex& graph = body_of(body_name).graph;
    require(graph.results().size() == node.inputs.size(),
            "a loop's body must give as many values as it takes");
    Steps state = node.inputs;
    std::vector<int> changing;
    for (int slot = 0; slot < std::ssize(state); ++slot) {
      if (graph.origin(graph.results()[slot]).node == slot) continue;
      changing.push_back(slot);
      state[slot] = add({Kind::kCarried, nullptr, {state[slot]}});
    }
    const Placed condition = call(attributes.at("cond").func().name(), state);
    const Placed body = call(body_name, state);
    for (const int slot : changing) {
      steps_[state[slot]].inputs.push_back(body.output(slot));
      steps_[state[slot]].inputs.push_back(condition.output(0));
    }
    return {state, add({.controls = {condition.whole, body.whole}})};
  }

  std::vector<Dataflow::Step>& steps_;
  std::map<std::string, tf::FunctionDef*> functions_;
  std::map<std::string, std::unique_ptr<Body>> bodies_;
  int depth_ = 0;
};

}  // namespace

Dataflow::Dataflow(tf::GraphDef& graph, const std::vector<std::string>& outputs) {
  const Body body(graph);
  std::vector<int> roots;
  for (const std::string& output : outputs) roots.push_back(body.graph.resolve(output).node);
  std::vector<Placed> placed(body.graph.size());
  Inliner(graph, steps_).place_all(body, roots, placed);
  for (const std::string& output : outputs) {
    const Port port = body.graph.resolve(output);
    outputs_.push_back(placed[port.node].output(port.output));
  }
}

}  // namespace pare
