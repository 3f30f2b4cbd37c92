#include <algorithm>

#include "converter/lowering/faithful.h"

namespace pare {
namespace {

// Attributes that rules need not read.
constexpr auto kHarmless = std::to_array<std::string_view>({
    // The operands say the same.
    "N value num_elements",
    // Where and how fast a node runs.
    "use_cudnn_on_gpu parallel_iterations config config_proto executor_type use_locking "
    "a_is_sparse b_is_sparse clear_after_read",
    // They choose whether bad operands are an error, and leave other results alone.
    "validate_indices validate_shape identical_element_shapes incompatible_shape_error",
    // For gradients, and for the statistics that training keeps.
    "grad_a grad_b grad_x grad_y sparse_gradient exponential_avg_factor",
    // Names and messages.
    "message tensor_array_name frame_name is_constant container shared_name",
    // Any order is allowed, only the main diagonal converts, no random number is drawn, and no
    // float gets fewer digits than float32's.
    "sorted align seed seed2 Truncate",
});

// Types and shapes follow from the operands. An attribute that a newer TensorFlow adds is off by
// default, so that older graphs keep their meaning.
bool says_nothing(const tf::AttrValue& value) {
  const tf::AttrValue::List& list = value.list();
  switch (value.value_case()) {
    case tf::AttrValue::kType:
    case tf::AttrValue::kShape:
      return true;
    case tf::AttrValue::kB:
      return !value.b();
    case tf::AttrValue::kS:
      return value.s().empty();
    case tf::AttrValue::kList:
      return list.s().empty() && list.i().empty() && list.f().empty() && list.b().empty() &&
             list.tensor().empty() && list.func().empty();
    default:
      return false;
  }
}

}  // namespace

void require_attributes_read(const Call& call) {
  if (call.op().starts_with("DebugIdentity")) return;
  for (const tf::AttrEntry& entry : call.node.attr()) {
    const std::string& key = entry.key();
    const auto lists_key = [&](std::string_view words) { return is_one_of(key, words); };
    if (key.starts_with('_') || says_nothing(entry.value()) ||
        std::ranges::count(call.attributes_read, key) > 0 ||
        std::ranges::any_of(kHarmless, lists_key))
      continue;
    fail(
        "Pare does not know what its attribute '{}' does to the result. Export the model with that "
        "at its default, or cut the graph around the node with --input and --output",
        key);
  }
}

}  // namespace pare
