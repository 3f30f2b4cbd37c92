#pragma once

#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/model/model.h"

namespace pare {

class Builder;

// A tensor in a Builder. Default-constructed, it stands for an absent operand.
class Wire {
 public:
  Wire() = default;
  Wire(Builder& builder, TensorId id) : builder_(id == kAbsent ? nullptr : &builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  bool operator==(const Wire&) const = default;

  Builder& builder() const { return *builder_; }
  TensorId id() const { return id_; }
  const Tensor& tensor() const;
  DataType type() const { return tensor().type; }
  // With kDynamic for each dimension that may change.
  Shape shape() const { return tensor().signature(); }
  int rank() const { return rank_of(tensor().shape); }
  int32_t dim(int axis) const { return shape()[normalize_axis(axis, rank())]; }

  // A plain constant: neither quantized nor sparse. False for an absent operand.
  bool is_constant() const;
  Array values() const { return tensor().values(); }
  // The value of a plain constant whose elements are all the same.
  std::optional<double> uniform_value() const;
  // An integer tensor's values, with kUnknown for each that depends on a run.
  std::vector<int64_t> partial_ints() const;

  // Null for a constant or an input.
  const Node* producer() const;
  // Whether `op` makes this tensor, with no fused activation.
  bool is(Op op) const;
  // The same, and nothing but one node reads the tensor, so a rewrite of that node may absorb it.
  bool is_private(Op op) const { return is(op) && has_one_use(); }
  bool has_one_use() const;
  // An operand of the producer.
  Wire in(size_t index) const { return {*builder_, producer()->input(index)}; }
  std::vector<Wire> operands() const;
  template <typename Table>
  const Table& options() const {
    return producer()->options.as<Table>();
  }

 private:
  Builder* builder_ = nullptr;
  TensorId id_ = kAbsent;
};

using Wires = std::vector<Wire>;

// A subgraph being built or rewritten. Adding a node infers its shapes, and folds it if its
// operands are constant. Nodes never change, except that `replace` redirects their operands.
class Builder {
 public:
  explicit Builder(Subgraph graph = {});
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  // New tensors are named after this.
  void set_name_hint(std::string hint) { hint_ = std::move(hint); }

  Wire add_input(std::string name, DataType type, const Shape& signature);
  Wire add_constant(Array values);
  // Any tensor as it is, such as a constant from another graph.
  Wire add_tensor(Tensor tensor);
  // `inputs` replace those of `node`. `types` has one entry per output; they matter only to ops
  // that cannot infer them, such as CAST.
  Wires add_node(Node node, const Wires& inputs, const std::vector<DataType>& types);
  // For ops that have no `infer` here: `outputs` are taken as they are.
  Wires add_opaque_node(Node node, const Wires& inputs, const std::vector<Tensor>& outputs);
  void set_inputs(const Wires& inputs);
  void set_outputs(const Wires& outputs);

  // For names, ranges and quantization. Type, shape and data must stay as they are.
  Tensor& annotate(Wire wire) { return tensors_[wire.id()].tensor; }

  // Makes all that read `old` read `replacement`, and removes the nodes that this leaves unused.
  // Fails if the two differ in type or shape.
  void replace(Wire old, Wire replacement);
  // Removes the nodes from `first` on that nothing needs.
  void remove_unused(NodeId first = 0);
  // Frees the data of constants that nothing reads. Wires to those must not be used again.
  void release_unused_constants();

  // Ids are never reused, and count removed nodes too.
  NodeId node_count() const { return static_cast<NodeId>(nodes_.size()); }
  TensorId tensor_count() const { return static_cast<TensorId>(tensors_.size()); }
  // Null for a removed node.
  const Node* node(NodeId id) const { return nodes_[id].removed ? nullptr : &nodes_[id].node; }
  bool is_output(Wire wire) const { return tensors_[wire.id()].is_output; }
  // Nodes added from now on take this node's place in the order.
  void insert_at(NodeId id) { position_ = nodes_[id].position; }

  // An order in which the nodes can run, as close to that of their places as it can be.
  std::vector<NodeId> execution_order() const;

  // Tensors keep their ids, unused ones too.
  Subgraph finish() &&;

 private:
  friend class Wire;

  struct TensorEntry {
    Tensor tensor;
    NodeId producer = kAbsent;
    // Operand slots of live nodes, and places among the outputs.
    int uses = 0;
    bool is_output = false;
    // May list nodes that are removed or no longer read the tensor.
    std::vector<NodeId> readers;
  };
  struct NodeEntry {
    Node node;
    int position;
    bool removed = false;
  };

  Wire new_tensor(Tensor tensor, std::string_view role);
  void link(Node node);
  void remove_if_unused(NodeId id);
  std::vector<Tensor> infer_outputs(const Node& node, const std::vector<DataType>& types) const;
  std::optional<std::vector<Array>> fold(const Node& node, const std::vector<Tensor>& outputs);
  std::string fold_key(const Node& node) const;
  std::vector<Array> fold_partly(const Node& node, const std::vector<Tensor>& outputs) const;

  Subgraph frame_;  // all but the tensors and nodes
  std::deque<TensorEntry> tensors_;
  std::deque<NodeEntry> nodes_;
  // Shape arithmetic on dynamic tensors: what is known of small integer tensors.
  std::unordered_map<TensorId, Array> partial_;
  // Each step of an unrolled loop rearranges the same weights, and must get the same result.
  std::unordered_map<std::string, Wires> folds_;
  size_t folded_growth_ = 0;
  std::vector<TensorId> maybe_unused_;
  std::string hint_;
  std::optional<int> position_;
};

}  // namespace pare
