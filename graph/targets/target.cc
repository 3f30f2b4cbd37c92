#include "graph/targets/target.h"

#include "graph/edit.h"
#include "runtime/base/text.h"

namespace pare {

Target gpu_target();
Target hexagon_target();
Target micro_target();
std::vector<Target> nnapi_targets();
Target stock_hexagon_target();
Target xnnpack_target();

const std::vector<Target>& all_targets() {
  static const std::vector<Target> kTargets = [] {
    std::vector<Target> targets = {hexagon_target(), stock_hexagon_target(), xnnpack_target(),
                                   gpu_target(), micro_target()};
    std::ranges::move(nnapi_targets(), std::back_inserter(targets));
    return targets;
  }();
  return kTargets;
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const Target& target : all_targets()) names.push_back(target.name);
  return names;
}

const Target& target_named(const std::string& name) {
  const auto found = std::ranges::find(all_targets(), name, &Target::name);
  require(found != all_targets().end(), "there is no target '{}'. Choose from {}", name,
          join(target_names()));
  require(found->delegate || found->sparse_kernels,
          "internal error: the target {} has nothing to inspect", name);
  return *found;
}

void QuantizingRules::rewrite(Model& model) const {
  edit(model, 0, [&](Builder& builder) {
    sweep(builder, rewrites, {.selects = gives_floats, .keeps_ranges = true});
  });
}

std::string BrokenRule::describe(const Subgraph& graph) const {
  return node == kAbsent ? reason
                         : fmt::format("{}: {}", graph.describe(graph.nodes[node]), reason);
}

}  // namespace pare
