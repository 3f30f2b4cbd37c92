#include "converter/tensorflow/resources.h"

#include <algorithm>
#include <map>

#include "converter/tensorflow/graph_index.h"
#include "converter/tensorflow/node_def.h"
#include "runtime/base/limits.h"

namespace pare {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<tf::NodeDef>;
// The value type of each argument or port that was a handle and now is a value.
using Retyped = std::map<int, tf::DataType>;

class Rewriter {
 public:
  explicit Rewriter(tf::GraphDef& graph) : library_(*graph.mutable_library()) {}

  // `values` holds the ports that are known to be values where a handle may be expected.
  void rewrite(const GraphIndex& index, Nodes& nodes, std::map<Port, tf::DataType>& values,
               int depth) {
    require(depth < limits::kNesting, "functions call themselves, or nest too deeply");
    for (const int node : index.sorted()) {
      tf::NodeDef* def = index[node].def;
      if (def && def->op() == "Const") values[{node, 0}] = value_type(*def);
      Retyped inputs;
      for (int i = 0; i < std::ssize(index[node].inputs); ++i) {
        if (const auto known = values.find(index[node].inputs[i]); known != values.end())
          inputs[i] = known->second;
      }
      if (inputs.empty()) continue;
      if (inputs.contains(0)) rewrite_reader(*def, inputs[0], nodes, depth > 0);
      for (const auto& [output, type] : rewrite_carrier(*def, inputs, depth))
        values[{node, output}] = type;
    }
  }

 private:
  static void rewrite_reader(tf::NodeDef& node, tf::DataType type, Nodes& nodes, bool in_function) {
    const std::string op = node.op();
    const std::vector<std::string> inputs(node.input().begin(), node.input().end());
    if (op == "ReadVariableOp") {
      reset_node(node, "Identity", inputs, "T", type);
    } else if (op == "VariableShape") {
      node.set_op("Shape");
      mutable_attribute(node, "T").set_type(type);
    } else if (op == "ResourceGather" || op == "ResourceGatherNd") {
      node.set_op(op == "ResourceGather" ? "GatherV2" : "GatherNd");
      erase_attributes(*node.mutable_attr(), "dtype validate_indices _class");
      mutable_attribute(node, "Tparams").set_type(type);
      if (op == "ResourceGather") add_axis(node, *nodes.Add(), in_function);
    } else if (op == "DisableCopyOnRead" || (writes_variable(op) && (op.starts_with("Resource") ||
                                                                     op.ends_with("VariableOp")))) {
      node.set_op("NoOp");
      node.clear_input();
      node.clear_attr();
    }
  }

  static void add_axis(tf::NodeDef& gather, tf::NodeDef& axis, bool in_function) {
    axis.set_name(gather.name() + "/frozen_axis");
    make_constant(axis, Array::scalar(Attributes(gather).integer("batch_dims", 0)), tf::DT_INT32);
    mutable_attribute(gather, "Taxis").set_type(tf::DT_INT32);
    gather.add_input(axis.name() + (in_function ? ":output:0" : ""));
    std::stable_partition(gather.mutable_input()->begin(), gather.mutable_input()->end(),
                          [](const std::string& text) { return !text.starts_with('^'); });
  }

