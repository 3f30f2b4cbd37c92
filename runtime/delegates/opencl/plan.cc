#include "runtime/delegates/opencl/plan.h"

#include <algorithm>
#include <bit>

namespace pare::opencl {
namespace {

// Gives each slot its buffer. Tensors between kernels take the smallest free buffer that fits, or
// else grow the largest. Whole buffers are shared, and not parts of one, since a device may limit
// each buffer to a quarter of its memory.
void share_buffers(Plan& plan) {
  constexpr size_t kNeverFreed = SIZE_MAX;
  const std::vector<Plan::Memory> slots = std::exchange(plan.buffers, {});
  std::vector<size_t> last_use(slots.size());
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    for (const Slot slot : plan.launches[i].arguments)
      last_use[slot] = slots[slot].contents ? kNeverFreed : i;
  }
  for (const auto* transfers : {&plan.inputs, &plan.outputs}) {
    for (const Plan::Transfer& transfer : *transfers) last_use[transfer.slot] = kNeverFreed;
  }

  std::vector<Slot> buffer_of(slots.size(), kAbsent);
  std::multimap<size_t, Slot> free;
  const auto place = [&](Slot slot) {
    Slot& buffer = buffer_of[slot];
    if (buffer != kAbsent) return buffer;
    if (free.empty() || last_use[slot] == kNeverFreed) {
      plan.buffers.push_back(slots[slot]);
      return buffer = static_cast<Slot>(plan.buffers.size()) - 1;
    }
    auto best = free.lower_bound(slots[slot].bytes);
    if (best == free.end()) --best;
    buffer = best->second;
    plan.buffers[buffer].bytes = std::max(best->first, slots[slot].bytes);
    free.erase(best);
    return buffer;
  };
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    const std::vector<Slot> used = plan.launches[i].arguments;
    std::ranges::transform(used, plan.launches[i].arguments.begin(), place);
    for (const Slot slot : used) {
      if (last_use[slot] != i) continue;
      free.emplace(plan.buffers[buffer_of[slot]].bytes, buffer_of[slot]);
      last_use[slot] = kNeverFreed;  // a kernel may take it twice
    }
  }
  for (auto* transfers : {&plan.inputs, &plan.outputs}) {
    for (Plan::Transfer& transfer : *transfers) transfer.slot = place(transfer.slot);
  }
}

}  // namespace

int lanes_for(int64_t terms) {
  // With fewer, joining the lanes' sums would take longer than making them.
  constexpr int64_t kFewestTermsPerLane = 16;
  return static_cast<int>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(terms / kFewestTermsPerLane, 1, kGroupSize)));
}

PlanBuilder::PlanBuilder(const GraphView& graph, const Partition& partition, size_t largest_buffer)
    : graph_(graph),
      partition_(partition),
      largest_buffer_(std::min<size_t>(largest_buffer, kLargestCount)) {
  for (const NodeId id : partition.nodes) {
    for (const TensorId input : graph.subgraph().nodes[id].inputs) readers_[input].push_back(id);
  }
  for (const TensorId output : partition.outputs) readers_.erase(output);
}

Slot PlanBuilder::slot_of(TensorId tensor) {
  const Value& value = graph_.value(tensor);
  if (value.type != DataType::kFloat32 && !is_8bit(value.type))
    fail("it has {} values, and the kernels take float32, uint8 and int8", name_of(value.type));
  if (!graph_.is_constant(tensor) || slots_.contains(tensor)) return slot_of_result(tensor);
  return slots_[tensor] = add({value.bytes(), [&graph = graph_, tensor] {
                                 return in_device_form(graph.constant(tensor));
                               }});
}

Slot PlanBuilder::slot_of_result(TensorId tensor) {
  if (!slots_.contains(tensor)) slots_[tensor] = add({graph_.value(tensor).bytes()});
  return slots_[tensor];
}

Slot PlanBuilder::temporary(DataType type, int64_t count) { return add({count * size_of(type)}); }

Slot PlanBuilder::add(Plan::Memory memory) {
  require(memory.bytes <= largest_buffer_, "it needs a buffer of over {} MiB, the device's limit",
          largest_buffer_ >> 20);
  plan_.buffers.push_back(std::move(memory));
  return static_cast<Slot>(plan_.buffers.size()) - 1;
}

Slot PlanBuilder::add_bytes(std::span<const std::byte> bytes) {
  const Buffer copy = Buffer::copy_of(bytes.data(), bytes.size());
  const auto [entry, is_new] = tables_.try_emplace(std::string(copy.text()));
  if (is_new) entry->second = add({copy.size(), [copy] { return copy; }});
  return entry->second;
}

std::span<const NodeId> PlanBuilder::private_readers(TensorId tensor) const {
  const auto found = readers_.find(tensor);
  if (found == readers_.end()) return {};
  return found->second;
}

void PlanBuilder::launch(const char* kernel, DataType type, Work work,
                         std::vector<Slot> arguments) {
  const auto groups = static_cast<size_t>(ceiling_of(work.jobs, kGroupSize / work.lanes));
  plan_.launches.push_back({kernel, is_8bit(type), std::move(arguments), groups, node_});
}

// An operand that no kernel reads has no slot.
std::vector<Plan::Transfer> PlanBuilder::transfers(const std::vector<TensorId>& tensors) const {
  std::vector<Plan::Transfer> result;
  for (const TensorId tensor : tensors) {
    if (slots_.contains(tensor)) result.push_back({tensor, slots_.at(tensor)});
  }
  return result;
}

Plan PlanBuilder::finish() && {
  plan_.inputs = transfers(partition_.inputs);
  plan_.outputs = transfers(partition_.outputs);
  share_buffers(plan_);
  return std::move(plan_);
}

}  // namespace pare::opencl
