#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/array.h"
#include "schema/graph.pb.h"

// Reading and writing the parts of a TensorFlow node.
namespace pare {

// A node's attributes. Files may leave out any that has its default, so each getter takes that.
class Attributes {
 public:
  explicit Attributes(const tf::NodeDef& node) : node_(node) {}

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
};

// Adds the attribute if it is absent.
tf::AttrValue& mutable_attribute(tf::NodeDef& node, const std::string& key);
// Keeps the node's name, and gives it another op, these inputs, and one type attribute.
void reset_node(tf::NodeDef& node, const std::string& op, const std::vector<std::string>& inputs,
                const std::string& type_key, tf::DataType type);
void make_constant(tf::NodeDef& node, const Array& values, tf::DataType type);

// Without the op registry these are read from attributes. The type falls back on float.
tf::DataType output_type(const tf::NodeDef& node, int output);
std::optional<Shape> output_shape(const tf::NodeDef& node, int output);

// Whether `name` is among the words of `list`, which has spaces between them.
bool is_one_of(std::string_view name, std::string_view list);
// Whether `name` holds any word of `list`, in either case.
bool mentions(std::string_view name, std::string_view list);
bool is_variable(const tf::NodeDef& node);
// Iterators and queues, whose outputs are where data enters a training graph.
bool is_input_pipeline(const tf::NodeDef& node);

}  // namespace pare
