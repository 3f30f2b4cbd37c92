#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/array.h"
#include "runtime/base/text.h"
#include "schema/graph.pb.h"

// Reading and writing the parts of a TensorFlow node.
namespace pare {

// A node's attributes. Files may leave out any that has its default, so each getter takes that.
class Attributes {
 public:
  // The keys of those that are found are added to `read`, if that is given.
  explicit Attributes(const tf::NodeDef& node, std::vector<std::string_view>* read = nullptr)
      : node_(node), read_(read) {}

  // Null if absent.
  const tf::AttrValue* find(std::string_view key) const;
  // Fails if absent.
  const tf::AttrValue& at(std::string_view key) const;

  int32_t integer(std::string_view key) const;
  int32_t integer(std::string_view key, int32_t fallback) const {
    return find(key) ? integer(key) : fallback;
  }
  float real(std::string_view key, float fallback) const {
    return find(key) ? at(key).f() : fallback;
  }
  bool flag(std::string_view key, bool fallback = false) const {
    return find(key) ? at(key).b() : fallback;
  }
  std::string text(std::string_view key, const std::string& fallback = "") const {
    return find(key) ? at(key).s() : fallback;
  }
  // Empty if absent.
  std::vector<int32_t> integers(std::string_view key) const;
  DataType type(std::string_view key, DataType fallback) const;
  // Nothing if absent or of unknown rank.
  std::optional<Shape> shape(std::string_view key) const;

 private:
  const tf::NodeDef& node_;
  std::vector<std::string_view>* read_;
};

// Adds the attribute if it is absent.
tf::AttrValue& mutable_attribute(tf::NodeDef& node, const std::string& key);
// Keeps the node's name, and gives it another op, these inputs, and one type attribute.
void reset_node(tf::NodeDef& node, const std::string& op, const std::vector<std::string>& inputs,
                const std::string& type_key, tf::DataType type);
void make_constant(tf::NodeDef& node, const Array& values, tf::DataType type);

// Removes those among the words of `keys`.
void erase_attributes(google::protobuf::RepeatedPtrField<tf::AttrEntry>& attributes,
                      std::string_view keys);
// In the graph and in its functions.
void for_each_node(tf::GraphDef& graph, const std::function<void(tf::NodeDef&)>& visit);

// The type of what a constant, a placeholder or a variable holds. DT_INVALID if it does not say.
tf::DataType value_type(const tf::NodeDef& node);
// The number in a Const that has one element.
std::optional<double> only_value(const tf::NodeDef& constant);
// As far as the node declares it.
std::optional<Shape> output_shape(const tf::NodeDef& node, int output);

// Whether `name` holds any word of `list`, in either case.
bool mentions(std::string_view name, std::string_view list);
bool is_variable(const tf::NodeDef& node);
// Handles with one such name are one variable.
std::string variable_name(const tf::NodeDef& variable);
// Whether the op draws random numbers, by itself or from a seed.
bool is_random(const std::string& op);
// Whether the op changes the variable that is its first input.
bool writes_variable(const std::string& op);
// Iterators and queues, whose outputs are where data enters a training graph.
bool is_input_pipeline(const tf::NodeDef& node);

}  // namespace pare
