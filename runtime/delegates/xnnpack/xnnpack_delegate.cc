#include "runtime/delegates/xnnpack/xnnpack_delegate.h"

#include <set>

#include "runtime/base/stopwatch.h"
#include "runtime/delegates/xnnpack/nodes.h"
#include "runtime/delegates/xnnpack/non_finite.h"

namespace pare {
namespace {

using xnnpack::check;

// Its sparse kernels for x86 are slower than its dense ones.
#if defined(__aarch64__) || defined(__arm__)
constexpr uint32_t kSparseHint = XNN_FLAG_HINT_SPARSE_INFERENCE;
#else
constexpr uint32_t kSparseHint = 0;
#endif

class Runtime {
 public:
  // `memory` gives the place of each input and output.
  Runtime(const GraphView& graph, const Partition& partition, const ThreadPool& pool,
          const std::function<std::byte*(TensorId)>& memory) {
    xnnpack::SubgraphBuilder builder(graph, partition, *packed_);
    for (const NodeId id : partition.nodes) {
      check(xnnpack::plan_node(graph, id)(builder),
            "add " + graph.subgraph().describe(graph.subgraph().nodes[id]));
    }
    xnn_runtime_t created = nullptr;
    check(xnn_create_runtime_v3(builder.subgraph(), packed_->provider(), pool.handle(), kSparseHint,
                                &created),
          "create a runtime");
    runtime_.reset(created);
    operands_ = builder.take_operands();
    has_finite_weights_ = builder.has_finite_weights();

    std::vector<xnn_external_value> externals;
    for (const auto* tensors : {&partition.inputs, &partition.outputs}) {
      for (const TensorId id : *tensors)
        externals.push_back({static_cast<uint32_t>(externals.size()), memory(id)});
    }
    check(xnn_setup_runtime(created, externals.size(), externals.data()), "set up a runtime");
  }

  void run() { check(xnn_invoke_runtime(runtime_.get()), "run"); }
  bool has_finite_weights() const { return has_finite_weights_; }

 private:
  bool has_finite_weights_ = true;
  std::vector<AlignedBytes> operands_;
  std::unique_ptr<xnnpack::PackedWeights> packed_ = std::make_unique<xnnpack::PackedWeights>();
  std::unique_ptr<xnn_runtime, decltype(&xnn_delete_runtime)> runtime_{nullptr, xnn_delete_runtime};
};

class XnnpackPartition final : public CompiledPartition {
 public:
  XnnpackPartition(const GraphView& graph, const Partition& partition, const ThreadPool& pool)
      : graph_(graph), pool_(pool), guard_(graph, partition) {
    make_runtime();
  }

  void run() override {
    if (threads_ != pool_.handle()) make_runtime();  // after a fork
    if (runtime_->has_finite_weights() && guard_.are_inputs_finite()) {
      runtime_->run();
      if (guard_.are_results_finite()) return;
    }
    guard_.run_on_reference_kernels();
  }

  void describe(std::span<NodeReport> reports) const override {
    for (NodeReport& report : reports) {
      const Op op = graph_.context(report.node).node->op;
      if (kSparseHint == 0 && (op == Op::CONV_2D || op == Op::FULLY_CONNECTED))
        report.why_dense = "XNNPACK runs sparse only on Arm";
    }
  }

  // XNNPACK fuses and adds operators, so to be timed each node gets a runtime of its own.
  void profile(std::span<NodeReport> reports) override {
    for (size_t i = 0; i < reports.size(); ++i) {
      if (i == single_nodes_.size()) add_single_node(reports[i].node);
      const Stopwatch watch;
      single_nodes_[i].run();
      reports[i].milliseconds = watch.milliseconds();
    }
  }

 private:
  void make_runtime() {
    runtime_.emplace(graph_, guard_.partition(), pool_,
                     [&](TensorId id) { return guard_.memory(id); });
    threads_ = pool_.handle();
  }

  void add_single_node(NodeId id) {
    const Node& node = graph_.subgraph().nodes[id];
    Partition alone{{id}, {}, node.outputs};
    for (const TensorId input : std::set(node.inputs.begin(), node.inputs.end())) {
      if (input != kAbsent && !graph_.is_constant(input)) alone.inputs.push_back(input);
    }
    single_nodes_.emplace_back(graph_, alone, pool_, [&](TensorId tensor) {
      const Value& value = graph_.value(tensor);
      return value.data ? value.data
                        : inner_tensors_.try_emplace(tensor, value.bytes()).first->second.data();
    });
  }

  const GraphView& graph_;
  const ThreadPool& pool_;
  xnnpack::NonFiniteGuard guard_;
  std::optional<Runtime> runtime_;
  // Those that the runtime was made for.
  pthreadpool_t threads_ = nullptr;
  std::vector<Runtime> single_nodes_;
  std::map<TensorId, AlignedBytes> inner_tensors_;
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
        xnnpack::NonFiniteGuard::require_guardable(graph, candidates[i]);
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
