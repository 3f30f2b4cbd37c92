#include <algorithm>

#include "graph/edit.h"
#include "graph/targets/xnnpack/forms.h"
#include "graph/targets/xnnpack/regions.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

constexpr size_t kMostListed = 5;
// Of two that are as good, the earlier is taken.
constexpr std::array kMirrorings = {Mirroring{false, false}, Mirroring{true, false},
                                    Mirroring{false, true}, Mirroring{true, true}};

// What a region's convolutions come to under one mirroring.
struct WindowPlan {
  Mirroring mirroring;
  std::vector<NodeId> moved = {};
  int64_t taps = 0;

  std::pair<size_t, int64_t> cost() const { return {moved.size(), taps}; }
};

WindowPlan plan_windows(const Subgraph& graph, const std::vector<NodeId>& region) {
  const XnnpackRules rules(graph);
  const bool may_mirror =
      std::ranges::all_of(region, [&](NodeId id) { return can_mirror(graph, graph.nodes[id]); });
  std::vector<WindowPlan> plans;
  for (const Mirroring mirroring : std::span(kMirrorings).first(may_mirror ? 4 : 1)) {
    WindowPlan& plan = plans.emplace_back(WindowPlan{mirroring});
    for (const NodeId id : region) {
      const std::optional<FilterPlacement> placement = place_filter(graph, rules, id, mirroring);
      if (!placement) continue;
      if (!placement->is_exact) plan.moved.push_back(id);
      plan.taps += int64_t{placement->size} * placement->size;
    }
  }
  return std::ranges::min(plans, {}, &WindowPlan::cost);
}

[[noreturn]] void explain_failure(const Subgraph& graph) {
  std::vector<std::string> reasons;
  bool is_padding = false;
  for (const BrokenRule& broken : xnnpack_verdict(graph).broken) {
    if (broken.rule == "sparsity" || broken.rule == "storage") continue;
    reasons.push_back(broken.describe(graph));
    is_padding = is_padding || broken.rule == "padding";
  }
  if (reasons.empty()) reasons.emplace_back("it has no 1x1 convolutions there");
  const bool has_open_size = std::ranges::any_of(
      graph.inputs, [&](TensorId id) { return graph.tensors[id].dynamic_axes > 1; });
  fail(
      "XNNPACK could not run this model sparse, however it were pruned:\n  {}\n{} without "
      "--target, and run it on Pare's simd backend",
      join(reasons, "\n  ", kMostListed),
      is_padding && has_open_size ? "Fix the image's size with --input. Or prune it" : "Prune it");
}

SparsePreparation rewrite_for_xnnpack(Model& model, bool may_move_windows) {
  const Subgraph& graph = model.main();
  // A trial with every rewrite shows which of them are of use.
  std::map<NodeId, Mirroring> all;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) all[id] = kMirrorings[0];
  const XnnpackForms trial = XnnpackForms::of(graph, all);

  SparsePreparation target;
  std::map<NodeId, Mirroring> useful;
  for (const XnnpackRegion& region : xnnpack_regions(trial.graph)) {
    if (!region.can_qualify()) continue;
    std::vector<NodeId> nodes;
    for (const NodeId id : region.nodes) nodes.push_back(trial.origins[id]);
    const WindowPlan plan = plan_windows(graph, nodes);
    if (!plan.moved.empty() && !may_move_windows) {
      fail(
          "the padding that XNNPACK needs would move the windows of {}, which changes what the "
          "model computes. Fine-tune it with --data and --steps, or prune without --target",
          graph.describe(graph.nodes[plan.moved[0]]));
    }
    for (const NodeId id : nodes) useful[id] = plan.mirroring;
  }
  if (useful.empty()) explain_failure(trial.graph);

  XnnpackForms forms = XnnpackForms::of(graph, useful);
  target.changes = std::move(forms.changes);
  model.main() = std::move(forms.graph);
  tidy(model);
  for (const XnnpackRegion& region : xnnpack_regions(model.main())) {
    if (region.can_qualify())
      std::ranges::copy(region.pointwise, std::back_inserter(target.layers));
  }
  std::ranges::sort(target.layers);
  return target;
}

}  // namespace

// Stock's default delegate, on a phone.
Target xnnpack_target() {
  return {.name = "xnnpack",
          .sparse_kernels =
              SparseKernelRules{.judge = xnnpack_verdict, .prepare = rewrite_for_xnnpack}};
}

}  // namespace pare
