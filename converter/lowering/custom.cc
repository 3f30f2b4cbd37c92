// Nodes that stay as they are, with their attributes as a flexbuffer map.
#include <flatbuffers/flexbuffers.h>

#include <cmath>

#include "converter/lowering/program.h"
#include "converter/tensorflow/op_outputs.h"
#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/limits.h"

namespace pare {
namespace {

void write_sizes(flexbuffers::Builder& map, const tf::TensorShape& shape) {
  for (const auto& dim : shape.dim()) map.Int(dim.size());
}

int tflite_type(int type) { return static_cast<int>(stored_type(static_cast<tf::DataType>(type))); }

// As TensorFlow's converter does, which kernels rely on: a typed vector, and no key if it is empty.
void write_list(flexbuffers::Builder& map, const char* key, const tf::AttrValue::List& list) {
  const int kinds = !list.i().empty() + !list.f().empty() + !list.b().empty() + !list.s().empty() +
                    !list.type().empty();
  require(kinds <= 1 && list.tensor().empty() && list.func().empty(),
          "its attribute '{}' lists tensors, functions or mixed values, which a custom op cannot "
          "hold",
          key);
  if (kinds == 0 && !list.shape().empty()) {
    map.Vector(key, [&] {
      for (const tf::TensorShape& shape : list.shape())
        map.Vector([&] { write_sizes(map, shape); });
    });
  }
  if (kinds == 0) return;
  map.TypedVector(key, [&] {
    for (const int64_t value : list.i()) map.Int(value);
    for (const float value : list.f()) map.Float(value);
    for (const bool value : list.b()) map.Bool(value);
    for (const std::string& value : list.s()) map.String(value);
    for (const int value : list.type()) map.Int(tflite_type(value));
  });
}

// `defaults` are numbers for the keys that the node leaves out.
Node custom_node(const Call& c, const std::map<std::string, int>& defaults = {}) {
  flexbuffers::Builder map;
  const size_t start = map.StartMap();
  for (const auto& [key, value] : defaults) {
    if (!c.attr.find(key)) map.Int(key.c_str(), value);
  }
  for (const tf::AttrEntry& entry : c.node.attr()) {
    const char* key = entry.key().c_str();
    const tf::AttrValue& value = entry.value();
    if (entry.key().starts_with('_') || c.attr.find(key) != &value) continue;
    switch (value.value_case()) {
      case tf::AttrValue::kI:
        map.Int(key, value.i());
        break;
      case tf::AttrValue::kF:
        map.Float(key, value.f());
        break;
      case tf::AttrValue::kB:
        map.Bool(key, value.b());
        break;
      case tf::AttrValue::kS:
        map.String(key, value.s());
        break;
      case tf::AttrValue::kType:
        map.Int(key, tflite_type(value.type()));
        break;
      case tf::AttrValue::kList:
        write_list(map, key, value.list());
        break;
      case tf::AttrValue::kShape:
        map.Vector(key, [&] { write_sizes(map, value.shape()); });
        break;
      default:
        fail("its attribute '{}' is a tensor or a function, which a custom op cannot hold",
             entry.key());
    }
  }
  map.EndMap(start);
  map.Finish();
  return {.custom_name = c.op(), .custom_options = Buffer::adopt(map.GetBuffer())};
}

Wires known_custom(const Call& c, const Wires& inputs, size_t outputs,
                   const std::map<std::string, int>& defaults) {
  return c.frame.builder().add_node(custom_node(c, defaults), inputs,
                                    std::vector(outputs, DataType::kFloat32));
}

Lowered lower_mfcc(const Call& c) {
  for (const char* key : {"lower_frequency_limit", "upper_frequency_limit"}) {
    require(std::trunc(c.attr.real(key, 0)) == c.attr.real(key, 0),
            "LiteRT takes only whole numbers for '{}'", key);
  }
  return known_custom(c, {c[0], reshape(c.index(1), {1})}, 1,
                      {{"lower_frequency_limit", 20},
                       {"upper_frequency_limit", 4000},
                       {"filterbank_channel_count", 40},
                       {"dct_coefficient_count", 13}});
}

}  // namespace

std::vector<Tensor> custom_outputs(const Call& c, const GraphIndex& graph, int node) {
  int count = graph.outputs_read(node);
  while (count < limits::kOutputs && output_type(c.node, count) != tf::DT_INVALID) ++count;
  std::vector<Tensor> results;
  for (int i = 0; i < count; ++i) {
    const tf::DataType type = graph.type_of({node, i});
    const std::optional<Shape> shape = output_shape(c.node, i);
    if (!shape || type == tf::DT_INVALID)
      c.program.warn_once(fmt::format(
          "custom op {} does not declare both _output_types and _output_shapes; taking what is "
          "missing from its first input",
          c.op()));
    results.push_back({.type = type == tf::DT_INVALID ? c[0].type() : computed_type(type)});
    results.back().set_signature(shape ? *shape : c[0].shape());
  }
  return results;
}

Lowered lower_as_custom(const Call& c, const std::vector<Tensor>& outputs) {
  return c.frame.builder().add_opaque_node(custom_node(c), c.count() > 0 ? c.tensors() : Wires(),
                                           outputs);
}

std::vector<Rule> custom_rules() {
  return {
      {"AudioSpectrogram",
       [](const Call& c) -> Lowered {
         return known_custom(c, {c[0]}, 1, {{"magnitude_squared", 0}});
       }},
      {"Mfcc", lower_mfcc},
      {"TFLite_Detection_PostProcess",
       [](const Call& c) -> Lowered { return known_custom(c, c.tensors(), 4, {}); }},
  };
}

}  // namespace pare
