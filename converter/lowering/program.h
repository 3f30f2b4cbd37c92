#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "converter/building/initializer.h"
#include "converter/lowering/call.h"
#include "converter/tensorflow/zones.h"

namespace pare {

// What all of one conversion shares.
class Program {
 public:
  Program(tf::GraphDef& graph, bool allow_custom_ops, Initializer& resources);

  bool has_function(const std::string& name) const { return functions_.contains(name); }
  // Lowers a function's body into `frame`, so calls leave no trace.
  Symbols call(const std::string& name, Frame& frame, const Symbols& arguments);
  // Read once, however often the node is lowered.
  const Array& constant_of(tf::NodeDef& node);
  // Null unless the node was a variable.
  std::shared_ptr<const Origin> origin_of(tf::NodeDef& node);
  void warn_once(const std::string& message);
  void inform_once(const std::string& message);
  // For a type that the graph computes in, and the .tflite file does not.
  void inform_of_precision(tf::DataType type);

  Initializer& initializer;
  // Those of the main graph, each with its value so far.
  std::vector<std::pair<State, std::shared_ptr<Variable>>> state;

  // The nodes of the main graph that were variables.
  std::set<const tf::NodeDef*> variables;
  bool keeps_way_back = false;

  // Gives the tensor for a placeholder of the main graph.
  std::function<Wire(Port)> input_for;

  bool allows_custom_ops() const { return allow_custom_ops_; }
  // Set before the failure that an op without a rule causes.
  bool met_unsupported_op = false;

 private:
  friend class Scope;

  size_t inlined_nodes(const std::string& name, int depth);

  bool allow_custom_ops_;
  std::map<std::string, size_t> inlined_nodes_;
  std::map<std::string, tf::FunctionDef*> functions_;
  std::map<std::string, std::unique_ptr<Body>> bodies_;
  std::unordered_map<const tf::NodeDef*, Array> constants_;
  std::set<std::string> messages_;
  int open_scopes_ = 0;
  size_t lowered_nodes_ = 0;
};

}  // namespace pare
