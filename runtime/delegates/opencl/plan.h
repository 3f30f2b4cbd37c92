#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "runtime/delegates/opencl/device_form.h"
#include "runtime/delegates/opencl/kernels/parameters.h"
#include "runtime/interpreter/delegate.h"

namespace pare::opencl {

// The kernels count with ints, and must be able to step a little past any size or position.
inline constexpr int64_t kLargestCount = int64_t{1} << 30;

// An index into a plan's buffers.
using Slot = int;

// All that the device must do for one partition. Making it needs no device.
struct Plan {
  struct Memory {
    size_t bytes = 0;
    // Set for a constant. Nothing is unpacked before this is called.
    std::function<Buffer()> contents;
    // If set, the device's copy is kept there, and outlasts the plan.
    WeightCache* cache = nullptr;
    WeightCache::Key key;
  };
  struct Launch {
    const char* kernel;
    bool on_bytes;
    std::vector<Slot> arguments;
    size_t groups;
    // Its place among the partition's nodes.
    size_t node;
  };
  struct Transfer {
    TensorId tensor;
    Slot slot;
  };

  std::vector<Memory> buffers;
  std::vector<Launch> launches;
  std::vector<Transfer> inputs;
  std::vector<Transfer> outputs;
  // Nodes that the kernel of an earlier node does too.
  std::set<NodeId> fused;
};

// How much there is to do, as the kernel's parameters say it too.
struct Work {
  int jobs;
  int lanes = 1;
};

// The lanes that should share a sum of this many terms.
int lanes_for(int64_t terms);

// Its functions fail, with the rule, where the device cannot do what is asked.
class PlanBuilder {
 public:
  PlanBuilder(const GraphView& graph, const Partition& partition, size_t largest_buffer);

  const GraphView& graph() const { return graph_; }
  // Launches are credited to the node at this place of the partition from now on.
  void begin_node(size_t place) { node_ = place; }
  NodeId node() const { return partition_.nodes[node_]; }

  // For a tensor of floats or 8-bit values, which may be a constant.
  Slot slot_of(TensorId tensor);
  // For a result of any type.
  Slot slot_of_result(TensorId tensor);
  void alias(TensorId tensor, Slot slot) { slots_[tensor] = slot; }
  Slot temporary(DataType type, int64_t count);
  Slot add(Plan::Memory memory);
  // Equal tables share a slot.
  template <typename Container>
  Slot table(const Container& entries) {
    return add_bytes(std::as_bytes(std::span(entries)));
  }
  template <typename Struct>
  Slot record(const Struct& fields) {
    return table(std::span(&fields, 1));
  }

  // The nodes that read a tensor, in order and once for each operand. None if it leaves the device.
  std::span<const NodeId> private_readers(TensorId tensor) const;
  void fuse(NodeId node) { plan_.fused.insert(node); }
  bool is_fused(NodeId node) const { return plan_.fused.contains(node); }

  // `type` chooses between the kernels for floats and for bytes.
  void launch(const char* kernel, DataType type, Work work, std::vector<Slot> arguments);

  // Lets tensors share buffers where their lifetimes allow it.
  Plan finish() &&;

 private:
  Slot add_bytes(std::span<const std::byte> bytes);
  std::vector<Plan::Transfer> transfers(const std::vector<TensorId>& tensors) const;

  const GraphView& graph_;
  const Partition& partition_;
  size_t largest_buffer_;
  size_t node_ = 0;
  Plan plan_;
  std::map<TensorId, Slot> slots_;
  std::map<std::string, Slot> tables_;
  std::map<TensorId, std::vector<NodeId>> readers_;
};

}  // namespace pare::opencl
