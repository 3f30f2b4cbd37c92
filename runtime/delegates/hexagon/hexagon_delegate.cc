#include "runtime/delegates/hexagon/hexagon_delegate.h"

#include "runtime/base/stopwatch.h"
#include "runtime/delegates/hexagon/dsp_session.h"
#include "runtime/delegates/hexagon/lowering/nodes.h"

namespace pare::hexagon {
namespace {

class HexagonPartition final : public CompiledPartition {
 public:
  HexagonPartition(const DspSession& session, const GraphView& graph, const Partition& partition)
      : session_(session),
        graph_(graph),
        partition_(partition),
        program_(compile_program(graph, partition)) {
    for (size_t space = 0; space < spaces_.size(); ++space)
      spaces_[space] = session.allocate(program_.space_bytes[space]);
    const std::vector<uint8_t> plan = std::move(program_.plan);
    copy_bytes(spaces_[kPlan].memory.get(), plan.data(), plan.size());
  }

  void run() override {
    send_inputs();
    call(program_.instructions);
    fetch_outputs();
  }

  size_t arena_bytes() const override {
    return spaces_[kInputs].size + spaces_[kOutputs].size + spaces_[kScratch].size;
  }

  void describe(std::span<NodeReport> reports) const override {
    for (size_t i = 0; i < reports.size(); ++i) reports[i].kernel = program_.node_kernels[i];
  }

  // One call for each node. The emulator's times mean nothing, so it gives counts instead.
  void profile(std::span<NodeReport> reports) override {
    send_inputs();
    for (size_t i = 0; i < reports.size(); ++i) {
      const Table instructions = program_.node_instructions[i];
      const Stopwatch watch;
      const EmulatorCounts counts = instructions.bytes > 0 ? call(instructions) : EmulatorCounts();
      if (session_.is_emulated()) {
        reports[i].counters = {{"packets", counts.packets},
                               {"hvx_instructions", counts.vector_instructions}};
      } else {
        reports[i].milliseconds = watch.milliseconds();
      }
    }
    fetch_outputs();
  }

 private:
  EmulatorCounts call(Table instructions) const {
    return session_.run({kPlanVersion, instructions}, spaces_);
  }

  void send_inputs() const {
    for (size_t i = 0; i < partition_.inputs.size(); ++i) {
      const Value& input = graph_.value(partition_.inputs[i]);
      convert_bytes(input.type, input.data,
                    spaces_[kInputs].memory.get() + program_.input_offsets[i], input.bytes());
    }
  }

  void fetch_outputs() const {
    for (size_t i = 0; i < partition_.outputs.size(); ++i) {
      const Value& output = graph_.value(partition_.outputs[i]);
      convert_bytes(output.type, spaces_[kOutputs].memory.get() + program_.output_offsets[i],
                    output.data, output.bytes());
    }
  }

  const DspSession& session_;
  const GraphView& graph_;
  Partition partition_;
  Program program_;
  SharedSpaces spaces_;
};

class HexagonDelegate final : public Delegate {
 public:
  std::string name() const override { return "hexagon"; }
  std::string device() const override { return session_.description(); }
  bool is_emulated() const override { return session_.is_emulated(); }

  std::vector<Refusal> judge(const GraphView& graph, std::span<const NodeId> candidates) override {
    std::vector<Refusal> answers;
    for (const NodeId id : candidates) answers.push_back(refusal_for(graph, id));
    return answers;
  }

  std::unique_ptr<CompiledPartition> compile(const GraphView& graph,
                                             const Partition& partition) override {
    return std::make_unique<HexagonPartition>(session_, graph, partition);
  }

 private:
  DspSession session_;
};

}  // namespace
}  // namespace pare::hexagon

std::shared_ptr<pare::Delegate> pare::make_hexagon_delegate() {
  return with_context("the hexagon backend cannot start",
                      [] { return std::make_shared<hexagon::HexagonDelegate>(); });
}
