#include "converter/lowering/program.h"

#include <algorithm>
#include <set>

#include "converter/lowering/scope.h"
#include "converter/tensorflow/strip_training.h"
#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/limits.h"
#include "runtime/base/log.h"

namespace pare {
namespace {

// By their shapes, since a constant may list one value for all of its elements.
double constant_bytes(const google::protobuf::RepeatedPtrField<tf::NodeDef>& nodes) {
  double total = 0;
  for (const tf::NodeDef& node : nodes) {
    const tf::AttrValue* value = node.op() == "Const" ? Attributes(node).find("value") : nullptr;
    if (!value) continue;
    const tf::DataType type = value->tensor().dtype();
    double bytes = type == tf::DT_QUINT8 || type == tf::DT_UINT8 || type == tf::DT_INT8 ? 1 : 4;
    for (const auto& dim : value->tensor().tensor_shape().dim())
      bytes *= std::abs(static_cast<double>(dim.size()));
    total += bytes;
  }
  return total;
}

}  // namespace

Program::Program(tf::GraphDef& graph, bool allow_custom_ops) : allow_custom_ops_(allow_custom_ops) {
  for (tf::FunctionDef& function : *graph.mutable_library()->mutable_function())
    functions_[function.signature().name()] = &function;
  double bytes = constant_bytes(graph.node());
  for (const auto& [name, function] : functions_) bytes += constant_bytes(function->node_def());
  require(bytes <= limits::kModelBytes,
          "its constants take {:.3g} bytes, over the limit of 2 GiB. Convert a part of it with "
          "--output",
          bytes);
}

Symbols Program::call(const std::string& name, Frame& frame, const Symbols& arguments) {
  require(has_function(name), "function '{}' is missing from the graph's library", name);
  tf::FunctionDef& function = *functions_[name];
  require(std::ssize(arguments) == function.signature().input_arg_size(),
          "function '{}' gets the wrong number of arguments", name);
  std::unique_ptr<Body>& body = bodies_[name];
  if (!body) {
    require(inlined_nodes(name, 0) <= limits::kNodes,
            "inlining function '{}' would pass the limit of {} nodes", name, limits::kNodes);
    require_stateless(name);
    body = std::make_unique<Body>(function);
  }
  Scope scope(*this, frame, *body);
  for (int i = 0; i < std::ssize(arguments); ++i) scope.bind(i, arguments[i]);
  Symbols results;
  for (const Port& port : body->graph.results()) results.push_back(scope.evaluate(port));
  return results;
}

// A call that only a control edge leads to is never lowered, so callees are looked into here.
void Program::require_stateless(const std::string& name) const {
  std::set<std::string> seen = {name};
  for (std::vector pending = {name}; !pending.empty();) {
    const tf::FunctionDef& function = *functions_.at(pending.back());
    pending.pop_back();
    for (const tf::NodeDef& node : function.node_def()) {
      require(node.input().empty() || !keeps_state(node, node.input(0)),
              "{} '{}' changes a variable on each run, and a frozen model has no state. Export the "
              "model with the state as an input and an output",
              node.op(), node.name());
      const tf::AttrValue* called = Attributes(node).find("f");
      const std::string& callee = called ? called->func().name() : node.op();
      if (has_function(callee) && seen.insert(callee).second) pending.push_back(callee);
    }
  }
}

size_t Program::inlined_nodes(const std::string& name, int depth) {
  if (!has_function(name) || depth > limits::kNesting) return 0;
  // A function that calls itself finds the count so far. Its nesting is refused later.
  const auto [entry, is_new] = inlined_nodes_.try_emplace(name);
  if (!is_new) return entry->second;
  size_t count = 0;
  for (const tf::NodeDef& node : functions_[name]->node_def()) {
    count += 1 + inlined_nodes(node.op(), depth + 1);
    for (const tf::AttrEntry& attribute : node.attr()) {
      if (attribute.value().has_func())
        count += inlined_nodes(attribute.value().func().name(), depth + 1);
    }
  }
  return entry->second = std::min(count, limits::kNodes + 1);
}

const Array& Program::constant_of(tf::NodeDef& node) {
  if (const auto known = constants_.find(&node); known != constants_.end()) return known->second;
  tf::Tensor& tensor = *mutable_attribute(node, "value").mutable_tensor();
  if (tensor.dtype() == tf::DT_DOUBLE) warn_of_precision(tensor.dtype());
  return constants_[&node] = take_values(tensor).cast(computed_type(tensor.dtype()));
}

void Program::warn_of_precision(tf::DataType type) {
  if (type == tf::DT_DOUBLE || type == tf::DT_HALF)
    warn_once(fmt::format("the graph computes in {}; the .tflite file computes in float32",
                          name_of(stored_type(type))));
}

void Program::warn_once(const std::string& message) {
  if (std::ranges::count(warnings_, message) == 0)
    log_warning("{}", warnings_.emplace_back(message));
}

}  // namespace pare
