#include "quantizer/saturation.h"

#include <cmath>

#include "quantizer/rules.h"
#include "runtime/ops/arithmetic.h"

namespace pare {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr Range kEverything{-kInfinity, kInfinity};
// e to the minus this is under half a step of an 8-bit probability.
constexpr float kNegligibleExponent = 6.5F;
// The grid of LOG_SOFTMAX ends this far below zero.
constexpr float kLogSoftmaxDepth = 16;
// Other inputs will have lower maxima than the samples had: by this share of the greatest.
constexpr float kMargin = 0.25F;
// Winners beyond a gap of this ratio come from rows that were masked as a whole.
constexpr float kGapRatio = 16;
// A mask's values that are not zero lie within this ratio.
constexpr float kMaskRatio = 8;

Range negated(const Range& range) { return {-range.max, -range.min}; }
Range intersection(const Range& a, const Range& b) {
  const Range both{std::max(a.min, b.min), std::min(a.max, b.max)};
  return both.empty() ? a : both;
}
Range divided(const Range& range, float divisor) {
  const Range quotient{range.min / std::abs(divisor), range.max / std::abs(divisor)};
  return divisor < 0 ? negated(quotient) : quotient;
}

// The bins' values, greatest first.
std::vector<float> values_in(const std::vector<uint32_t>& histogram, float sign) {
  std::vector<float> values;
  for (size_t bin = 0; bin < histogram.size(); ++bin) {
    const float centre = TensorStatistics::bin_centre(bin);
    if (histogram[bin] > 0 && std::isfinite(centre))
      values.push_back(std::isnormal(centre) ? sign * centre : 0);
  }
  std::ranges::sort(values, std::greater());
  return values;
}

// The least of the rows' maxima, or with a sign of -1 that of the negated values.
float weakest_winner(const TensorStatistics& seen, float sign) {
  const std::vector<float> winners = values_in(seen.winners, sign);
  if (winners.empty()) return -kInfinity;
  float weakest = winners[0];
  for (const float winner : winners) {
    const float size = std::max(std::abs(winners[0]), std::abs(weakest));
    if (winner < -std::max(kLeastSentinel, kGapRatio * size)) break;
    weakest = winner;
  }
  return weakest - TensorStatistics::kBinRadius * std::abs(weakest);
}

// The rules, by op.
class OperandBounds {
 public:
  OperandBounds(const Subgraph& graph, const std::vector<TensorStatistics>& statistics)
      : graph_(graph), statistics_(statistics), producers_(graph.producers()) {}

  // `result` is the interval for the node's outputs.
  Range of(const Node& node, size_t slot, Range result, bool is_quantized) const {
    const TensorId operand = node.inputs[slot];
    if (node.activation() > Activation::RELU6) return kEverything;
    result = within(result, node.activation());
    switch (node.op) {
      case Op::SOFTMAX:
        return of_softmax(node);
      case Op::LOG_SOFTMAX:
        return {weakest_winner(statistics_[operand], 1) - kLogSoftmaxDepth, kInfinity};
      case Op::ARG_MAX:
        return of_losers(operand, 1);
      case Op::ARG_MIN:
        return negated(of_losers(operand, -1));
      case Op::LOGISTIC:
      case Op::TANH:
        return {-kNegligibleExponent, kNegligibleExponent};
      case Op::ELU:
        return {-kNegligibleExponent, kInfinity};
      case Op::EXP:
        if (!is_quantized) return kEverything;
        return {std::min(seen(operand).max, std::log(result.max)) - 2 * kNegligibleExponent,
                kInfinity};
      case Op::RELU:
        return within(result, Activation::RELU);
      case Op::RELU6:
        return within(result, Activation::RELU6);
      case Op::MAXIMUM:
      case Op::MAX_POOL_2D:
      case Op::REDUCE_MAX:
        return intersection(result, {with_margin(seen(node.outputs[0])).min, kInfinity});
      case Op::MINIMUM:
      case Op::REDUCE_MIN:
        return intersection(result, {-kInfinity, with_margin(seen(node.outputs[0])).max});
      case Op::TOPK_V2:
        return {with_margin(seen(node.outputs[0])).min, kInfinity};
      case Op::ADD:
      case Op::SUB:
        return of_term(node, slot, result);
      case Op::MUL:
        return of_factor(node, slot, result);
      case Op::AVERAGE_POOL_2D:
      case Op::RESIZE_BILINEAR:
        return kEverything;
      default:
        return find_rule(node.op) && find_rule(node.op)->shares_grid() ? result : kEverything;
    }
  }

  // For k * mask - k: the bound on the size of both constants, given that of the difference.
  std::optional<float> cancelling_size(const Node& node, const Range& result) const {
    if (node.op != Op::ADD && node.op != Op::SUB) return {};
    for (const size_t slot : {0, 1}) {
      const TensorId product = node.inputs[slot];
      const std::optional<float> offset = uniform_value(node.inputs[1 - slot]);
      if (!offset || std::abs(*offset) < kLeastSentinel || producers_[product] == kAbsent) continue;
      const Node& maker = graph_.nodes[producers_[product]];
      const float cancelled = node.op == Op::ADD ? -*offset : *offset;
      const auto scales_mask = [&](size_t factor) {
        const TensorId mask = maker.inputs[1 - factor];
        return uniform_value(maker.inputs[factor]) == cancelled && seen(mask).max == 1 &&
               mask_value(mask) == 1;
      };
      if (maker.op != Op::MUL || !(scales_mask(0) || scales_mask(1))) continue;
      const bool is_negative = (*offset < 0) != (node.op == Op::SUB && slot == 0);
      return std::abs(is_negative ? result.min : result.max);
    }
    return {};
  }

