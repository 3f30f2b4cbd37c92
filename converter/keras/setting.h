#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graph/ops.h"

namespace pare::keras {

// A tensor between layers. Its mask, if it has one, is false at the steps that are only padding.
struct Flow {
  Wire value;
  Wire mask = {};
};
using Flows = std::vector<Flow>;

// A value of a layer's configuration, or an argument of its call. Copies share lists and maps.
class Setting {
 public:
  using List = std::vector<Setting>;
  using Map = std::map<std::string, Setting, std::less<>>;

  Setting() = default;
  explicit Setting(bool value) : value_(value) {}
  explicit Setting(int64_t value) : value_(value) {}
  explicit Setting(double value) : value_(value) {}
  explicit Setting(std::string value) : value_(std::move(value)) {}
  explicit Setting(Flow value) : value_(value) {}
  explicit Setting(List items);
  explicit Setting(Map entries);

  // JSON as Python writes it. Tuples and arrays, which Keras wraps in objects, become lists.
  static Setting parse(std::string_view json);

  bool is_null() const { return value_.index() == 0; }
  bool is_integer() const { return std::holds_alternative<int64_t>(value_); }
  bool is_text() const { return std::holds_alternative<std::string>(value_); }
  bool is_tensor() const { return std::holds_alternative<Flow>(value_); }
  bool is_list() const { return std::holds_alternative<std::shared_ptr<const List>>(value_); }
  bool is_map() const { return std::holds_alternative<std::shared_ptr<const Map>>(value_); }
  // As Python judges it.
  bool is_true() const;
  bool is(std::string_view wanted) const { return is_text() && text() == wanted; }

  // These fail for a value of another kind.
  const std::string& text() const;
  double number() const;
  int64_t whole() const;
  int32_t integer() const;
  const Flow& flow() const;
  // These are empty for a value of another kind.
  const List& list() const;
  const Map& map() const;

  // Null if there is no such entry.
  const Setting& operator[](std::string_view key) const;
  const Setting& at(size_t index) const;

  // One integer, or all in nested lists, with kDynamic for a null among them.
  Ints integers() const;
  // A number or nested lists of them: as float32, or as int32 or bool if all are of that kind.
  Array to_array() const;
  // All tensors in it, in the order in which Keras flattens: that of sorted keys for a map.
  Flows flows() const;

 private:
  std::variant<std::monostate, bool, int64_t, double, std::string, Flow,
               std::shared_ptr<const List>, std::shared_ptr<const Map>>
      value_;
};

// The type that Keras names so, with float32 for every float.
DataType type_named(const std::string& name);

}  // namespace pare::keras
