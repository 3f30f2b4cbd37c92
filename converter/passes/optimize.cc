#include <algorithm>
#include <unordered_map>

#include "converter/passes/passes.h"
#include "graph/edit.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

// Patterns come before the folds that would take them apart.
constexpr auto kRewrites = std::to_array<Rewrite>({
    {"remove_identity", on_one_output<remove_identity>},
    {"merge_reshapes", on_one_output<merge_reshapes>},
    {"fuse_dilation", on_one_output<fuse_dilation>},
    {"recognize_activation", on_one_output<recognize_activation>},
    {"sink_layout", on_one_output<sink_layout>},
    {"fuse_padding", on_one_output<fuse_padding>},
    {"fold_affine", on_one_output<fold_affine>},
    {"fuse_activation", on_one_output<fuse_activation>},
});
// How many of those run first, on their own.
constexpr size_t kEarlyRewrites = 4;
constexpr int kMostSweeps = 16;

bool is_plain(Wire first) {
  const auto is_quantized = [&](TensorId id) {
    return id != kAbsent && Wire(first.builder(), id).tensor().is_quantized();
  };
  return std::ranges::none_of(first.producer()->inputs, is_quantized) &&
         std::ranges::none_of(first.producer()->outputs, is_quantized);
}

// Constants count as the same by identity, or by value if they are small.
bool merge_duplicates(Builder& builder) {
  const auto wire = [&](TensorId id) { return Wire(builder, id); };
  constexpr size_t kComparedBytes = 64;
  std::unordered_map<std::string, NodeId> seen;
  bool changed = false;
  for (const NodeId id : builder.execution_order()) {
    const Node* node = builder.node(id);
    if (!node || !find_op(*node) || node->version > 0 || node->op == Op::CUSTOM ||
        node->has_side_effects() || node->outputs.empty() || !is_plain(wire(node->outputs[0])))
      continue;
    std::string key = fmt::format("{} {} {}", name_of(node->op), node->outputs.size(),
                                  name_of(wire(node->outputs[0]).type()));
    key += node->options.bytes();
    for (const TensorId input : node->inputs) {
      const bool by_value =
          wire(input).is_constant() && wire(input).tensor().data.size() <= kComparedBytes;
      key += by_value
                 ? fmt::format(" {}{}{}", name_of(wire(input).type()),
                               to_string(wire(input).shape()), wire(input).tensor().data.text())
                 : fmt::format(" #{}", input);
    }
    const auto [first, is_new] = seen.try_emplace(std::move(key), id);
    if (is_new || !builder.node(first->second)) continue;
    const std::vector<TensorId> outputs = node->outputs;
    for (size_t i = 0; i < outputs.size(); ++i)
      builder.replace(wire(outputs[i]), wire(builder.node(first->second)->outputs[i]));
    changed = true;
  }
  return changed;
}

}  // namespace

std::span<const Rewrite> all_rewrites() { return kRewrites; }

std::vector<std::string_view> optimize(Model& model, std::span<const Rewrite> rewrites,
                                       size_t most) {
  std::vector<std::string_view> fired;
  for (size_t index = 0; index < model.subgraphs.size(); ++index) {
    edit(model, index, [&](Builder& builder) {
      const auto changes = [&](std::span<const Rewrite> some) {
        const std::vector<std::string_view> names =
            sweep(builder, some,
                  {.selects = is_plain, .visits_added = true, .most = most - fired.size()});
        fired.insert(fired.end(), names.begin(), names.end());
        return !names.empty();
      };
      builder.remove_unused();
      merge_duplicates(builder);
      changes(rewrites.first(std::min(rewrites.size(), kEarlyRewrites)));
      for (int round = 0; round < kMostSweeps; ++round) {
        if (!changes(rewrites) && !merge_duplicates(builder)) break;
      }
    });
  }
  return fired;
}

}  // namespace pare
