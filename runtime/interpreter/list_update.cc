#include "runtime/interpreter/list_update.h"

#include <algorithm>
#include <array>
#include <utility>

namespace pare {
namespace {

bool is_index_list(const Value& value, size_t length) {
  return is_index(value.type) && value.shape.size() == 1 && std::cmp_equal(value.shape[0], length);
}

// The items that a SLICE takes from the list, if it takes them whole.
struct Items {
  int64_t begin;
  int64_t end;

  static std::optional<Items> of(const Shape& list, const OpContext& slice) {
    const Value& begins = slice.in(1);
    const Value& sizes = slice.in(2);
    if (!is_index_list(begins, list.size()) || !is_index_list(sizes, list.size())) return {};
    for (int axis = 1; axis < rank_of(list); ++axis) {
      const int64_t size = index_at(sizes, axis);
      if (index_at(begins, axis) != 0 || (size != -1 && size != list[axis])) return {};
    }
    const int64_t begin = index_at(begins, 0);
    const int64_t size = index_at(sizes, 0);
    if (begin < 0 || begin > list[0] || size < -1 || size > list[0]) return {};
    return Items{begin, size == -1 ? list[0] : begin + size};
  }
};

// It runs in each iteration of a loop, so it allocates nothing.
class ListWrite {
 public:
  ListWrite(const OpContext& before, const OpContext& after, const OpContext& join)
      : before_(before), after_(after), list_(before.in()), item_(join.in(1)), result_(join.out()) {
    const int32_t axis = join.options<fb::ConcatOptions>().axis();
    if (list_.rank() > 0 && list_.size() > 0 && item_.type == list_.type &&
        (axis == 0 || axis == -list_.rank()))
      item_bytes_ = list_.bytes() / list_.shape[0];
  }

  // False if the nodes do something else with these values, or fail on them.
  bool in_place() const {
    const Shape& list = list_.shape;
    if (item_bytes_ == 0 || item_.shape.size() != list.size()) return false;
    const std::optional<Items> first = Items::of(list, before_);
    const std::optional<Items> last = Items::of(list, after_);
    if (!first || !last || first->begin != 0 || last->end != list[0] ||
        item_.shape[0] != last->begin - first->end ||
        !std::equal(list.begin() + 1, list.end(), item_.shape.begin() + 1))
      return false;
    copy_bytes(list_.data + item_bytes_ * first->end, item_.data, item_bytes_ * item_.shape[0]);
    result_.shape = list;
    result_.data = list_.data;
    return true;
  }

 private:
  const OpContext& before_;
  const OpContext& after_;
  const Value& list_;
  const Value& item_;
  Value& result_;
  // 0 if the nodes never write a list.
  size_t item_bytes_ = 0;
};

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
  return [write = ListWrite(body.context(before), body.context(after), body.context(join)),
          plain = std::array{body.reference_kernel(before), body.reference_kernel(after),
                             body.reference_kernel(join)}] {
    if (write.in_place()) return;
    for (const Kernel& kernel : plain) kernel();
  };
}

}  // namespace pare
