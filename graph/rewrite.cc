#include "graph/rewrite.h"

namespace pare {
namespace {

// Of rewrites on the nodes that one rewrite added, and so on. It ends a circle of rewrites.
constexpr int kDeepestFollowUp = 8;

class Sweep {
 public:
  Sweep(Builder& builder, std::span<const Rewrite> rewrites, const SweepOptions& options)
      : builder_(builder), rewrites_(rewrites), options_(options) {}

  std::vector<std::string_view> run() && {
    for (const NodeId id : builder_.execution_order()) visit(id, 0);
    return std::move(fired_);
  }

 private:
  void visit(NodeId id, int depth) {
    const Node* node = builder_.node(id);
    // A node with side effects would stay beside its replacement.
    if (!node || node->outputs.empty() || node->has_side_effects()) return;
    const Wire first(builder_, node->outputs[0]);
    if (options_.selects && !options_.selects(first)) return;
    const auto describe = [&] {
      return fmt::format("{} '{}'", op_name(*node), first.tensor().name);
    };
    builder_.insert_at(id);
    builder_.set_name_hint(first.tensor().name);
    for (const Rewrite& rewrite : rewrites_) {
      if (fired_.size() >= options_.most) return;
      if (rewrite.op.value_or(node->op) != node->op) continue;
      const NodeId first_added = builder_.node_count();
      if (!with_context(describe, [&] { return attempt(rewrite, first); })) continue;
      fired_.push_back(rewrite.name);
      if (!options_.visits_added || depth == kDeepestFollowUp) return;
      for (NodeId added = first_added, end = builder_.node_count(); added < end; ++added)
        visit(added, depth + 1);
      return;
    }
  }

  bool attempt(const Rewrite& rewrite, Wire first) {
    const NodeId first_added = builder_.node_count();
    const TensorId first_new_tensor = builder_.tensor_count();
    const std::vector<TensorId> outputs = first.producer()->outputs;
    const Wires replacements = rewrite.apply(first);
    require(replacements.empty() || replacements.size() == outputs.size(),
            "{}: internal error: it gave {} outputs. Please report this", rewrite.name,
            replacements.size());
    for (size_t i = 0; i < replacements.size(); ++i) {
      const Wire old(builder_, outputs[i]);
      if (replacements[i].id() >= first_new_tensor) {
        Tensor& heir = builder_.annotate(replacements[i]);
        heir.name = old.tensor().name;
        if (options_.keeps_ranges) heir.quantization = old.tensor().quantization;
      }
      with_context(rewrite.name, [&] { builder_.replace(old, replacements[i]); });
    }
    builder_.remove_unused(first_added);
    builder_.release_unused_constants();
    return !replacements.empty();
  }

  Builder& builder_;
  std::span<const Rewrite> rewrites_;
  SweepOptions options_;
  std::vector<std::string_view> fired_;
};

}  // namespace

std::vector<std::string_view> sweep(Builder& builder, std::span<const Rewrite> rewrites,
                                    const SweepOptions& options) {
  return Sweep(builder, rewrites, options).run();
}

}  // namespace pare
