#include "converter/tensorflow/node_def.h"

#include <algorithm>
#include <cctype>

#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

int32_t narrow(int64_t value, std::string_view key) {
  require(value >= INT32_MIN && value <= INT32_MAX, "attribute '{}' is out of range", key);
  return static_cast<int32_t>(value);
}

}  // namespace

const tf::AttrValue* Attributes::find(std::string_view key) const {
  const auto found = std::ranges::find(node_.attr(), key, &tf::AttrEntry::key);
  if (found == node_.attr().end()) return nullptr;
  if (read_) read_->push_back(found->key());
  return &found->value();
}

const tf::AttrValue& Attributes::at(std::string_view key) const {
  const tf::AttrValue* value = find(key);
  require(value && value->value_case() != tf::AttrValue::kPlaceholder,
          "attribute '{}' has no value", key);
  return *value;
}

int32_t Attributes::integer(std::string_view key) const { return narrow(at(key).i(), key); }

std::vector<int32_t> Attributes::integers(std::string_view key) const {
  std::vector<int32_t> values;
  if (!find(key)) return values;
  for (const int64_t value : at(key).list().i()) values.push_back(narrow(value, key));
  return values;
}

DataType Attributes::type(std::string_view key, DataType fallback) const {
  return find(key) ? computed_type(at(key).type()) : fallback;
}

std::optional<Shape> Attributes::shape(std::string_view key) const {
  return find(key) ? to_shape(at(key).shape()) : std::nullopt;
}

tf::AttrValue& mutable_attribute(tf::NodeDef& node, const std::string& key) {
  for (tf::AttrEntry& entry : *node.mutable_attr()) {
    if (entry.key() == key) return *entry.mutable_value();
  }
  tf::AttrEntry& entry = *node.add_attr();
  entry.set_key(key);
  return *entry.mutable_value();
}

void reset_node(tf::NodeDef& node, const std::string& op, const std::vector<std::string>& inputs,
                const std::string& type_key, tf::DataType type) {
  tf::NodeDef fresh;
  fresh.set_name(node.name());
  fresh.set_op(op);
  for (const std::string& input : inputs) fresh.add_input(input);
  mutable_attribute(fresh, type_key).set_type(type);
  node = std::move(fresh);
}

void make_constant(tf::NodeDef& node, const Array& values, tf::DataType type) {
  reset_node(node, "Const", {}, "dtype", type);
  tf::Tensor& tensor = *mutable_attribute(node, "value").mutable_tensor();
  tensor.set_dtype(type);
  set_shape(*tensor.mutable_tensor_shape(), values.shape);
  if (values.type != DataType::kString)
    return tensor.set_tensor_content(values.data.data(), values.data.size());
  for (const std::string_view text : values.as<std::string_view>())
    tensor.add_string_val(text.data(), text.size());
}

void erase_attributes(google::protobuf::RepeatedPtrField<tf::AttrEntry>& attributes,
                      std::string_view keys) {
  attributes.erase(
      std::remove_if(attributes.begin(), attributes.end(),
                     [&](const tf::AttrEntry& entry) { return is_one_of(entry.key(), keys); }),
      attributes.end());
}

void for_each_node(tf::GraphDef& graph, const std::function<void(tf::NodeDef&)>& visit) {
  std::ranges::for_each(*graph.mutable_node(), visit);
  for (tf::FunctionDef& function : *graph.mutable_library()->mutable_function())
    std::ranges::for_each(*function.mutable_node_def(), visit);
}

tf::DataType value_type(const tf::NodeDef& node) {
  const tf::AttrValue* type = Attributes(node).find("dtype");
  return type ? without_reference(type->type()) : tf::DT_INVALID;
}

std::optional<double> only_value(const tf::NodeDef& constant) {
  const tf::AttrValue* value = Attributes(constant).find("value");
  if (!value) return std::nullopt;
  const auto is_one = [](const tf::TensorShape::Dim& dim) { return dim.size() == 1; };
  if (!std::ranges::all_of(value->tensor().tensor_shape().dim(), is_one)) return std::nullopt;
  try {
    tf::Tensor copy = value->tensor();
    return take_values(copy).to_vector<double>()[0];
  } catch (const Error&) {
    return std::nullopt;  // a string, or a fault that lowering reports if the value is needed
  }
}

std::optional<Shape> output_shape(const tf::NodeDef& node, int output) {
  const Attributes attributes(node);
  if (node.op() == "Const") return to_shape(attributes.at("value").tensor().tensor_shape());
  if (auto shape = attributes.shape("shape")) return shape;
  for (const char* key : {"_output_shapes", "output_shapes"}) {
    const tf::AttrValue* shapes = attributes.find(key);
    if (shapes && output < shapes->list().shape_size())
      return to_shape(shapes->list().shape(output));
  }
  return std::nullopt;
}

bool mentions(std::string_view name, std::string_view list) {
  const auto same_letter = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  return std::ranges::any_of(split(list, ' '), [&](const std::string& word) {
    return std::search(name.begin(), name.end(), word.begin(), word.end(), same_letter) !=
           name.end();
  });
}

bool is_variable(const tf::NodeDef& node) {
  return is_one_of(node.op(), "Variable VariableV2 VarHandleOp");
}

std::string variable_name(const tf::NodeDef& variable) {
  const std::string shared = Attributes(variable).text("shared_name");
  return shared.empty() ? variable.name() : shared;
}

bool is_random(const std::string& op) {
  const std::string_view name = std::string_view(op).substr(op.starts_with("Stateless") ? 9 : 0);
  return name.starts_with("Random") || name.starts_with("TruncatedNormal") || name == "Multinomial";
}

bool writes_variable(const std::string& op) {
  if (is_one_of(op, "ScatterNd ScatterNdNonAliasingAdd")) return false;
  const std::string_view name = std::string_view(op).substr(op.starts_with("Resource") ? 8 : 0);
  return name.starts_with("Assign") || name.starts_with("Scatter") || name.starts_with("Apply") ||
         name.starts_with("SparseApply") ||
         is_one_of(name, "StridedSliceAssign CountUpTo RngSkip RngReadAndSkip");
}

bool is_input_pipeline(const tf::NodeDef& node) {
  return node.op().starts_with("IteratorGetNext") || node.op().starts_with("QueueDequeue") ||
         node.op().starts_with("ReaderRead") || node.op() == "MultiDeviceIteratorGetNextFromShard";
}

}  // namespace pare
