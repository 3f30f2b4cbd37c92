#include "quantizer/sentinels.h"

#include <cmath>
#include <map>

#include "quantizer/rules.h"
#include "quantizer/saturation.h"

namespace pare {
namespace {

// A tensor is cut only if that gains two bits. Short of that, room for other inputs is worth more.
constexpr float kLeastNarrowing = 4;

Range clamped(const Range& range, const Range& bound) {
  return {std::clamp(range.min, bound.min, bound.max), std::clamp(range.max, bound.min, bound.max)};
}

bool is_worth_cutting(Range range, const Range& bound) {
  range.include(0);
  const Range cut = clamped(range, bound);
  return std::isfinite(cut.width()) && range.width() > kLeastNarrowing * cut.width();
}

class SentinelCutter {
 public:
  SentinelCutter(Subgraph& graph, const NodeRecipes& recipes,
                 std::vector<TensorStatistics>& statistics)
      : graph_(graph),
        recipes_(recipes),
        statistics_(statistics),
        saturation_(graph, recipes, statistics),
        has_sentinel_(graph.tensors.size()) {}

  std::vector<TensorId> run() && {
    for (const TensorId id : float_tensors(graph_, graph_.inputs)) cut_activation(id, false);
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const bool passes_sentinel = find_sentinels(id);
      for (const TensorId output : float_tensors(graph_, graph_.nodes[id].outputs))
        cut_activation(output, passes_sentinel);
    }
    for (const auto& [id, cut] : constants_) cut_constant(id, cut);
    statistics_.resize(graph_.tensors.size());
    return std::move(changed_);
  }

 private:
  // The readers of a constant that can do with less of it. They get one copy between them.
  struct ConstantCut {
    Range bound;
    std::vector<std::pair<NodeId, size_t>> readers;
  };

  // Whether the node can pass a sentinel on, whether or not it did for a sample.
  bool find_sentinels(NodeId id) {
    const Node& node = graph_.nodes[id];
    const OpRule* rule = find_rule(node.op);
    bool found = false;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const TensorId input = node.inputs[slot];
      if (input == kAbsent || graph_.tensors[input].type != DataType::kFloat32) continue;
      if (!graph_.tensors[input].is_constant()) {
        found = found || has_sentinel_[input];
        continue;
      }
      Range bound = saturation_.of_operand(id, slot);
      // What is picked beside the constant shares its grid, so it may as well reach as far.
      for (const TensorId other : float_tensors(graph_, node.inputs)) {
        if (rule && rule->shares_grid()) bound.include(statistics_[other].range());
      }
      const Range values = Range::of(graph_.tensors[input].data.as<float>());
      // A bound that is left in float costs nothing, and must hold for any input.
      const bool is_float_bound =
          !recipes_.is_quantized(id) && (node.op == Op::MAXIMUM || node.op == Op::MINIMUM);
      if (is_float_bound || !is_worth_cutting(values, bound)) continue;
      constants_[input].bound.include(bound);
      constants_[input].readers.emplace_back(id, slot);
      if (node.op == Op::MUL) make_room_for_mask(node.inputs[1 - slot]);
      found = true;
    }
    constexpr std::array kCarriers = {Op::ADD,   Op::SUB,    Op::MUL,
                                      Op::PADV2, Op::SELECT, Op::SELECT_V2};
    constexpr std::array kAbsorbers = {Op::MAX_POOL_2D, Op::REDUCE_MAX, Op::REDUCE_MIN,
                                       Op::TOPK_V2};
    const bool moves = rule && rule->grid == GridRule::kMoves;
    return found && (std::ranges::count(kCarriers, node.op) > 0 ||
                     (moves && std::ranges::count(kAbsorbers, node.op) == 0));
  }

  // For a mask that no sample set.
  void make_room_for_mask(TensorId id) {
    if (statistics_[id].channels.empty() || statistics_[id].range().peak() > 0) return;
    for (Range& channel : statistics_[id].channels) channel = {-1, 1};
    changed_.push_back(id);
  }

  void cut_activation(TensorId id, bool has_sentinel) {
    TensorStatistics& seen = statistics_[id];
    const Range bound = saturation_.of_tensor(id);
    if (seen.channels.empty() || seen.has_nan) return;
    const bool is_cut = is_worth_cutting(seen.range(), bound);
    if (is_cut) seen.clamp(bound);
    has_sentinel_[id] = has_sentinel && (std::isfinite(bound.min) || std::isfinite(bound.max));
    // Other inputs may be masked where no sample was.
    if (has_sentinel_[id] && !is_cut) {
      for (Range& channel : seen.channels) {
        if (std::isfinite(bound.min)) channel.include(bound.min);
        if (std::isfinite(bound.max)) channel.include(bound.max);
      }
    }
    if (!is_cut && !has_sentinel_[id]) return;
    // A search for the least error would clip the sentinels, which are few.
    seen.histogram.clear();
    changed_.push_back(id);
  }

  void cut_constant(TensorId id, const ConstantCut& cut) {
    std::vector<float> values = graph_.tensors[id].values().to_vector<float>();
    for (float& value : values) value = std::clamp(value, cut.bound.min, cut.bound.max);
    const TensorId copy = graph_.add_tensor(Tensor::constant(
        Array::of(graph_.tensors[id].shape, std::move(values)), graph_.tensors[id].name));
    for (const auto& [node, slot] : cut.readers) graph_.nodes[node].inputs[slot] = copy;
  }

  Subgraph& graph_;
  const NodeRecipes& recipes_;
  std::vector<TensorStatistics>& statistics_;
  Saturation saturation_;
  std::vector<bool> has_sentinel_;
  std::map<TensorId, ConstantCut> constants_;
  std::vector<TensorId> changed_;
};

}  // namespace

std::vector<TensorId> bound_sentinels(Subgraph& graph, const NodeRecipes& recipes,
                                      std::vector<TensorStatistics>& statistics) {
  return SentinelCutter(graph, recipes, statistics).run();
}

bool is_sentinel(const Tensor& tensor) {
  if (!tensor.is_constant()) return false;
  const Range range = Range::of(tensor.data.as<float>());
  return range.min == range.max && range.peak() >= kLeastSentinel;
}

}  // namespace pare