  // Retypes a node that only passes handles on. Gives its outputs that are values now.
  Retyped rewrite_carrier(tf::NodeDef& node, const Retyped& inputs, int depth) {
    const Attributes attributes(node);
    const bool is_loop = is_one_of(node.op(), "While StatelessWhile");
    const char* key = attributes.find("Tin") ? "Tin" : "T";
    if (!attributes.find(key)) return {};
    tf::AttrValue& types = mutable_attribute(node, key);
    if (types.type() == tf::DT_RESOURCE && inputs.contains(0)) {
      types.set_type(inputs.at(0));
      erase_attributes(*node.mutable_attr(), "_output_shapes _handle_dtypes _handle_shapes");
      return {{0, inputs.at(0)}, {1, inputs.at(0)}};
    }
    const int skipped = is_one_of(node.op(), "If StatelessIf Case StatelessCase") ? 1 : 0;
    Retyped arguments;
    for (const auto& [input, type] : inputs) {
      const int argument = input - skipped;
      if (argument < 0 || argument >= types.list().type_size() ||
          types.list().type(argument) != tf::DT_RESOURCE)
        continue;
      types.mutable_list()->set_type(argument, type);
      arguments[argument] = type;
    }
    if (arguments.empty()) return {};
    erase_attributes(*node.mutable_attr(), "_read_only_resource_inputs _output_shapes");
    if (is_loop) erase_attributes(*node.mutable_attr(), "output_shapes");
    for (tf::AttrEntry& attribute : *node.mutable_attr()) {
      tf::AttrValue& value = *attribute.mutable_value();
      if (value.has_func()) specialize(*value.mutable_func(), arguments, depth);
      for (int i = 0; i < value.list().func_size(); ++i)
        specialize(*value.mutable_list()->mutable_func(i), arguments, depth);
    }
    return is_loop ? arguments : Retyped();
  }

  void specialize(const tf::FunctionRef& callee, const Retyped& arguments, int depth) {
    const auto found = std::ranges::find_if(
        *library_.mutable_function(),
        [&](const tf::FunctionDef& f) { return f.signature().name() == callee.name(); });
    require(found != library_.mutable_function()->end(), "function '{}' is missing", callee.name());
    tf::FunctionDef& function = *found;
    tf::OpSignature& signature = *function.mutable_signature();
    std::map<Port, tf::DataType> values;
    for (const auto& [argument, type] : arguments) {
      if (argument >= signature.input_arg_size() ||
          signature.input_arg(argument).type() != tf::DT_RESOURCE)
        continue;  // done for another caller
      retype(*signature.mutable_input_arg(argument), type);
      values[{argument, 0}] = type;
    }
    if (values.empty()) return;
    function.clear_arg_attr();
    function.clear_resource_arg_unique_id();
    erase_attributes(*function.mutable_attr(), "_input_shapes");
    const GraphIndex index(function);
    const std::vector<std::string> old_ops = ops_of(index);
    rewrite(index, *function.mutable_node_def(), values, depth + 1);
    rename_outputs(function, index, old_ops);
    for (int i = 0; i < signature.output_arg_size(); ++i) {
      const auto value = values.find(index.results()[i]);
      if (value != values.end() && signature.output_arg(i).type() == tf::DT_RESOURCE)
        retype(*signature.mutable_output_arg(i), value->second);
    }
  }

  // A fresh message, since the old one describes the handle in fields that the schema leaves out.
  static void retype(tf::OpSignature::Argument& argument, tf::DataType type) {
    const std::string name = argument.name();
    argument.Clear();
    argument.set_name(name);
    argument.set_type(type);
  }

  static std::vector<std::string> ops_of(const GraphIndex& index) {
    std::vector<std::string> ops;
    for (int node = 0; node < index.size(); ++node) ops.push_back(index[node].op());
    return ops;
  }

  // ReadVariableOp calls its result "value", and Identity calls it "output".
  static void rename_outputs(tf::FunctionDef& function, const GraphIndex& index,
                             const std::vector<std::string>& old_ops) {
    const auto rename = [&](std::string& text) {
      const std::optional<int> node = index.find(text.substr(0, text.find(':')));
      if (node && old_ops[*node] == "ReadVariableOp" && index[*node].op() == "Identity")
        text = index[*node].def->name() + ":output:0";
    };
    for (tf::NodeDef& node : *function.mutable_node_def())
      std::ranges::for_each(*node.mutable_input(), rename);
    for (tf::StringEntry& result : *function.mutable_ret()) rename(*result.mutable_value());
  }

  tf::FunctionLibrary& library_;
};

}  // namespace

void pass_values_for_resources(tf::GraphDef& graph) {
  std::map<Port, tf::DataType> values;
  Rewriter(graph).rewrite(GraphIndex(graph), *graph.mutable_node(), values, 0);
}

}  // namespace pare
