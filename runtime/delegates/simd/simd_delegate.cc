#include "runtime/delegates/simd/simd_delegate.h"

#include <list>
#include <set>

#include "runtime/base/text.h"
#include "runtime/delegates/simd/attention.h"
#include "runtime/delegates/simd/cost_rule.h"
#include "runtime/delegates/simd/schedule.h"

namespace pare {
namespace {

using simd::Lowering;

class SimdPartition final : public CompiledPartition {
 public:
  SimdPartition(const simd::Wiring& wiring, const Partition& partition,
                const simd::Kernels& kernels, const ThreadPool& pool) {
    for (std::vector<NodeId>& region : wiring.regions_of(partition.nodes)) {
      Lowering lowering(wiring, kernels, region, Lowering::Depth::kPack);
      for (const NodeId id : region) remarks_[id] = lowering.remark(id);
      std::ranges::sort(region);
      for (const TensorId output : partition.outputs) {
        if (std::ranges::binary_search(region, wiring.producers[output]))
          lowering.add_output(output);
      }
      const simd::Program& program = lowering.program();
      std::set<NodeId> working;
      for (const simd::LayerId id : program.order()) {
        if (!program.layers[id].converts_layout()) working.insert(program.layers[id].node);
      }
      for (const NodeId id : region) {
        if (!working.contains(id)) remarks_[id].kernel = "fused";
      }
      schedules_.emplace_back(std::move(lowering.program()), pool);
    }
  }

  void run() override {
    for (const simd::Schedule& schedule : schedules_) schedule.run();
  }

  void describe(std::span<NodeReport> reports) const override {
    for (NodeReport& report : reports) {
      report.kernel = remarks_.at(report.node).kernel;
      report.why_dense = remarks_.at(report.node).why_dense;
    }
  }

  void profile(std::span<NodeReport> reports) override {
    std::map<NodeId, double> milliseconds;
    for (const simd::Schedule& schedule : schedules_) schedule.profile(milliseconds);
    for (NodeReport& report : reports) report.milliseconds = milliseconds[report.node];
  }

  size_t arena_bytes() const override {
    size_t bytes = 0;
    for (const simd::Schedule& schedule : schedules_) bytes += schedule.arena_bytes();
    return bytes;
  }

 private:
  std::list<simd::Schedule> schedules_;
  std::map<NodeId, Lowering::Remark> remarks_;
};

class SimdDelegate final : public Delegate {
 public:
  SimdDelegate(std::shared_ptr<ThreadPool> pool, const simd::Kernels& kernels,
               std::shared_ptr<Delegate> rival)
      : pool_(std::move(pool)), kernels_(kernels), rival_(std::move(rival)) {}

  std::string name() const override { return "simd"; }
  std::string device() const override { return kernels_.name; }

  std::vector<Refusal> judge(const GraphView& graph, std::span<const NodeId> candidates) override {
    const simd::Wiring wiring(graph);
    std::map<NodeId, Refusal> refusals;
    const auto refusal_of = [&](std::span<const NodeId> nodes) -> Refusal {
      try {
        const Lowering trial(wiring, kernels_, nodes, Lowering::Depth::kCheck);
        return std::nullopt;
      } catch (const Error& reason) {
        return reason.what();
      }
    };
    for (const NodeId id : candidates) refusals[id] = refusal_of(std::span(&id, 1));
    for (const simd::Attention& attention : simd::find_attentions(wiring, candidates)) {
      if (const Refusal refusal = refusal_of(attention.nodes)) {
        refusals[attention.softmax] = refusal;
      } else {
        for (const NodeId id : attention.nodes) refusals[id].reset();
      }
    }
    std::vector<NodeId> accepted;
    std::ranges::copy_if(candidates, std::back_inserter(accepted),
                         [&](NodeId id) { return !refusals[id]; });
    if (rival_) {
      for (const NodeId id : simd::better_left_to(*rival_, wiring, kernels_, accepted))
        refusals[id] = "it would gain nothing, once changes of layout are counted";
    }
    std::vector<Refusal> answers;
    for (const NodeId id : candidates) answers.push_back(refusals[id]);
    return answers;
  }

  std::vector<Fusion> fusions(const GraphView& graph, std::span<const NodeId> taken) override {
    std::vector<Fusion> found;
    for (const simd::Attention& attention : simd::find_attentions(simd::Wiring(graph), taken))
      found.push_back(attention.nodes);
    return found;
  }

  std::unique_ptr<CompiledPartition> compile(const GraphView& graph,
                                             const Partition& partition) override {
    return std::make_unique<SimdPartition>(simd::Wiring(graph), partition, kernels_, *pool_);
  }

 private:
  std::shared_ptr<ThreadPool> pool_;
  const simd::Kernels& kernels_;
  std::shared_ptr<Delegate> rival_;
};

}  // namespace

std::vector<std::string> simd_instruction_sets() {
  std::vector<std::string> names;
  for (const simd::Kernels& kernels : simd::available_kernels()) names.push_back(kernels.name);
  return names;
}

std::shared_ptr<Delegate> make_simd_delegate(std::shared_ptr<ThreadPool> pool,
                                             SimdOptions options) {
  const std::vector<simd::Kernels>& all = simd::available_kernels();
  require(!all.empty(), "the simd backend needs SSE4 or 64-bit NEON. Try the xnnpack backend");
  const auto chosen = options.instruction_set.empty()
                          ? all.begin()
                          : std::ranges::find(all, options.instruction_set, &simd::Kernels::name);
  require(chosen != all.end(), "this CPU has no instruction set '{}'. Choose from {}",
          options.instruction_set, join(simd_instruction_sets()));
  return std::make_shared<SimdDelegate>(std::move(pool), *chosen, std::move(options.rival));
}

}  // namespace pare
