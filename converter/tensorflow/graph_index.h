#pragma once

#include <compare>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "schema/graph.pb.h"

namespace pare {

// One output of a node.
struct Port {
  int node = -1;
  int output = 0;
  auto operator<=>(const Port&) const = default;
};

// "name", "name:1" or "^name", taken apart.
struct TensorName {
  std::string node;
  int output = 0;
  bool is_control = false;

  static TensorName parse(std::string_view text);
  // Without ":0".
  std::string to_string() const;
};

// The nodes of a graph or a function, with edges as numbers. The protos must outlive it, and it
// does not follow changes to their names or inputs.
class GraphIndex {
 public:
  struct Entry {
    // Null for a function's argument. Those come first, in order.
    tf::NodeDef* def = nullptr;
    std::vector<Port> inputs;
    std::vector<int> controls;

    const std::string& op() const { return (def ? *def : tf::NodeDef::default_instance()).op(); }
  };

  explicit GraphIndex(tf::GraphDef& graph);
  explicit GraphIndex(tf::FunctionDef& function);

  int size() const { return static_cast<int>(entries_.size()); }
  const Entry& operator[](int node) const { return entries_[node]; }
  // A data input; fails if the node has too few.
  Port input(int node, size_t index) const;
  // One more than the highest output of the node that anything reads.
  int outputs_read(int node) const;
  // By the op's definition, or else by what reads the port. DT_INVALID if neither says.
  tf::DataType type_of(Port port) const;
  // What a function returns.
  const std::vector<Port>& results() const { return results_; }

  std::optional<int> find(const std::string& name) const;
  // For a name that a user typed: fails with near matches.
  Port resolve(const std::string& tensor) const;
  std::string name_of(Port port) const {
    return TensorName{entries_[port.node].def->name(), port.output}.to_string();
  }
  // Steps back over Identity nodes.
  Port origin(Port port) const;

  // Inputs before their readers, not counting a loop's way back. Fails on any other cycle.
  std::vector<int> sorted() const;
  // Marks what `roots` depend on through data edges, and through control edges if asked.
  std::vector<bool> ancestors(const std::vector<int>& roots, bool follow_controls) const;

 private:
  void add_nodes(google::protobuf::RepeatedPtrField<tf::NodeDef>& nodes, bool in_function);
  Port parse_function_port(const std::string& text);

  std::vector<Entry> entries_;
  std::unordered_map<std::string, int> by_name_;
  std::vector<Port> results_;
  // In a function, the output argument by which a node of an unknown op has been read.
  std::unordered_map<int, std::string> argument_read_;
};

}  // namespace pare
