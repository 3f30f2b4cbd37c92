#include "runtime/delegates/opencl/opencl_delegate.h"

#include "runtime/base/stopwatch.h"
#include "runtime/delegates/opencl/device.h"
#include "runtime/delegates/opencl/lowering/nodes.h"

namespace pare::opencl {
namespace {

std::shared_ptr<Owned<cl_mem>> make_buffer(const Device& device, const Plan::Memory& memory) {
  const auto make = [&] {
    return memory.contents ? device.upload(memory.contents()) : device.allocate(memory.bytes);
  };
  return memory.cache ? memory.cache->get<Owned<cl_mem>>(memory.key, make)
                      : std::make_shared<Owned<cl_mem>>(make());
}

// Only its inputs and outputs travel on each run.
class OpenClPartition final : public CompiledPartition {
 public:
  OpenClPartition(Device& device, const Queue& queue, const GraphView& graph, Plan plan)
      : queue_(queue), graph_(graph), plan_(std::move(plan)) {
    for (const Plan::Memory& memory : plan_.buffers) {
      buffers_.push_back(make_buffer(device, memory));
      if (!memory.contents) arena_bytes_ += memory.bytes;
    }
    plan_.buffers.clear();
    for (const Plan::Launch& launch : plan_.launches) {
      std::vector<cl_mem> arguments;
      for (const Slot slot : launch.arguments) arguments.push_back(buffers_[slot]->get());
      kernels_.push_back(device.make_kernel(launch.kernel, launch.on_bytes, arguments));
    }
    for (const Plan::Transfer& input : plan_.inputs) {
      const Value& value = graph.value(input.tensor);
      if (value.type == DataType::kInt8) flipped_.resize(std::max(flipped_.size(), value.bytes()));
    }
  }

  void run() override {
    send_inputs();
    for (size_t i = 0; i < kernels_.size(); ++i) start(i);
    fetch_outputs();
  }

  size_t arena_bytes() const override { return arena_bytes_; }

  // A node's last kernel names it. Those before only prepare that one's operands.
  void describe(std::span<NodeReport> reports) const override {
    for (NodeReport& report : reports)
      report.kernel = plan_.fused.contains(report.node) ? "fused" : "reshape";
    for (const Plan::Launch& launch : plan_.launches) reports[launch.node].kernel = launch.kernel;
  }

  // It waits for each kernel, which a run does not.
  void profile(std::span<NodeReport> reports) override {
    send_inputs();
    for (size_t i = 0; i < kernels_.size(); ++i) {
      const Stopwatch watch;
      start(i);
      queue_.wait();
      reports[plan_.launches[i].node].milliseconds += watch.milliseconds();
    }
    fetch_outputs();
  }

 private:
  void start(size_t launch) const {
    queue_.start(kernels_[launch].get(), plan_.launches[launch].groups);
  }

  void send_inputs() {
    for (const auto& [tensor, slot] : plan_.inputs) {
      const Value& value = graph_.value(tensor);
      const bool flips = value.type == DataType::kInt8;
      if (flips) flip_signs(value.data, flipped_.data(), value.bytes());
      queue_.write(buffers_[slot]->get(), flips ? flipped_.data() : value.data, value.bytes());
    }
  }

  void fetch_outputs() const {
    // A kernel that fails on the device is reported here, and not when it starts.
    queue_.wait();
    for (const auto& [tensor, slot] : plan_.outputs) {
      const Value& value = graph_.value(tensor);
      queue_.read(buffers_[slot]->get(), value.data, value.bytes());
      if (value.type == DataType::kInt8) flip_signs(value.data, value.data, value.bytes());
    }
  }

  const Queue& queue_;
  const GraphView& graph_;
  Plan plan_;
  std::vector<std::shared_ptr<Owned<cl_mem>>> buffers_;
  std::vector<Owned<cl_kernel>> kernels_;
  std::vector<std::byte> flipped_;
  size_t arena_bytes_ = 0;
};

class OpenClDelegate final : public Delegate {
 public:
  std::string name() const override { return "opencl"; }
  std::string device() const override { return device_.facts().description; }

  std::vector<Refusal> judge(const GraphView& graph, std::span<const NodeId> candidates) override {
    std::vector<Refusal> answers;
    for (const NodeId id : candidates)
      answers.push_back(refusal_for(graph, id, device_.facts().largest_buffer));
    return answers;
  }

  std::unique_ptr<CompiledPartition> compile(const GraphView& graph,
                                             const Partition& partition) override {
    return std::make_unique<OpenClPartition>(
        device_, queue_, graph, make_plan(graph, partition, device_.facts().largest_buffer));
  }

 private:
  Device& device_ = Device::get();
  Queue queue_{device_};
};

}  // namespace
}  // namespace pare::opencl

std::shared_ptr<pare::Delegate> pare::make_opencl_delegate() {
  return with_context("the opencl backend cannot start",
                      [] { return std::make_shared<opencl::OpenClDelegate>(); });
}
