// Pare's own delegate for the Hexagon DSP. Its rules are those of the backend itself.
#include "graph/targets/target.h"

#include "graph/targets/hexagon/rewrites.h"
#include "graph/targets/hexagon/sparse_kernels.h"
#include "runtime/delegates/hexagon/lowering/nodes.h"

namespace pare {
namespace {

Refusal refusal_for(const JudgedNode& node) {
  if (!node.planned) return "the DSP has no kernel for " + op_name(node.graph.nodes[node.id]);
  return hexagon::refusal_for(*node.planned, node.id);
}

}  // namespace

Target hexagon_target() {
  return {
      .name = "hexagon",
      .delegate = DelegateRules{.family = "Hexagon",
                                .device = "DSP",
                                .refusal_for = refusal_for,
                                .folds_constants = true},
      .quantizing =
          QuantizingRules{.usual_type = DataType::kUInt8,
                          .rewrites = hexagon_rewrites(),
                          // It would take them, but then the file would suit this delegate alone.
                          .per_channel_dense = false},
      .sparse_kernels = hexagon_sparse_kernels()};
}

}  // namespace pare
