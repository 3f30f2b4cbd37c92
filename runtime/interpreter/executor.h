#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtime/interpreter/inferred_graph.h"
#include "runtime/interpreter/partitioner.h"

namespace pare {

struct InterpreterOptions {
  // Asked in this order.
  std::vector<std::shared_ptr<Delegate>> delegates;
  // These come before Pare's own custom ops of the same name.
  std::vector<OpDef> custom_ops;
};

// Plans and runs one subgraph.
class Executor final : public SubgraphRunner {
 public:
  // The references must outlive this. `caller` is the executor whose node runs this one.
  Executor(const Model& model, int32_t index, const InterpreterOptions& options,
           Resources& resources, Executor* caller = nullptr);

  // Infers, partitions, compiles and allocates. Tensors' contents and addresses do not survive it.
  void plan(const std::vector<Shape>& input_shapes);
  bool is_planned() const { return planned_; }

  void fit_inputs(std::span<Value* const> inputs) override;
  std::span<Value* const> inputs() override { return inputs_; }
  std::span<Value* const> outputs() override { return outputs_; }
  bool has_static_outputs() const override;
  bool reads(size_t input) const override { return reads_input_[input]; }
  void run() override;
  void reset_variables();

  const GraphView& graph() const { return *graph_; }
  size_t arena_bytes() const;
  // One per node that runs, in the order in which they do. With `profile`, runs once to time them.
  std::vector<NodeReport> report(bool profile);

 private:
  struct Step {
    OwnedPartition plan;
    std::unique_ptr<CompiledPartition> compiled;
  };

  // What the subgraphs of one node have cost, over all their runs.
  struct Tally {
    // By subgraph and node.
    std::map<std::pair<int32_t, NodeId>, NodeReport> nodes;
    // With the work of timing them.
    double milliseconds = 0;
  };

  SubgraphRunner& callee(NodeId node, int32_t index);
  std::vector<int> choose_owners();
  std::vector<Fusion> fusions_of(const std::vector<int>& owners) const;
  void update_lists_in_place();
  void place_tensors();
  void run_and_tally();
  void profile_step(CompiledPartition& step, std::span<NodeReport> reports);

  const Model& model_;
  const InterpreterOptions& options_;
  Resources& resources_;
  int32_t index_;
  Executor* caller_;
  // Counted in the outermost executor, since subgraphs that call each other twice multiply.
  size_t nested_nodes_ = 0;
  bool planned_ = false;
  // Set while the caller is being profiled.
  Tally* tally_ = nullptr;
  std::vector<bool> reads_input_;
  WeightCache weight_cache_;
  std::map<std::pair<NodeId, int32_t>, std::unique_ptr<Executor>> callees_;
  std::unique_ptr<InferredGraph> graph_;
  std::vector<std::vector<std::string>> refusals_;
  AlignedBytes arena_;
  std::vector<Step> steps_;
  std::vector<Value*> inputs_;
  std::vector<Value*> outputs_;
};

}  // namespace pare
