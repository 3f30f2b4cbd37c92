// All figures are cycles on a core that starts two vector multiplications a cycle.
#include "runtime/delegates/simd/cost_rule.h"

#include <set>
#include <utility>

namespace pare::simd {
namespace {

double size_of_all(const OpContext& context) {
  double size = 0;
  for (const Value* output : context.outputs) size += static_cast<double>(output->size());
  return size;
}

bool has_weights(Op op) {
  return op == Op::CONV_2D || op == Op::DEPTHWISE_CONV_2D || op == Op::FULLY_CONNECTED;
}

// The products or comparisons that go into each output.
double terms_of(const OpContext& context) {
  const Op op = context.node->op;
  if (has_weights(op)) return static_cast<double>(context.in(1).size()) / context.out().dim(-1);
  if (op == Op::MEAN) return static_cast<double>(context.in().size()) / size_of_all(context);
  if (op != Op::AVERAGE_POOL_2D && op != Op::MAX_POOL_2D) return 1;
  const Geometry g = pooling_geometry(*context.node, context.in().shape);
  return 1.0 * g.height.size * g.width.size;
}

double reference_cycles(const OpContext& context) {
  const Op op = context.node->op;
  const bool only_moves = !is_elementwise(op) && terms_of(context) == 1;
  return 200 + size_of_all(context) * (only_moves ? 0.3 : 4 + terms_of(context) / 2);
}

// XNNPACK puts channels in the lanes.
double xnnpack_cycles(const OpContext& context, const Kernels& kernels) {
  const Value& output = context.out();
  const Op op = context.node->op;
  const int32_t channels = output.rank() > 0 ? output.dim(-1) : 1;
  const double pixels = size_of_all(context) / channels;
  const double vectors = pixels * divide_up(channels, kernels.lanes);
  const double terms = terms_of(context);
  const bool quantized = output.is_quantized();
  double cycles = 150;
  if (op == Op::CONV_2D || op == Op::FULLY_CONNECTED) {
    // Its AVX-512 kernels are one vector wide and reach 3/4 of the peak; the others come closer.
    // It has 8-bit dot products on Arm only.
    const bool is_cached_window = terms > context.in().dim(-1) && context.in(1).bytes() < 200 << 10;
    const double on_floats = kernels.lanes < 16 ? 0.55 : is_cached_window ? 0.62 : 0.68;
    const bool has_dot_product = kernels.has_dot_product && kernels.input_offset != 0;
    const double per_term = !quantized ? on_floats : has_dot_product ? 0.14 : 0.55;
    const double streaming = static_cast<double>(context.in(1).bytes()) / 24;
    cycles += std::max(vectors * (terms * per_term + 3), streaming);
  } else if (op == Op::DEPTHWISE_CONV_2D) {
    // Beyond 5x5, or with a multiplier, each input channel becomes a convolution of its own.
    const bool by_groups = terms > 25 || channels != context.in().dim(-1);
    cycles += terms * (by_groups ? pixels * context.in().dim(-1)
                                 : vectors * (quantized ? 1.5 : 0.8) + pixels);
  } else if (is_elementwise(op)) {
    const bool is_curve = op == Op::LOGISTIC || op == Op::ELU;
    cycles += size_of_all(context) / kernels.lanes * (is_curve ? 12 : 3);
  } else {
    // Pooling and resizing stop at 128 bits.
    cycles += size_of_all(context) * (terms + 2) / 6;
  }
  return cycles;
}

class CostRule {
 public:
  CostRule(Delegate& rival, const Wiring& wiring, const Kernels& kernels,
           std::span<const NodeId> nodes)
      : wiring_(wiring) {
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

  double edge_cycles(std::span<const NodeId> nodes) const {
    const Partition edges = edges_of(nodes);
    double cycles = 0;
    for (const auto* tensors : {&edges.inputs, &edges.outputs}) {
      for (const TensorId id : *tensors) cycles += conversion_cycles(wiring_.graph.value(id));
    }
    return cycles;
  }

 private:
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
};

}  // namespace

std::vector<NodeId> better_left_to(Delegate& rival, const Wiring& wiring, const Kernels& kernels,
                                   std::span<const NodeId> nodes) {
  const CostRule rule(rival, wiring, kernels, nodes);
  std::vector<NodeId> kept;
  std::vector<NodeId> left;
  // First the nodes that are worth cutting a region open for, and then whole regions.
  for (const NodeId id : nodes)
    (-rule.gain_of(id) > rule.edge_cycles(std::span(&id, 1)) ? left : kept).push_back(id);
  // A pad costs nothing beside the layer that it serves, so it follows that layer.
  for (const NodeId id : std::exchange(kept, {})) {
    const Node& node = wiring.graph.subgraph().nodes[id];
    const auto is_left = [&](NodeId reader) { return std::ranges::count(left, reader) > 0; };
    const bool follows =
        node.op == Op::PAD && std::ranges::any_of(wiring.consumers[node.outputs[0]], is_left);
    (follows ? left : kept).push_back(id);
  }
  for (const std::vector<NodeId>& region : wiring.regions_of(kept)) {
    if (rule.net_gain_of(region) <= 0) left.insert(left.end(), region.begin(), region.end());
  }
  return left;
}

}  // namespace pare::simd
