#include "converter/tensorflow/freeze.h"

#include <algorithm>

#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/op_outputs.h"
#include "converter/tensorflow/resources.h"
#include "converter/tensorflow/side_effects.h"
#include "converter/tensorflow/strip_training.h"
#include "converter/tensorflow/tables.h"
#include "converter/tensorflow/tensor_proto.h"
#include "converter/tensorflow/training_flags.h"
#include "converter/tensorflow/variables.h"
#include "runtime/base/limits.h"
#include "runtime/base/log.h"

namespace pare {
namespace {

std::vector<std::string> tensors_of(const std::vector<End>& ends) {
  std::vector<std::string> tensors;
  for (const End& end : ends) tensors.push_back(end.tensor);
  return tensors;
}

bool has_variables(const tf::GraphDef& graph) {
  return std::ranges::any_of(graph.node(), is_variable);
}

// Flags that have a value of their own get that of inference. The others are left to the user.
void settle_flags(const Dataflow& flow, const Dataflow::Assumptions& flags, FrozenGraph& frozen) {
  if (flags.empty()) return;
  const std::vector<Dataflow::Fact> by_default = flow.run({});
  for (const auto& [step, value] : flags) {
    tf::NodeDef& node = *flow[step].def;
    const tf::DataType type = value_type(node);
    std::string text = fmt::format("{}", value);
    if (type == tf::DT_BOOL) text = value != 0 ? "true" : "false";
    if (node.op() == "Placeholder") {
      frozen.inference_values[node.name()] = text;
    } else if (!by_default[step].is(value)) {
      log_info("'{}' switches training on and off. Taking it as {}, for inference", node.name(),
               text);
      make_constant(
          node, Array::filled(stored_type(type), output_shape(node, 0).value_or(Shape()), value),
          type);
    }
  }
}

// Is given the cut graph's dataflow, and the values of its training flags.
using Examiner = std::function<void(const Dataflow&, const Dataflow::Assumptions&)>;

FrozenGraph select(Source source, const SourceOptions& options, const Examiner& examine) {
  complete_nodes(source.meta);
  drop_references(*source.meta.mutable_graph_def());
  Ends ends = cut_graph(source.meta, options);
  FrozenGraph frozen{std::move(*source.meta.mutable_graph_def()), std::move(ends)};
  const Dataflow flow(frozen.graph, tensors_of(frozen.ends.outputs));
  const Dataflow::Assumptions flags = find_training_flags(flow);
  examine(flow, flags);
  settle_flags(flow, flags, frozen);
  strip_training(frozen.graph, tensors_of(frozen.ends.outputs), tensors_of(frozen.ends.inputs));
  return frozen;
}

[[noreturn]] void refuse_state(const StateVariable& variable, std::string_view cause) {
  fail(
      "{} changes the variable '{}' on each run, the outputs depend on it, and {}. Make the state "
      "an input and an output. "
      "If only training changes it, turn that off with --set",
      variable.writer, variable.name, cause);
}

// The node of each variable that is state, and the variable's name.
std::map<tf::NodeDef*, std::string> nodes_of_state(tf::GraphDef& graph,
                                                   const std::set<std::string>& state) {
  const GraphIndex index(graph);
  std::map<tf::NodeDef*, std::string> nodes;
  std::map<std::string, int> readers;
  for (int node = 0; node < index.size(); ++node) {
    for (const Port& port : index[node].inputs) {
      tf::NodeDef& source = *index[port.node].def;
      if (!is_variable(source) || !state.contains(variable_name(source))) continue;
      const std::string& name = nodes[&source] = variable_name(source);
      require(readers.try_emplace(name, node).first->second == node,
              "the variable '{}' is state, and several nodes use it in no fixed order. Export all "
              "that uses it as one tf.function",
              name);
    }
  }
  return nodes;
}

void require_variables_named(const tf::GraphDef& graph, const std::vector<std::string>& names,
                             std::string_view flag) {
  for (const std::string& name : names) {
    const auto node = std::ranges::find(graph.node(), name, &tf::NodeDef::name);
    require(node != graph.node().end() && is_variable(*node),
            "{}: the graph has no variable '{}'. Check the name", flag, name);
  }
}

// These fields, which the schema leaves out, tie functions to gradients that are gone, and list the
// source files that built the graph.
void drop_gradients_and_traces(tf::GraphDef& graph) {
  tf::GraphDef::GetReflection()->MutableUnknownFields(&graph)->Clear();
  tf::FunctionLibrary::GetReflection()->MutableUnknownFields(graph.mutable_library())->Clear();
  for (tf::FunctionDef& function : *graph.mutable_library()->mutable_function())
    erase_attributes(*function.mutable_attr(), "forward_function_name backward_function_name");
}

}  // namespace

FrozenGraph select_graph(Source source, const SourceOptions& options) {
  freeze_tables(source);
  return select(std::move(source), options, [](const auto&, const auto&) {});
}

namespace {

// `set_aside` may change variables' nodes before they are frozen.
FrozenGraph select_and_freeze(Source source, const SourceOptions& options, const Examiner& examine,
                              const std::function<void(tf::GraphDef&)>& set_aside) {
  const std::string checkpoint =
      options.checkpoint.empty() ? source.checkpoint : options.checkpoint;
  tf::GraphDef& whole = *source.meta.mutable_graph_def();
  require_variables_named(whole, options.only_variables, "--variable_names_whitelist");
  require_variables_named(whole, options.unfrozen_variables, "--variable_names_blacklist");
  const bool had_variables = has_variables(whole);
  const RestoreSources sources =
      had_variables ? find_restore_sources(whole, GraphIndex(whole)) : RestoreSources();
  FrozenGraph frozen = select(std::move(source), options, examine);
  set_aside(frozen.graph);
  frozen.keeps_way_back = options.keeps_way_back;
  for (const tf::NodeDef& node : frozen.graph.node()) {
    if (had_variables ? is_variable(node) : node.op() == "Const")
      frozen.variables.insert(node.name());
  }
  if (has_variables(frozen.graph)) {
    require(!checkpoint.empty(),
            "the graph has variables, such as '{}', whose values are in a checkpoint. Name it with "
            "--checkpoint",
            std::ranges::find_if(frozen.graph.node(), is_variable)->name());
    freeze_variables(frozen.graph, sources, Checkpoint::open(checkpoint), options);
  } else if (!options.checkpoint.empty() || options.moving_averages) {
    fail("{} would have no effect: {}",
         options.checkpoint.empty() ? "--moving-averages" : "--checkpoint",
         had_variables
             ? "the outputs need no variables. Leave it out"
             : "the graph is frozen, and holds its own weights. Leave it out, or name "
               "the graph from before it was frozen, such as the checkpoint's .meta file");
  }
  return frozen;
}

}  // namespace

FrozenGraph freeze(Source source, const SourceOptions& options) {
  require(options.more_signatures.empty(),
          "a frozen graph has one signature. Give --signature once");
  const auto examine = [](const Dataflow& flow, const Dataflow::Assumptions& flags) {
    refuse_outside_effects(flow, flags);
    for (const StateVariable& variable : find_state(flow, flags))
      refuse_state(variable, variable.is_only_masked
                                 ? "a frozen graph has no state. Call strip_pruning() before the "
                                   "export, or use `pare convert`"
                                 : "a frozen graph has no state");
  };
  return select_and_freeze(std::move(source), options, examine, [](tf::GraphDef&) {});
}

FrozenGraph freeze_to_convert(Source source, const SourceOptions& options,
                              const std::set<std::string>& shared_state) {
  std::set<std::string> state = shared_state;
  std::set<std::string> masked;
  const auto examine = [&](const Dataflow& flow, const Dataflow::Assumptions& flags) {
    refuse_outside_effects(flow, flags);
    for (const StateVariable& variable : find_state(flow, flags)) {
      if (!variable.is_written_in_order)
        refuse_state(variable, "only a tf.function orders the reads and writes of its state");
      if (state.insert(variable.name).second && variable.is_only_masked)
        masked.insert(variable.name);
    }
  };
  std::map<tf::NodeDef*, std::string> state_nodes;
  const auto set_aside = [&](tf::GraphDef& graph) {
    if (!state.empty()) state_nodes = nodes_of_state(graph, state);
    for (tf::NodeDef& node : *graph.mutable_node()) {
      if (is_variable(node) && value_type(node) == tf::DT_UINT32 && !state_nodes.contains(&node))
        reset_node(node, std::string(kSeedOp), {}, "dtype", tf::DT_UINT32);
    }
  };
  freeze_tables(source);
  FrozenGraph frozen = select_and_freeze(std::move(source), options, examine, set_aside);
  for (const auto& [node, name] : state_nodes) {
    node->set_op(std::string(masked.contains(name) ? kMaskedOp : kStateOp));
    if (!masked.contains(name)) mutable_attribute(*node, "shared_name").set_s(name);
  }
  return frozen;
}

std::set<std::string> state_of_signatures(Source source, const std::vector<std::string>& keys) {
  complete_nodes(source.meta);
  std::vector<std::string> outputs;
  for (const auto& signature : source.meta.signature_def()) {
    if (std::ranges::count(keys, signature.key()) == 0) continue;
    for (const auto& output : signature.value().outputs()) {
      if (!output.value().name().empty()) outputs.push_back(output.value().name());
    }
  }
  const Dataflow flow(*source.meta.mutable_graph_def(), outputs);
  std::set<std::string> names;
  for (const StateVariable& variable : find_state(flow, find_training_flags(flow))) {
    if (!variable.is_only_masked) names.insert(variable.name);
  }
  return names;
}

std::string to_graph_def(FrozenGraph frozen) {
  pass_values_for_resources(frozen.graph);
  drop_gradients_and_traces(frozen.graph);
  require(frozen.graph.ByteSizeLong() <= limits::kModelBytes,
          "the frozen graph would be over protobuf's limit of 2 GiB. Freeze a part of it with "
          "--output");
  return frozen.graph.SerializeAsString();
}

}  // namespace pare
