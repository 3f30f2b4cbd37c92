#include "pruning/xnnpack_target.h"

#include <algorithm>
#include <set>

#include "converter/graph/edit.h"
#include "pruning/xnnpack_rules.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

// Writes a copy of a graph in which some nodes have their qualifying form.
class Rewriter {
 public:
  // `wanted` is given each node's first output, which keeps its id.
  Rewriter(const Subgraph& graph, const std::function<bool(TensorId)>& wanted)
      : result(graph), graph_(graph), rules_(graph) {
    result.nodes.clear();
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
      Node node = graph.nodes[id];
      if (!node.outputs.empty() && wanted(node.outputs[0])) {
        if (node.op == Op::AVERAGE_POOL_2D) average_by_mean(node);
        if (const std::optional<int32_t> amount = rules_.required_padding(id))
          pad(id, *amount, node);
      }
      result.nodes.push_back(std::move(node));
    }
  }

  Subgraph result;
  XnnpackTarget target;

 private:
  TensorId add_ints(const Node& node, std::string_view role, Shape shape,
                    std::vector<int32_t> values) {
    return result.add_tensor(
        Tensor::constant({DataType::kInt32, std::move(shape), Buffer::adopt(std::move(values))},
                         fmt::format("{}/{}", graph_.name_of(node), role)));
  }

  void average_by_mean(Node& node) {
    const Tensor& input = graph_.tensors[node.inputs[0]];
    const Geometry g = pooling_geometry(node, input.shape);
    const Shape signature = input.signature();
    if (g.height.size != g.height.input || g.width.size != g.width.input ||
        g.height.output * g.width.output != 1 || node.activation() != Activation::NONE ||
        signature[1] == kDynamic || signature[2] == kDynamic)
      return;
    target.changes.push_back(graph_.describe(node) + " became a MEAN");
    node = {Op::MEAN,
            {node.inputs[0], add_ints(node, "axes", {2}, {1, 2})},
            node.outputs,
            Options::make(fb::CreateReduceOptions, true)};
  }

  void pad(NodeId id, int32_t amount, Node& node) {
    const auto [amounts, old_pad] = rules_.padding_of(id);
    const TensorId source = (old_pad == kAbsent ? node : graph_.nodes[old_pad]).inputs[0];
    const Geometry g = rules_.geometry_of(id);
    const int32_t stride = g.width.stride;
    Tensor padded = graph_.tensors[source];
    const bool keeps_size = (padded.shape[1] - 1) / stride + 1 == g.height.output &&
                            (padded.shape[2] - 1) / stride + 1 == g.width.output;
    if (!keeps_size ||
        (std::ranges::count(amounts, amount) == 4 && (old_pad != kAbsent || stride == 1)))
      return;
    // With the size fixed, the padding at the top and left says where the windows lie.
    const Shape signature = padded.signature();
    const bool moves = amounts[0] != amount || amounts[2] != amount || signature[1] == kDynamic ||
                       signature[2] == kDynamic;
    target.changes_numbers = target.changes_numbers || moves;
    target.changes.push_back(fmt::format("{} is now padded by {} on every side{}",
                                         graph_.describe(node), amount,
                                         moves ? ", which moves its windows" : ""));
    padded.name = graph_.name_of(node) + "/padded";
    padded.shape[1] += 2 * amount;
    padded.shape[2] += 2 * amount;
    node.inputs[0] = result.add_tensor(std::move(padded));
    const TensorId sides =
        add_ints(node, "padding", {4, 2}, {0, 0, amount, amount, amount, amount, 0, 0});
    result.nodes.push_back({Op::PAD, {source, sides}, {node.inputs[0]}});
    node.options = node.op == Op::CONV_2D
                       ? Options::make(fb::CreateConv2DOptions, Padding::VALID, stride, stride,
                                       node.activation(), 1, 1, 0)
                       : Options::make(fb::CreateDepthwiseOptions, Padding::VALID, stride, stride,
                                       1, node.activation(), 1, 1);
  }

  const Subgraph& graph_;
  XnnpackRules rules_;
};

// A PAD that nothing reads any more would count as a reader outside the region.
void drop_unread_pads(Subgraph& graph) {
  const auto consumers = graph.consumers();
  std::erase_if(graph.nodes, [&](const Node& node) {
    return node.op == Op::PAD && consumers[node.outputs[0]].empty() &&
           std::ranges::count(graph.outputs, node.outputs[0]) == 0;
  });
}

bool can_qualify(const XnnpackRegion& region) {
  return region.broken.empty() && !region.pointwise.empty();
}

[[noreturn]] void explain_failure(const Subgraph& graph) {
  constexpr size_t kMostListed = 5;
  std::vector<std::string> reasons;
  for (const auto& [node, rule, reason] : XnnpackVerdict::of(graph).broken) {
    if (rule == "sparsity" || rule == "storage") continue;
    reasons.push_back(node == kAbsent ? reason : graph.describe(graph.nodes[node]) + ": " + reason);
  }
  if (reasons.empty()) reasons.emplace_back("it has no 1x1 convolutions there");
  fail(
      "XNNPACK could not run this model sparse, however it were pruned:\n  {}\nPrune it without "
      "--target, and run it on Pare's simd backend",
      join(reasons, "\n  ", kMostListed));
}

}  // namespace

XnnpackTarget rewrite_for_xnnpack(Model& model) {
  // A trial with every rewrite shows which of them are of use.
  Subgraph trial = Rewriter(model.main(), [](TensorId) { return true; }).result;
  drop_unread_pads(trial);
  std::set<TensorId> useful;
  for (const XnnpackRegion& region : XnnpackRules(trial).regions()) {
    if (!can_qualify(region)) continue;
    for (const NodeId id : region.nodes) useful.insert(trial.nodes[id].outputs[0]);
  }
  if (useful.empty()) explain_failure(trial);

  Rewriter rewriter(model.main(), [&](TensorId output) { return useful.contains(output); });
  XnnpackTarget target = std::move(rewriter.target);
  model.main() = std::move(rewriter.result);
  tidy(model);
  for (const XnnpackRegion& region : XnnpackRules(model.main()).regions()) {
    if (can_qualify(region))
      target.layers.insert(target.layers.end(), region.pointwise.begin(), region.pointwise.end());
  }
  std::ranges::sort(target.layers);
  return target;
}

}  // namespace pare
