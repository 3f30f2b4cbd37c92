#include "converter/tensorflow/strip_training.h"

#include <algorithm>
#include <map>
#include <set>

#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/op_outputs.h"
#include "converter/tensorflow/tensor_proto.h"
#include "converter/tensorflow/zones.h"

namespace pare {
namespace {

std::optional<bool> constant_predicate(const GraphIndex& graph, Port port) {
  bool negated = false;
  for (int steps = 0; steps < graph.size(); ++steps, port = graph.input(port.node, 0)) {
    const std::string& op = graph[port.node].op();
    if (op == "Const") {
      const tf::Tensor& stored = Attributes(*graph[port.node].def).at("value").tensor();
      if (stored.dtype() != tf::DT_BOOL || stored.tensor_shape().dim_size() > 0) break;
      tf::Tensor copy = stored;
      return take_values(copy).as<bool>()[0] != negated;
    }
    if (!is_one_of(op, "Identity ReadVariableOp PlaceholderWithDefault LogicalNot Squeeze Switch"))
      break;
    negated ^= op == "LogicalNot";
  }
  return std::nullopt;
}

// The Merge and the Switch nodes of a decided branch become Identity nodes.
void resolve_constant_branches(tf::GraphDef& graph) {
  const GraphIndex index(graph);
  const Zones zones(index);
  std::map<Port, std::optional<bool>> decided;
  const auto is_taken = [&](Port port) -> std::optional<bool> {
    const Zones::Zone& zone = zones[zones.of_port(port)];
    if (!decided.contains(zone.predicate))
      decided[zone.predicate] = constant_predicate(index, zone.predicate);
    return decided[zone.predicate] ? std::optional(*decided[zone.predicate] == zone.side)
                                   : std::nullopt;
  };
  std::vector<bool> reads_second_output(index.size());
  for (int node = 0; node < index.size(); ++node) {
    for (const Port& port : index[node].inputs)
      reads_second_output[port.node] = reads_second_output[port.node] || port.output > 0;
  }
  std::vector<std::pair<int, Port>> forwards;
  std::vector<bool> is_decided_switch(index.size());
  for (int node = 0; node < index.size(); ++node) {
    const auto sides = zones.sides_of_merge(node);
    if (sides && is_taken((*sides)[1]).has_value()) {
      if (reads_second_output[node])
        return;  // which input arrived: lowering deals with such graphs
      forwards.emplace_back(node, (*sides)[*is_taken((*sides)[1]) ? 1 : 0]);
    } else if (zones.is_branch_switch(node) && is_taken({node, 1}).has_value()) {
      forwards.emplace_back(node, index.input(node, 0));
      is_decided_switch[node] = true;
    } else if (index[node].op() == "Merge" && !zones[zones.of_node(node)].is_loop && !sides) {
      return;  // not the shape that tf.cond gives
    }
  }
  const auto name_of = [&](Port port) {
    return index.name_of({port.node, is_decided_switch[port.node] ? 0 : port.output});
  };
  for (int node = 0; node < index.size(); ++node) {
    for (int i = 0; i < std::ssize(index[node].inputs); ++i) {
      if (is_decided_switch[index[node].inputs[i].node])
        index[node].def->set_input(i, name_of(index[node].inputs[i]));
    }
  }
  for (const auto& [node, source] : forwards)
    reset_node(*index[node].def, "Identity", {name_of(source)}, "T",
               output_type(*index[node].def, 0));
}

// Control edges only order side effects, except where one is all that ties a node to a loop or a
// branch. There an edge to a harmless node of that zone takes its place.
void drop_control_edges(const GraphIndex& index) {
  const Zones zones(index);
  std::map<int, int> pivots;
  for (int node = 0; node < index.size(); ++node) {
    if (index[node].op() != "Identity" || index[index.input(node, 0).node].op() != "Switch")
      continue;
    pivots.try_emplace(zones.of_node(node), node);
  }
  for (int node = 0; node < index.size(); ++node) {
    const GraphIndex::Entry& entry = index[node];
    auto& inputs = *entry.def->mutable_input();
    inputs.erase(std::remove_if(inputs.begin(), inputs.end(),
                                [](const std::string& text) { return text.starts_with('^'); }),
                 inputs.end());
    for (const int control : entry.controls) {
      const int zone = zones.of_node(control);
      const GraphIndex::Entry& source = index[control];
      const bool is_pivot =
          source.op() == "Merge" ||
          (source.op() == "Identity" && index[source.inputs[0].node].op() == "Switch");
      const bool is_tied = std::ranges::any_of(
          entry.inputs, [&](Port port) { return zones.contains(zone, zones.of_port(port)); });
      if (zone != Zones::kOutermost && is_pivot) {
        entry.def->add_input("^" + source.def->name());
      } else if (zone != Zones::kOutermost && !is_tied && pivots.contains(zone)) {
        entry.def->add_input("^" + index[pivots[zone]].def->name());
      }
    }
  }
}

// Keeps the elements that `keep` accepts, in order, and frees the others.
template <typename Item, typename Keep>
void keep_only(google::protobuf::RepeatedPtrField<Item>& items, const Keep& keep) {
  int kept = 0;
  for (int i = 0; i < items.size(); ++i) {
    if (keep(i)) items.SwapElements(i, kept++);
  }
  items.DeleteSubrange(kept, items.size() - kept);
}

void drop_unused_functions(tf::GraphDef& graph) {
  auto& functions = *graph.mutable_library()->mutable_function();
  std::map<std::string, const tf::FunctionDef*> unseen;
  for (const tf::FunctionDef& function : functions) unseen[function.signature().name()] = &function;
  for (std::vector pending = {&graph.node()}; !pending.empty() && !unseen.empty();) {
    const auto& nodes = *pending.back();
    pending.pop_back();
    const auto use = [&](const std::string& name) {
      if (const auto function = unseen.extract(name))
        pending.push_back(&function.mapped()->node_def());
    };
    for (const tf::NodeDef& node : nodes) {
      use(node.op());
      for (const tf::AttrEntry& attribute : node.attr()) {
        use(attribute.value().func().name());
        for (const tf::FunctionRef& callee : attribute.value().list().func()) use(callee.name());
      }
    }
  }
  keep_only(functions, [&](int i) { return !unseen.contains(functions[i].signature().name()); });
}

std::vector<int> nodes_named(const GraphIndex& index, const std::vector<std::string>& tensors) {
  std::vector<int> nodes;
  for (const std::string& tensor : tensors) nodes.push_back(index.resolve(tensor).node);
  return nodes;
}

}  // namespace

void drop_references(tf::GraphDef& graph) {
  for (tf::NodeDef& node : *graph.mutable_node()) {
    if (is_one_of(node.op(), "RefSwitch RefMerge RefEnter RefExit RefIdentity RefNextIteration"))
      node.set_op(node.op().substr(3));
    if (node.op() == "PlaceholderV2") node.set_op("Placeholder");
  }
}

void strip_training(tf::GraphDef& graph, const std::vector<std::string>& outputs,
                    const std::vector<std::string>& also_kept) {
  if (std::ranges::count(graph.node(), "Switch", &tf::NodeDef::op) > 0)
    resolve_constant_branches(graph);
  drop_control_edges(GraphIndex(graph));
  const GraphIndex index(graph);
  std::vector<int> roots = nodes_named(index, outputs);
  std::ranges::copy(nodes_named(index, also_kept), std::back_inserter(roots));
  const std::vector<bool> needed = index.ancestors(roots, true);
  keep_only(*graph.mutable_node(), [&](int node) { return needed[node]; });
  drop_unused_functions(graph);
  for (tf::NodeDef& node : *graph.mutable_node()) {
    node.clear_device();
    erase_attributes(*node.mutable_attr(), "_class");  // it names other nodes
  }
}

}  // namespace pare
