#include <algorithm>
#include <unordered_map>

#include "converter/passes/passes.h"
#include "graph/edit.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

// Patterns come before the folds that would take them apart.
constexpr auto kRewrites = std::to_array<Rewrite>({
    {"remove_identity", remove_identity},
    {"merge_reshapes", merge_reshapes},
    {"fuse_dilation", fuse_dilation},
    {"recognize_activation", recognize_activation},
    {"sink_layout", sink_layout},
    {"fuse_padding", fuse_padding},
    {"fold_affine", fold_affine},
    {"fuse_activation", fuse_activation},
});
// How many of those run first, on their own.
constexpr size_t kEarlyRewrites = 4;
constexpr int kMostSweeps = 16;
// Of rewrites on the nodes that one rewrite added, and so on.
constexpr int kDeepestFollowUp = 8;

bool is_plain(Builder& builder, const Node& node) {
  const auto is_quantized = [&](TensorId id) {
    return id != kAbsent && Wire(builder, id).tensor().is_quantized();
  };
  return std::ranges::none_of(node.inputs, is_quantized) &&
         std::ranges::none_of(node.outputs, is_quantized);
}

class Driver {
 public:
  Driver(Builder& builder, std::vector<std::string_view>& fired, size_t most)
      : builder_(builder), fired_(fired), most_(most) {}

  // Returns whether anything changed. Nodes are visited in the order in which they run.
  bool sweep(std::span<const Rewrite> rewrites) {
    const size_t before = fired_.size();
    for (const NodeId id : builder_.execution_order()) visit(id, rewrites, 0);
    return fired_.size() > before;
  }

  // Constants count as the same by identity, or by value if they are small.
  bool merge_duplicates() {
    constexpr size_t kComparedBytes = 64;
    std::unordered_map<std::string, NodeId> seen;
    bool changed = false;
    for (const NodeId id : builder_.execution_order()) {
      const Node* node = builder_.node(id);
      if (!node || !find_op(*node) || node->version > 0 || node->op == Op::CUSTOM ||
          node->has_side_effects() || !is_plain(builder_, *node))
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
      if (is_new || !builder_.node(first->second)) continue;
      const std::vector<TensorId> outputs = node->outputs;
      for (size_t i = 0; i < outputs.size(); ++i)
        builder_.replace(wire(outputs[i]), wire(builder_.node(first->second)->outputs[i]));
      changed = true;
    }
    return changed;
  }

 private:
  Wire wire(TensorId id) const { return {builder_, id}; }

  void visit(NodeId id, std::span<const Rewrite> rewrites, int depth) {
    const Node* node = builder_.node(id);
    if (!node || node->outputs.size() != 1 || !is_plain(builder_, *node)) return;
    const Wire result = wire(node->outputs[0]);
    builder_.insert_at(id);
    builder_.set_name_hint(result.tensor().name);
    for (const Rewrite& rewrite : rewrites) {
      if (fired_.size() >= most_) return;
      const NodeId first_new = builder_.node_count();
      const TensorId first_new_tensor = builder_.tensor_count();
      const Wire replacement = rewrite.apply(result);
      if (replacement) {
        if (replacement.type() != result.type() ||
            !are_compatible(replacement.shape(), result.shape())) {
          fail("internal error: {} changed the type or shape of '{}'. Please report this",
               rewrite.name, result.tensor().name);
        }
        if (replacement.id() >= first_new_tensor)
          builder_.annotate(replacement).name = result.tensor().name;
        builder_.replace(result, replacement);
        fired_.push_back(rewrite.name);
      }
      builder_.remove_unused(first_new);
      builder_.release_unused_constants();
      if (!replacement) continue;
      for (NodeId added = first_new, end = builder_.node_count();
           added < end && depth < kDeepestFollowUp; ++added)
        visit(added, rewrites, depth + 1);
      return;
    }
  }

  Builder& builder_;
  std::vector<std::string_view>& fired_;
  size_t most_;
};

}  // namespace

std::span<const Rewrite> all_rewrites() { return kRewrites; }

std::vector<std::string_view> optimize(Model& model, std::span<const Rewrite> rewrites,
                                       size_t most) {
  std::vector<std::string_view> fired;
  for (size_t index = 0; index < model.subgraphs.size(); ++index) {
    edit(model, index, [&](Builder& builder) {
      Driver driver(builder, fired, most);
      builder.remove_unused();
      driver.merge_duplicates();
      driver.sweep(rewrites.first(std::min(rewrites.size(), kEarlyRewrites)));
      for (int sweep = 0;
           sweep < kMostSweeps && (driver.sweep(rewrites) || driver.merge_duplicates()); ++sweep) {
      }
    });
  }
  return fired;
}

}  // namespace pare
