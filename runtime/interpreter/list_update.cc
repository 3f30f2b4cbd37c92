#include "runtime/interpreter/list_update.h"

#include <algorithm>
#include <array>

namespace pare {
namespace {

// The items that a SLICE takes from the list, if it takes them whole.
struct Items {
  int64_t begin;
  int64_t end;

  static std::optional<Items> of(const OpContext& slice) {
    const Shape& list = slice.in().shape;
    const std::vector<int64_t> begins = slice.ints(1);
    const std::vector<int64_t> sizes = slice.ints(2);
    if (list.empty() || begins.size() != list.size() || sizes.size() != list.size()) return {};
    for (size_t axis = 1; axis < list.size(); ++axis) {
      if (begins[axis] != 0 || (sizes[axis] != -1 && sizes[axis] != list[axis])) return {};
    }
    if (begins[0] < 0 || begins[0] > list[0] || sizes[0] < -1 || sizes[0] > list[0]) return {};
    return Items{begins[0], sizes[0] == -1 ? list[0] : begins[0] + sizes[0]};
  }
};

// False if the nodes do something else with these values, or fail on them.
bool write_in_place(const OpContext& before, const OpContext& after, const OpContext& join) {
  const Value& list = before.in();
  const Value& item = join.in(1);
  const std::optional<Items> first = Items::of(before);
  const std::optional<Items> last = Items::of(after);
  if (!first || !last || first->begin != 0 || last->end != list.shape[0] || list.size() == 0)
    return false;
  Shape gap = list.shape;
  gap[0] = static_cast<int32_t>(last->begin - first->end);
  const int32_t axis = join.options<fb::ConcatOptions>().axis();
  if (item.type != list.type || item.shape != gap || (axis != 0 && axis != -list.rank()))
    return false;
  copy_bytes(list.data + list.bytes() / list.shape[0] * first->end, item.data, item.bytes());
  join.out().shape = list.shape;
  join.out().data = list.data;
  return true;
}

}  // namespace

std::vector<ListUpdate> ListUpdate::find(const InferredGraph& body) {
  const Subgraph& graph = body.subgraph();
  const std::vector<NodeId> producers = graph.producers();
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  const auto times_given = [&](TensorId id) { return std::ranges::count(graph.outputs, id); };
  std::vector<ListUpdate> updates;
  for (size_t i = 0; i < std::min(graph.inputs.size(), graph.outputs.size()); ++i) {
    const TensorId list = graph.inputs[i];
    const NodeId join = producers[graph.outputs[i]];
    if (join == kAbsent || consumers[list].size() != 2 || times_given(list) > 0) continue;
    const Node& node = graph.nodes[join];
    const auto slices_list = [&](TensorId part) {
      if (part == kAbsent || producers[part] == kAbsent) return false;
      const Node& slice = graph.nodes[producers[part]];
      // A dynamic node has no memory in the arena, so it may wait.
      return slice.op == Op::SLICE && slice.inputs[0] == list && body.is_dynamic(part) &&
             consumers[part].size() == 1 && times_given(part) == 0;
    };
    const Tensor& tensor = graph.tensors[list];
    const bool is_plain = tensor.quantization.empty() && tensor.type != DataType::kString &&
                          !tensor.is_variable &&
                          graph.tensors[graph.outputs[i]].type == tensor.type;
    if (is_plain && node.op == Op::CONCATENATION && node.activation() == Activation::NONE &&
        node.inputs.size() == 3 && slices_list(node.inputs[0]) && slices_list(node.inputs[2]))
      updates.push_back({producers[node.inputs[0]], producers[node.inputs[2]], join});
  }
  return updates;
}

Kernel ListUpdate::kernel(InferredGraph& body) const {
  return [&body, nodes = *this,
          plain = std::array{body.reference_kernel(before), body.reference_kernel(after),
                             body.reference_kernel(join)}] {
    if (write_in_place(body.context(nodes.before), body.context(nodes.after),
                       body.context(nodes.join)))
      return;
    for (const Kernel& kernel : plain) kernel();
  };
}

}  // namespace pare
