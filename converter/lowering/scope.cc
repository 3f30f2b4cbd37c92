#include "converter/lowering/scope.h"

#include <algorithm>
#include <set>

#include "converter/lowering/complex.h"
#include "converter/lowering/faithful.h"
#include "runtime/base/limits.h"

namespace pare {

namespace {

// A branch or a loop wraps in these what only its gradient reads, which need not be convertible.
bool is_kept_for_gradients(const std::string& op) {
  return op == "OptionalFromValue" || op == "OptionalNone";
}

}  // namespace

Scope::Scope(Program& program, Frame& frame, const Body& body, int zone, Scope* parent)
    : program_(program),
      frame_(frame),
      body_(body),
      graph_(body.graph),
      zones_(body.zones),
      zone_(zone),
      parent_(parent) {
  require(program.open_scopes_ < limits::kNesting,
          "functions call themselves, or calls, loops and branches nest deeper than {}",
          limits::kNesting);
  ++program.open_scopes_;
}

Symbol Scope::evaluate(Port port) {
  if (!owns(port.node)) return frame_.import(parent_->evaluate(port));
  const GraphIndex::Entry& entry = graph_[port.node];
  if (entry.op() == "Placeholder") {
    require(graph_.results().empty(), "a function has a placeholder of its own");
    return {frame_.import(program_.input_for(port))};
  }
  lower_with_needs(port.node);
  const Symbols& outputs = values_.at(port.node);
  if (port.output >= std::ssize(outputs))
    fail("{} '{}' has no output {} that Pare can compute", entry.op(),
         entry.def ? entry.def->name() : "", port.output);
  return outputs[port.output];
}

void Scope::lower_with_needs(int root) {
  // A stack of our own, since graphs can be far deeper than the machine's.
  std::set<int> open;
  for (std::vector<int> pending = {root}; !pending.empty();) {
    const int node = pending.back();
    const size_t waiting = pending.size();
    for (const Port& need : values_.contains(node) ? std::vector<Port>() : needs(node)) {
      const tf::NodeDef* source = graph_[need.node].def;
      if (!owns(need.node) || values_.contains(need.node) || source->op() == "Placeholder")
        continue;
      require(!open.contains(need.node), "node '{}' depends on itself", source->name());
      pending.push_back(need.node);
    }
    std::reverse(pending.begin() + static_cast<ptrdiff_t>(waiting),
                 pending.end());  // so the first input comes first
    if (pending.size() > waiting) {
      open.insert(node);
      continue;
    }
    if (!values_.contains(node)) lower(node);
    open.erase(node);
    pending.pop_back();
  }
}

void Scope::run_state_ops(const Symbols& arguments) {
  if (std::ranges::none_of(arguments,
                           [](const Symbol& argument) { return argument.variable != nullptr; }))
    return;
  const auto is_variable = [&](Port port) {
    const auto known = values_.find(port.node);
    return known != values_.end() && port.output < std::ssize(known->second) &&
           known->second[port.output].variable;
  };
  for (const int node : graph_.sorted()) {
    if (std::ranges::none_of(graph_[node].inputs, is_variable) ||
        graph_[node].op() == "DisableCopyOnRead")
      continue;
    require(zones_.of_node(node) == Zones::kOutermost && graph_[node].op() != "Switch",
            "a loop or branch of TensorFlow 1 uses state. Export the model with TensorFlow 2's "
            "control flow");
    lower_with_needs(node);
  }
}

std::vector<Port> Scope::needs(int node) {
  const GraphIndex::Entry& entry = graph_[node];
  if (entry.op() == "Switch") return {graph_.input(node, 0)};
  if (is_kept_for_gradients(entry.op())) return {};
  std::vector<Port> ports;
  if (entry.op() == "Exit") {
    for (const int enter : zones_[zones_.of_port(graph_.input(node, 0))].enters)
      ports.push_back(graph_.input(enter, 0));
    return ports;
  }
  if (entry.op() != "Merge")
    return find_rule(entry.op()) || program_.has_function(entry.op()) ||
                   program_.allows_custom_ops()
               ? entry.inputs
               : ports;

  const auto sides = zones_.sides_of_merge(node);
  require(sides.has_value(),
          "Merge '{}' is inside a loop, or joins something other than the two branches of one "
          "condition. Name outputs after it",
          entry.def->name());
  const Port predicate = zones_[zones_.of_port((*sides)[0])].predicate;
  if (owns(predicate.node) && !values_.contains(predicate.node) &&
      graph_[predicate.node].op() != "Placeholder")
    return {predicate};
  if (const auto known = evaluate(predicate).tensor().uniform_value())
    return {(*sides)[*known != 0 ? 1 : 0]};
  // All that the branches read from outside.
  std::set<int> seen;
  for (std::vector<int> inside = merges_with(node); !inside.empty();) {
    const int reader = inside.back();
    inside.pop_back();
    for (const Port& port : graph_[reader].inputs) {
      if (zones_[zones_.of_node(port.node)].depth <= zones_[zones_.of_node(node)].depth) {
        ports.push_back(port);
      } else if (seen.insert(port.node).second) {
        inside.push_back(port.node);
      }
    }
  }
  return ports;
}

// One tf.cond with several results has a Merge for each, side by side in one name scope.
std::vector<int> Scope::merges_with(int merge) const {
  const auto key_of = [&](int node) {
    const auto sides = zones_.sides_of_merge(node);
    const std::string& name = sides ? graph_[node].def->name() : graph_[merge].op();
    return std::pair(sides ? zones_.of_port((*sides)[0]) : -1, name.substr(0, name.rfind('/')));
  };
  int first = merge;
  while (first > 0 && key_of(first - 1) == key_of(merge)) --first;
  std::vector<int> merges;
  for (int node = first; node < graph_.size() && key_of(node) == key_of(merge); ++node)
    merges.push_back(node);
  return merges;
}

void Scope::lower(int node) {
  require(++program_.lowered_nodes_ <= 4 * limits::kNodes,
          "inlining and unrolling grow the graph past the limit of {} nodes", limits::kNodes);
  const tf::NodeDef& def = *graph_[node].def;
  const TensorId first_new = frame_.builder().tensor_count();
  if (def.op() == "Switch") {
    values_[node] = Symbols(2, evaluate(graph_.input(node, 0)));
  } else if (is_kept_for_gradients(def.op())) {
    values_[node] = {Symbol()};
  } else if (def.op() == "Merge") {
    lower_merge(node);
  } else if (def.op() == "Exit") {
    lower_exit(node);
  } else {
    Symbols results = lower_op(node);
    values_[node] = std::move(results);
  }
  if (find_rule(def.op()) && !Attributes(def).find("f")) name_results(node, first_new);
}

Symbols Scope::lower_op(int node) {
  tf::NodeDef& def = *graph_[node].def;
  const Rule* rule = find_rule(def.op());
  if (!rule && !program_.has_function(def.op()) && !program_.allows_custom_ops()) {
    program_.met_unsupported_op = true;
    fail("{} is not supported", def.op());
  }
  Symbols arguments;
  for (const Port& port : graph_[node].inputs) arguments.push_back(evaluate(port));
  const Call call(program_, frame_, def, std::move(arguments));
  frame_.builder().set_name_hint(def.name());
  return with_context([&] { return fmt::format("{} '{}'", def.op(), def.name()); },
                      [&] { return lower_call(call, node); });
}

Symbols Scope::lower_call(const Call& call, int node) {
  if (std::optional<Symbol> result = lower_on_noise(call)) return {*result};
  require_ranks(call);
  Symbols results;
  if (const Rule* rule = find_rule(call.op())) {
    results = apply_rule(*rule, call).symbols;
    require_attributes_read(call);
  } else if (program_.has_function(call.op())) {
    results = program_.call(call.op(), frame_, call.symbols);
  } else {
    results = lower_as_custom(call, custom_outputs(call, graph_, node)).symbols;
  }
  pass_on_open_rank(call, results);
  track_lost_digits(call, results);
  return results;
}

void Scope::name_results(int node, TensorId first_new) {
  const Symbols& results = values_[node];
  for (int i = 0; i < std::ssize(results); ++i) {
    const Wire result = results[i].wire;
    // An input is made when it is first read, and keeps its own name.
    if (result && result.id() >= first_new && (result.producer() || result.is_constant()))
      frame_.builder().annotate(result).name = graph_.name_of({node, i});
  }
}

void Scope::lower_merge(int node) {
  const std::array<Port, 2> sides = *zones_.sides_of_merge(node);
  const Wire predicate = evaluate(zones_[zones_.of_port(sides[0])].predicate).tensor();
  const auto finish = [&](int merge, const Symbol& value) {
    const bool true_is_first = graph_.input(merge, 0) == (*zones_.sides_of_merge(merge))[1];
    values_[merge] = {
        value,
        {select(predicate, int_scalar(predicate, true_is_first ? 0 : 1), true_is_first ? 1 : 0)}};
  };
  if (const auto known = predicate.uniform_value())
    return finish(node, evaluate(sides[*known != 0 ? 1 : 0]));
  const std::vector<int> merges = merges_with(node);
  const auto branch = [&](size_t side) {
    return [&, side](Frame& frame, const Symbols&) {
      Scope scope(program_, frame, body_, zones_.of_port(sides[side]), this);
      Symbols results;
      for (const int merge : merges)
        results.push_back(scope.evaluate((*zones_.sides_of_merge(merge))[side]));
      return results;
    };
  };
  const Symbols results = lower_branches(frame_, predicate, branch(1), branch(0));
  for (size_t i = 0; i < merges.size(); ++i) finish(merges[i], results[i]);
}

void Scope::lower_exit(int node) {
  const int zone = zones_.of_port(graph_.input(node, 0));
  const Zones::Zone& loop = zones_[zone];
  require(loop.is_loop && loop.condition >= 0, "the loop of '{}' has no condition",
          graph_[node].def->name());
  Symbols initial;
  std::vector<Port> next;
  for (const int merge : loop.merges) {
    const size_t back = graph_[graph_.input(merge, 0).node].op() == "NextIteration" ? 0 : 1;
    const int enter = graph_.input(merge, 1 - back).node;
    require(graph_[enter].op() == "Enter", "loop variable '{}' has no first value",
            graph_[merge].def->name());
    initial.push_back(evaluate(graph_.input(enter, 0)));
    next.push_back(graph_.input(merge, back));
  }
  const auto computing = [&](const std::vector<Port>& ports) {
    return [&, ports](Frame& frame, const Symbols& state) {
      Scope scope(program_, frame, body_, zone, this);
      for (size_t i = 0; i < state.size(); ++i) scope.bind(loop.merges[i], state[i]);
      Symbols results;
      for (const Port& port : ports) results.push_back(scope.evaluate(port));
      return results;
    };
  };
  const Symbols finals =
      lower_loop(frame_, initial, computing({{loop.condition, 0}}), computing(next));
  for (const int exit : loop.exits) {
    const auto variable =
        std::ranges::find(loop.merges, graph_.input(graph_.input(exit, 0).node, 0).node);
    require(variable != loop.merges.end(), "Exit '{}' belongs to no loop variable",
            graph_[exit].def->name());
    values_[exit] = {finals[variable - loop.merges.begin()]};
  }
}

}  // namespace pare
