#include "runtime/delegates/xnnpack/xnnpack_delegate.h"

#include "runtime/delegates/xnnpack/nodes.h"

namespace pare {
namespace {

using xnnpack::check;

class XnnpackPartition final : public CompiledPartition {
 public:
  XnnpackPartition(const GraphView& graph, const Partition& partition, const ThreadPool& pool) {
    xnnpack::SubgraphBuilder builder(graph, partition);
    for (const NodeId id : partition.nodes) {
      check(xnnpack::plan_node(graph, id)(builder),
            "add " + graph.subgraph().describe(graph.subgraph().nodes[id]));
    }
    xnn_runtime_t created = nullptr;
    check(xnn_create_runtime_v2(builder.subgraph(), pool.handle(), 0, &created),
          "create a runtime");
    runtime_.reset(created);
    operands_ = builder.take_operands();

    std::vector<xnn_external_value> externals;
    for (const auto* tensors : {&partition.inputs, &partition.outputs}) {
      for (const TensorId id : *tensors)
        externals.push_back({static_cast<uint32_t>(externals.size()), graph.value(id).data});
    }
    check(xnn_setup_runtime(created, externals.size(), externals.data()), "set up a runtime");
  }

  void run() override { check(xnn_invoke_runtime(runtime_.get()), "run"); }

 private:
  std::vector<AlignedBytes> operands_;
  std::unique_ptr<xnn_runtime, decltype(&xnn_delete_runtime)> runtime_{nullptr, xnn_delete_runtime};
};

class XnnpackDelegate final : public Delegate {
 public:
  explicit XnnpackDelegate(std::shared_ptr<ThreadPool> pool) : pool_(std::move(pool)) {
    check(xnn_initialize(nullptr), "start on this CPU");
  }

  std::string name() const override { return "xnnpack"; }

  std::vector<Refusal> judge(const GraphView& graph, std::span<const NodeId> candidates) override {
    std::vector<Refusal> answers(candidates.size());
    for (size_t i = 0; i < candidates.size(); ++i) {
      try {
        xnnpack::plan_node(graph, candidates[i]);
      } catch (const Error& reason) {
        answers[i] = reason.what();
      }
    }
    return answers;
  }

  std::unique_ptr<CompiledPartition> compile(const GraphView& graph,
                                             const Partition& partition) override {
    return std::make_unique<XnnpackPartition>(graph, partition, *pool_);
  }

 private:
  std::shared_ptr<ThreadPool> pool_;
};

}  // namespace

std::shared_ptr<Delegate> make_xnnpack_delegate(std::shared_ptr<ThreadPool> pool) {
  return std::make_shared<XnnpackDelegate>(std::move(pool));
}

}  // namespace pare
