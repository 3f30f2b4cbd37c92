#include "converter/lowering/program.h"

#include <algorithm>

#include "converter/lowering/faithful.h"
#include "converter/lowering/scope.h"
#include "converter/lowering/stand_in.h"
#include "converter/tensorflow/tensor_proto.h"
#include "graph/origin.h"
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

Program::Program(tf::GraphDef& graph, bool allow_custom_ops, Initializer& resources)
    : initializer(resources), allow_custom_ops_(allow_custom_ops) {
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
    body = std::make_unique<Body>(function);
  }
  return lower_marked_function(*this, frame, function, arguments, [&] {
    Scope scope(*this, frame, *body);
    for (int i = 0; i < std::ssize(arguments); ++i) scope.bind(i, arguments[i]);
    scope.run_state_ops(arguments);
    Symbols results;
    for (const Port& port : body->graph.results()) results.push_back(scope.evaluate(port));
    return results;
  });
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
  const Array values = take_values(tensor);
  if (values.type == DataType::kFloat64) {
    require_fits_float32(values);
    inform_of_precision(tensor.dtype());
  }
  return constants_[&node] = values.cast(computed_type(tensor.dtype()));
}

std::shared_ptr<const Origin> Program::origin_of(tf::NodeDef& node) {
  const Array& values = constant_of(node);
  if (!variables.contains(&node) || !is_float(values.type) || values.shape.empty()) return nullptr;
  return Origin::of_variable(node.name(), values, keeps_way_back);
}

void Program::inform_of_precision(tf::DataType type) {
  if (type == tf::DT_DOUBLE || type == tf::DT_HALF || type == tf::DT_BFLOAT16)
    inform_once(fmt::format("the graph computes in {}; the .tflite file computes in float32",
                            name_of(stored_type(type))));
}

void Program::warn_once(const std::string& message) {
  if (messages_.insert(message).second) log_warning("{}", message);
}

void Program::inform_once(const std::string& message) {
  if (messages_.insert(message).second) log_info("{}", message);
}

}  // namespace pare
