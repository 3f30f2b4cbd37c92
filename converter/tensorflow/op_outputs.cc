#include "converter/tensorflow/op_outputs.h"

#include <algorithm>
#include <unordered_map>

#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/limits.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

// An op's output arguments are words of the form [NAME:]TYPE[=DEFAULT][*COUNT]. TYPE is a type such
// as DT_INT32, or the attribute that holds one or a list of them. COUNT is an attribute too.
struct Row {
  std::string_view outputs;
  std::string_view ops;
};

const std::vector<Row>& rows() {
  static const std::vector<Row> kRows = {
#include "converter/tensorflow/op_outputs.inc"
      {"boxes:DT_FLOAT classes:DT_FLOAT scores:DT_FLOAT count:DT_FLOAT",
       "TFLite_Detection_PostProcess"},
  };
  return kRows;
}

// Holds those words on a node whose op has no row. TensorFlow ignores such attributes.
constexpr std::string_view kOutputsKey = "_output_arguments";

// Empty for an op that has no row.
std::string_view listed_outputs(const std::string& op) {
  static const auto kByOp = [] {
    std::unordered_map<std::string, std::string_view> by_op;
    for (const Row& row : rows()) {
      for (const std::string& name : split(row.ops, ' ')) by_op[name] = row.outputs;
    }
    return by_op;
  }();
  const auto found = kByOp.find(op);
  return found == kByOp.end() ? "" : found->second;
}

tf::DataType type_named(const std::string& name) {
  tf::DataType type = tf::DT_INVALID;
  return tf::DataType_Parse(name, &type) ? type : tf::DT_INVALID;
}

// One output argument of a node, which stands for `count` outputs.
struct Argument {
  std::string name;
  int count = 1;
  tf::DataType type = tf::DT_INVALID;
  // Set if each of the outputs has a type of its own.
  const tf::AttrValue::List* types = nullptr;

  Argument(const Attributes& attributes, std::string word) {
    if (const size_t colon = word.find(':'); colon != std::string::npos) {
      name = word.substr(0, colon);
      word.erase(0, colon + 1);
    }
    if (const size_t star = word.find('*'); star != std::string::npos) {
      count = std::clamp(attributes.integer(word.substr(star + 1), 1), 0, limits::kOutputs);
      word.erase(star);
    }
    const size_t equals = word.find('=');
    const tf::AttrValue* given = attributes.find(word.substr(0, equals));
    if (given && given->has_list()) {
      types = &given->list();
      count = std::min(types->type_size(), limits::kOutputs);
    } else if (given) {
      type = given->type();
    } else {
      type = type_named(equals == std::string::npos ? word : word.substr(equals + 1));
    }
  }
};

std::vector<Argument> arguments_of(const tf::NodeDef& node) {
  constexpr size_t kMostArguments = 1024;
  const Attributes attributes(node);
  std::string words(listed_outputs(node.op()));
  if (words.empty()) words = attributes.text(kOutputsKey);
  std::vector<Argument> arguments;
  for (const std::string& word : split(words, ' ')) arguments.emplace_back(attributes, word);
  require(arguments.size() <= kMostArguments, "{} has too many outputs", node.op());
  return arguments;
}

std::string spelled_outputs(const tf::OpSignature& op) {
  std::vector<std::string> words;
  for (const tf::OpSignature::Argument& output : op.output_arg()) {
    std::string type = output.type_attr() + output.type_list_attr();
    if (type.empty()) type = tf::DataType_Name(output.type());
    words.push_back(fmt::format("{}:{}{}{}", output.name(), type,
                                output.number_attr().empty() ? "" : "*", output.number_attr()));
  }
  return join(words, " ");
}

void complete_node(tf::NodeDef& node, const tf::OpSignature& op) {
  for (const tf::OpSignature::Attribute& attribute : op.attr()) {
    if (attribute.has_default_value() && !Attributes(node).find(attribute.name()))
      mutable_attribute(node, attribute.name()) = attribute.default_value();
  }
  if (!is_listed_op(node.op()) && op.output_arg_size() > 0)
    mutable_attribute(node, std::string(kOutputsKey)).set_s(spelled_outputs(op));
}

}  // namespace

void complete_nodes(tf::MetaGraphDef& meta) {
  // Far above any real op's definition. Each node gets a copy, so the size must be bounded.
  constexpr size_t kMostDefinitionBytes = 1 << 14;
  tf::GraphDef& graph = *meta.mutable_graph_def();
  std::unordered_map<std::string, const tf::OpSignature*> ops;
  const auto define = [&](const tf::OpSignature& op) {
    if (op.ByteSizeLong() <= kMostDefinitionBytes) ops[op.name()] = &op;
  };
  for (const tf::OpSignature& op : meta.meta_info_def().stripped_op_list().op()) define(op);
  for (const tf::FunctionDef& function : graph.library().function()) define(function.signature());
  for_each_node(graph, [&](tf::NodeDef& node) {
    if (const auto op = ops.find(node.op()); op != ops.end()) complete_node(node, *op->second);
  });
}

bool is_listed_op(const std::string& op) { return !listed_outputs(op).empty(); }

tf::DataType output_type(const tf::NodeDef& node, int output) {
  int place = output;
  for (const Argument& argument : arguments_of(node)) {
    if (place < argument.count)
      return without_reference(argument.types ? argument.types->type(place) : argument.type);
    place -= argument.count;
  }
  // How graphs that were written for TOCO describe their custom ops.
  const tf::AttrValue* types = Attributes(node).find("_output_types");
  return types && output < types->list().type_size() ? types->list().type(output) : tf::DT_INVALID;
}

std::optional<int> first_output_of(const tf::NodeDef& node, const std::string& argument) {
  int first = 0;
  for (const Argument& candidate : arguments_of(node)) {
    if (candidate.name.empty() || candidate.name == argument) return first;
    first += candidate.count;
  }
  return std::nullopt;
}

tf::DataType input_type(const tf::NodeDef& node, int input) {
  const std::string& op = node.op();
  const Attributes attributes(node);
  std::string_view key;
  if (is_one_of(op, "Gather GatherV2 GatherNd ResourceGather") && input < 2) {
    key = input == 0 ? "Tparams" : "Tindices";
  } else if (op == "Cast") {
    key = "SrcT";
  } else if (op == "OneHot" && input == 0) {
    key = "TI";
  } else if (is_one_of(op, "Add AddV2 Sub Mul RealDiv MatMul BiasAdd Conv2D Maximum Minimum") ||
             (input == 0 && is_one_of(op,
                                      "Identity Reshape Squeeze ExpandDims Transpose StridedSlice "
                                      "Shape ConcatV2 Pack Relu Relu6 Sigmoid Tanh Softmax"))) {
    key = "T";
  }
  const tf::AttrValue* type = attributes.find(key);
  return type ? without_reference(type->type()) : tf::DT_INVALID;
}

}  // namespace pare
