#pragma once

#include <functional>
#include <vector>

#include "runtime/interpreter/delegate.h"

namespace pare {

// When a node's work is done.
enum class Timing {
  kAtLoad,  // all it depends on is constant, or is a shape
  kStatic,  // prepared once, and run on each run
  kDynamic  // its shapes depend on data, so it is inferred and prepared on each run too
};

// A subgraph's shapes and constant values, worked out for one set of input shapes.
class InferredGraph final : public GraphView {
 public:
  using RunnerSource = std::function<SubgraphRunner&(NodeId node, int32_t subgraph)>;

  // `graph`, `custom_ops`, `resources` and `lasting_cache` must outlive this.
  InferredGraph(const Subgraph& graph, const std::vector<Shape>& input_shapes,
                const std::vector<OpDef>& custom_ops, const RunnerSource& runners,
                Resources& resources, WeightCache* lasting_cache = nullptr);
  InferredGraph(const InferredGraph&) = delete;
  InferredGraph& operator=(const InferredGraph&) = delete;

  const Subgraph& subgraph() const override { return graph_; }
  const OpContext& context(NodeId node) const override { return contexts_[node]; }
  const Value& value(TensorId tensor) const override { return values_[tensor]; }
  bool is_constant(TensorId tensor) const override {
    return tensor != kAbsent && is_constant_[tensor];
  }
  Array constant(TensorId tensor) const override;
  WeightCache& cache_for(NodeId node) const override;

  Value& mutable_value(TensorId tensor) { return values_[tensor]; }
  Timing timing(NodeId node) const { return timings_[node]; }
  // Not a program's own op, and not a node that reads state, which must keep its place in the
  // order.
  bool can_delegate(NodeId node) const;
  bool is_dynamic(TensorId tensor) const { return is_dynamic_[tensor]; }

  // Gives a constant its dense data, which packed weights otherwise never get.
  void unpack(TensorId tensor);
  // The reference kernel of a static or dynamic node. Errors name the node, when it runs too.
  Kernel reference_kernel(NodeId node);

 private:
  void describe_tensors(const std::vector<Shape>& input_shapes);
  Timing infer_node(NodeId id);
  void infer_outputs(NodeId id);
  // Runs an inferred node on memory of its own.
  void run_alone(NodeId id);

  const Subgraph& graph_;
  Constants constants_;
  WeightCache* lasting_cache_;
  mutable WeightCache own_cache_;
  std::vector<Value> values_;
  std::vector<bool> is_constant_;
  std::vector<bool> is_dynamic_;
  std::vector<Buffer> unpacked_;
  std::vector<const OpDef*> defs_;
  std::vector<OpContext> contexts_;
  std::vector<Timing> timings_;
  // Of results outside the arena.
  size_t own_bytes_ = 0;
};

}  // namespace pare
