#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "converter/lowering/call.h"
#include "converter/tensorflow/zones.h"

namespace pare {

// The nodes of the graph or of one function.
struct Body {
  template <typename Proto>
  explicit Body(Proto& proto) : graph(proto), zones(graph) {}
  GraphIndex graph;
  Zones zones;
};

// What all of one conversion shares.
class Program {
 public:
  Program(tf::GraphDef& graph, bool allow_custom_ops);

  bool has_function(const std::string& name) const { return functions_.contains(name); }
  // Lowers a function's body into `frame`, so calls leave no trace.
  Symbols call(const std::string& name, Frame& frame, const Symbols& arguments);
  // Read once, however often the node is lowered.
  const Array& constant_of(tf::NodeDef& node);
  void warn_once(const std::string& message);

  // Gives the tensor for a placeholder or an input pipeline's output in the main graph.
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
  std::vector<std::string> warnings_;
  int open_scopes_ = 0;
  size_t lowered_nodes_ = 0;
};

// One pass through a body, or through one loop or branch in it. Lowers nodes when they are asked
// for, so what the results do not need is never looked at.
class Scope {
 public:
  Scope(Program& program, Frame& frame, const Body& body, int zone = Zones::kOutermost,
        Scope* parent = nullptr);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { --program_.open_scopes_; }

  void bind(int node, const Symbol& value) { values_[node] = {frame_.import(value)}; }
  Symbol evaluate(Port port);

 private:
  bool owns(int node) const { return zones_.contains(zone_, zones_.of_node(node)); }
  std::vector<Port> needs(int node);
  std::vector<int> merges_with(int merge) const;
  void lower(int node);
  Symbols lower_op(int node);
  void lower_merge(int node);
  void lower_exit(int node);
  // Names new tensors after the node that made them.
  void name_results(int node, TensorId first_new);

  Program& program_;
  Frame& frame_;
  const Body& body_;
  const GraphIndex& graph_;
  const Zones& zones_;
  int zone_;
  Scope* parent_;
  std::unordered_map<int, Symbols> values_;
};

}  // namespace pare
