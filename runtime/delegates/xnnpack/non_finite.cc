#include "runtime/delegates/xnnpack/non_finite.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "runtime/ops/registry.h"
#include "runtime/ops/traits.h"

namespace pare::xnnpack {
namespace {

bool makes_nan(Op op) { return op == Op::DIV || op == Op::SQRT || op == Op::RSQRT; }

bool contains(const std::vector<TensorId>& ids, TensorId id) {
  return std::ranges::find(ids, id) != ids.end();
}

}  // namespace

// A sum is finite only if its terms are. One that is not may merely have overflowed.
bool are_finite(const float* values, int64_t count) {
  constexpr int64_t kLanes = 32;  // independent sums, which the compiler can keep in vectors
  std::array<float, kLanes> sums{};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 32
    for (int64_t lane = 0; lane < kLanes; ++lane) sums[lane] += values[i + lane];
  }
  const auto is_finite = [](float value) { return std::isfinite(value); };
  return std::all_of(values + i, values + count, is_finite) &&
         (std::ranges::all_of(sums, is_finite) || std::all_of(values, values + i, is_finite));
}

void NonFiniteGuard::require_guardable(const GraphView& graph, NodeId node) {
  const Node& source = *graph.context(node).node;
  require(!makes_nan(source.op) || source.activation() == Activation::NONE,
          "its activation would hide NaN");
  if (LayerSlots::of(source.op) || source.op == Op::CUSTOM) return;
  for (const TensorId id : source.inputs) {
    if (!graph.is_constant(id) || graph.value(id).type != DataType::kFloat32) continue;
    const Array values = graph.constant(id);
    require(are_finite(values.as<float>().data(), graph.value(id).size()),
            "a constant holds NaN or an infinity");
  }
}

NonFiniteGuard::NonFiniteGuard(const GraphView& graph, const Partition& partition)
    : graph_(graph), partition_(partition) {
  std::set<TensorId> inputs;
  for (const NodeId id : partition.nodes) {
    const Node& node = *graph.context(id).node;
    const TensorId output = node.outputs[0];
    if (node.op == Op::DEQUANTIZE || graph.value(output).type != DataType::kFloat32) continue;
    for (const TensorId input : node.inputs) {
      if (contains(partition.inputs, input) && inputs.insert(input).second)
        inputs_.push_back(&value(input));
    }
    if (makes_nan(node.op) && !contains(partition.outputs, output))
      partition_.outputs.push_back(output);
    if (contains(partition_.outputs, output)) results_.push_back(&value(output));
  }
}

bool NonFiniteGuard::all_finite(const std::vector<const Value*>& values) {
  return std::ranges::all_of(values, [](const Value* value) {
    return value->type != DataType::kFloat32 || are_finite(value->as<float>(), value->size());
  });
}

Value& NonFiniteGuard::value(TensorId tensor) {
  if (const auto known = values_.find(tensor); known != values_.end()) return known->second;
  const Value& source = graph_.value(tensor);
  Value& value = values_[tensor] = {source.type, source.shape, source.quantization, source.data};
  if (graph_.is_constant(tensor)) {
    value.view(constants_.emplace_back(graph_.constant(tensor).data));
  } else if (!value.data) {
    value.allocate();
  }
  return value;
}

void NonFiniteGuard::run_on_reference_kernels() {
  for (size_t i = kernels_.size(); i < partition_.nodes.size(); ++i) {
    const Node& node = *graph_.context(partition_.nodes[i]).node;
    OpContext& context = contexts_.emplace_back(OpContext{&node});
    for (const TensorId id : node.inputs)
      context.inputs.push_back(id == kAbsent ? nullptr : &value(id));
    for (const TensorId id : node.outputs) context.outputs.push_back(&value(id));
    kernels_.push_back(prepare(*find_op(node), context));
  }
  for (const Kernel& kernel : kernels_) kernel();
}

}  // namespace pare::xnnpack