 private:
  Range seen(TensorId id) const {
    const Tensor& tensor = graph_.tensors[id];
    const Range range =
        tensor.is_constant() ? Range::of(tensor.data.as<float>()) : statistics_[id].range();
    return range.empty() ? kEverything : range;
  }
  std::optional<float> uniform_value(TensorId id) const {
    const Range range = seen(id);
    if (!graph_.tensors[id].is_constant() || range.min != range.max) return {};
    return range.min;
  }
  // The value nearest to zero, of a constant whose values have one sign.
  std::optional<float> least_factor(TensorId id) const {
    const Range range = seen(id);
    if (!graph_.tensors[id].is_constant() || (range.min < 0 && range.max > 0)) return {};
    return range.max > 0 ? range.min : range.max;
  }
  static Range within(const Range& result, Activation activation) {
    const Clamp clamp = Clamp::of(activation);
    return intersection(result, {clamp.min, clamp.max});
  }
  static Range with_margin(const Range& range) {
    const float margin = range.peak() > 0 ? kMargin * range.peak() : kInfinity;
    return {range.min - margin, range.max + margin};
  }

  // Even a whole row of such logits must weigh nothing beside its winner.
  Range of_softmax(const Node& node) const {
    const float beta = node.options.as<fb::SoftmaxOptions>().beta();
    const TensorStatistics& logits = statistics_[node.inputs[0]];
    if (!(beta > 0)) return kEverything;
    const float depth = kNegligibleExponent + std::log(static_cast<float>(logits.longest_row + 1));
    return {weakest_winner(logits, 1) - depth / beta, kInfinity};
  }

  Range of_losers(TensorId id, float sign) const {
    const float best = sign > 0 ? seen(id).max : -seen(id).min;
    return {with_margin({weakest_winner(statistics_[id], sign), best}).min, kInfinity};
  }

  // A term may stop where the other one can no longer bring the sum back.
  Range of_term(const Node& node, size_t slot, const Range& result) const {
    if (const std::optional<float> size = cancelling_size(node, result)) return {-*size, *size};
    const Range other = seen(node.inputs[1 - slot]);
    const Range added = node.op == Op::SUB && slot == 0 ? negated(other) : other;
    const Range term{std::isinf(result.min) ? -kInfinity : result.min - added.max,
                     std::isinf(result.max) ? kInfinity : result.max - added.min};
    return node.op == Op::SUB && slot == 1 ? negated(term) : term;
  }

  // The value that a mask has where it is not zero, at its least. Nothing if it is no mask.
  std::optional<float> mask_value(TensorId id) const {
    const Range range = seen(id);
    if (range.peak() == 0) return 1;
    if (graph_.tensors[id].is_constant() || (range.min < 0 && range.max > 0)) return {};
    const float sign = range.max > 0 ? 1 : -1;
    std::vector<float> values = values_in(statistics_[id].histogram, sign);
    std::erase(values, 0.0F);
    const bool is_whole = values.empty() || values.back() >= range.peak();
    const float least =
        is_whole ? range.peak() : values.back() * (1 - TensorStatistics::kBinRadius);
    if (kMaskRatio * least < range.peak()) return {};
    return sign * least;
  }

  Range of_factor(const Node& node, size_t slot, const Range& result) const {
    const TensorId other = node.inputs[1 - slot];
    if (graph_.tensors[node.inputs[slot]].is_constant()) {
      const std::optional<float> mask = mask_value(other);
      if (!mask || seen(node.inputs[slot]).peak() < kLeastSentinel) return kEverything;
      if (seen(other).peak() > 0) return divided(result, *mask);
      // No sample was masked, so the mask's sign is not known.
      const float size = std::min(std::abs(result.min), std::abs(result.max));
      return size > 0 ? Range{-size, size} : kEverything;
    }
    const std::optional<float> factor = least_factor(other);
    if (!factor || !std::isnormal(*factor)) return kEverything;
    // A sentinel is itself cut down, so its mask must stay whole.
    if (std::abs(*factor) >= kLeastSentinel && mask_value(node.inputs[slot])) return kEverything;
    return divided(result, *factor);
  }

  const Subgraph& graph_;
  const std::vector<TensorStatistics>& statistics_;
  std::vector<NodeId> producers_;
};

}  // namespace

Saturation::Saturation(const Subgraph& graph, const NodeRecipes& recipes,
                       const std::vector<TensorStatistics>& statistics)
    : operands_(graph.nodes.size()), tensors_(graph.tensors.size()) {
  const OperandBounds bounds(graph, statistics);
  for (const TensorId id : graph.outputs) tensors_[id] = kEverything;
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const Node& node = graph.nodes[id];
    Range result;
    for (const TensorId output : float_tensors(graph, node.outputs))
      result.include(tensors_[output]);
    if (result.empty()) result = kEverything;
    operands_[id].assign(node.inputs.size(), kEverything);
    // These read only the shape.
    if (node.op == Op::SHAPE || node.op == Op::RANK) continue;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const TensorId input = node.inputs[slot];
      if (input == kAbsent || graph.tensors[input].type != DataType::kFloat32) continue;
      Range bound = bounds.of(node, slot, result, recipes.is_quantized(id));
      if (!(bound.min <= bound.max) || bound.min == kInfinity || bound.max == -kInfinity)
        bound = kEverything;
      // Every grid holds zero.
      bound.include(0);
      operands_[id][slot] = bound;
      tensors_[input].include(bound);
    }
  }
  for (Range& range : tensors_) {
    if (range.empty()) range = kEverything;
  }
}

}  // namespace pare
