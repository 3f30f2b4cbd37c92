#include "runtime/delegates/simd/cost_rule.h"

#include <numeric>
#include <set>
#include <utility>

#include "runtime/delegates/simd/attention.h"
#include "runtime/delegates/simd/rival_cycles.h"

namespace pare::simd {
namespace {

class CostRule {
 public:
  CostRule(Delegate& rival, const Wiring& wiring, const Kernels& kernels,
           std::span<const NodeId> nodes)
      : wiring_(wiring) {
    find_waiting_tensors(nodes);
    const std::vector<Refusal> refusals = rival.judge(wiring.graph, nodes);
    for (size_t i = 0; i < nodes.size(); ++i) {
      const OpContext& context = wiring.graph.context(nodes[i]);
      gains_[nodes[i]] = refusals[i] ? reference_cycles(context) : xnnpack_cycles(context, kernels);
    }
    for (const std::vector<NodeId>& region : wiring.regions_of(nodes)) {
      Lowering lowering(wiring, kernels, region, Lowering::Depth::kEstimate);
      for (const TensorId output : edges_of(region).outputs) lowering.add_output(output);
      const Program& program = lowering.program();
      for (const LayerId id : program.order()) {
        const Layer& layer = program.layers[id];
        if (!layer.converts_layout()) gains_[layer.node] -= layer.cycles * program.batch;
      }
    }
  }

  // What running the nodes here saves, before and after their edges are paid for.
  double gain_of(NodeId node) const { return gains_.at(node); }
  double net_gain_of(std::span<const NodeId> nodes) const {
    double gain = -edge_cycles(nodes);
    for (const NodeId id : nodes) gain += gain_of(id);
    return gain;
  }

  // Leaving one node to the rival parts its region, so what waits for a later node is converted
  // too.
  double cycles_to_cut_out(NodeId node) const {
    return edge_cycles(std::span(&node, 1)) + waiting_cycles_[node];
  }

 private:
  double edge_cycles(std::span<const NodeId> nodes) const {
    const Partition edges = edges_of(nodes);
    double cycles = 0;
    for (const auto* tensors : {&edges.inputs, &edges.outputs}) {
      for (const TensorId id : *tensors) cycles += conversion_cycles(wiring_.graph.value(id));
    }
    return cycles;
  }

  void find_waiting_tensors(std::span<const NodeId> nodes) {
    const Subgraph& graph = wiring_.graph.subgraph();
    waiting_cycles_.resize(graph.nodes.size() + 1);
    for (const NodeId id : nodes) {
      for (const TensorId output : graph.nodes[id].outputs) {
        const std::vector<NodeId>& readers = wiring_.consumers[output];
        if (readers.empty() || readers.back() <= id) continue;
        const double out_and_in = 2 * conversion_cycles(wiring_.graph.value(output));
        waiting_cycles_[id + 1] += out_and_in;
        waiting_cycles_[readers.back()] -= out_and_in;
      }
    }
    std::partial_sum(waiting_cycles_.begin(), waiting_cycles_.end(), waiting_cycles_.begin());
  }

  Partition edges_of(std::span<const NodeId> nodes) const {
    const std::set<NodeId> inside(nodes.begin(), nodes.end());
    const auto is_inside = [&](NodeId id) { return inside.contains(id); };
    std::set<TensorId> inputs;
    Partition edges;
    for (const NodeId id : nodes) {
      const Node& node = wiring_.graph.subgraph().nodes[id];
      for (const TensorId input : node.inputs) {
        if (input != kAbsent && !wiring_.graph.is_constant(input) &&
            !is_inside(wiring_.producers[input]) && inputs.insert(input).second)
          edges.inputs.push_back(input);
      }
      for (const TensorId output : node.outputs) {
        if (wiring_.is_output(output) || !std::ranges::all_of(wiring_.consumers[output], is_inside))
          edges.outputs.push_back(output);
      }
    }
    return edges;
  }

  const Wiring& wiring_;
  std::map<NodeId, double> gains_;
  std::vector<double> waiting_cycles_;
};

}  // namespace

std::vector<NodeId> better_left_to(Delegate& rival, const Wiring& wiring, const Kernels& kernels,
                                   std::span<const NodeId> nodes) {
  const CostRule rule(rival, wiring, kernels, nodes);
  std::vector<NodeId> kept;
  std::vector<NodeId> left;
  std::set<NodeId> fused;
  for (const Attention& attention : find_attentions(wiring, nodes))
    fused.insert(attention.nodes.begin(), attention.nodes.end());
  // First the nodes that are worth cutting a region open for, and then whole regions.
  for (const NodeId id : nodes) {
    if (!fused.contains(id) && -rule.gain_of(id) > rule.cycles_to_cut_out(id)) {
      left.push_back(id);
    } else {
      kept.push_back(id);
    }
  }
  // A pad costs nothing beside the layer that it serves, so it follows that layer.
  for (const NodeId id : std::exchange(kept, {})) {
    const Node& node = wiring.graph.subgraph().nodes[id];
    const auto is_left = [&](NodeId reader) { return std::ranges::count(left, reader) > 0; };
    const bool follows =
        node.op == Op::PAD && std::ranges::any_of(wiring.consumers[node.outputs[0]], is_left);
    if (follows) {
      left.push_back(id);
    } else {
      kept.push_back(id);
    }
  }
  for (const std::vector<NodeId>& region : wiring.regions_of(kept)) {
    if (rule.net_gain_of(region) <= 0) left.insert(left.end(), region.begin(), region.end());
  }
  return left;
}

}  // namespace pare::simd
