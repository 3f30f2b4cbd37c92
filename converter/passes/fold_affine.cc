// Multiplying or adding a constant moves into the weights of a neighbouring layer, or merges with
// another such step. This is what folds batch norm, and fuses biases.
#include <algorithm>
#include <bit>
#include <cmath>

#include "converter/passes/passes.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

// A value that has an offset taken from it may be near that offset, and vary far less. Moving the
// offset past a sum or a factor then leaves a rounding error of the offset's size, so an offset
// moves only if it is this small, both before and after.
constexpr float kLargestMovedOffset = 8;

// Infinite unless `k` is a constant of finite values.
float largest_magnitude(Wire k) {
  if (!k.is_constant()) return INFINITY;
  // Without their signs, floats are ordered as their bits are, with NaN last. That loop vectorizes.
  int32_t largest = 0;
  for (const int32_t bits : k.tensor().data.as<int32_t>())
    largest = std::max(largest, bits & INT32_MAX);
  return std::bit_cast<float>(std::min(largest, std::bit_cast<int32_t>(INFINITY)));
}

bool can_move(Wire offset) { return largest_magnitude(offset) <= kLargestMovedOffset; }

// Whether a product of constants has neither overflowed nor lost its digits to underflow.
bool is_in_range(Wire product) {
  constexpr float kSmallest = 0x1p-100F;
  const float largest = largest_magnitude(product);
  return std::isfinite(largest) && largest >= kSmallest;
}

// x * factor + offset, of which one part is absent.
struct Step {
  Wire x;
  Wire factor;
  Wire offset;

  Wire constant() const { return factor ? factor : offset; }

  // Nothing if `result` is not such a step, or if the constant widens `x`.
  static std::optional<Step> of(Wire result) {
    const Node* node = result.producer();
    if (!node || result.type() != DataType::kFloat32 || node->inputs.size() != 2)
      return std::nullopt;
    const bool commutes = node->op == Op::ADD || node->op == Op::MUL;
    const size_t side = commutes && result.in(0).is_constant() ? 1 : 0;
    const Wire x = result.in(side);
    const Wire k = result.in(1 - side);
    if ((!commutes && node->op != Op::SUB && node->op != Op::DIV) || !k.is_constant() ||
        x.shape() != result.shape())
      return std::nullopt;
    const Step step = node->op == Op::MUL   ? Step{x, k}
                      : node->op == Op::DIV ? Step{x, 1 / k}
                                            : Step{x, {}, node->op == Op::ADD ? k : -k};
    // Distributing an infinity would make NaNs.
    return is_finite(step.constant()) ? std::optional(step) : std::nullopt;
  }

  static bool is_finite(Wire k) { return std::isfinite(largest_magnitude(k)); }

  // Whether the constant has one value, or one for each index of the last axis.
  bool is_per_channel() const {
    const int64_t size = element_count(constant().shape());
    return size == 1 || size == constant().dim(-1);
  }
};

// Nothing unless a layer with constant float weights and bias makes `result`.
std::optional<LayerSlots> constant_layer(Wire result) {
  if (!result.producer()) return std::nullopt;
  const std::optional<LayerSlots> slots = LayerSlots::of(result.producer()->op);
  if (!slots) return std::nullopt;
  const Wire weights = result.in(slots->weights);
  const Wire bias = result.in(slots->bias);
  const bool is_constant = weights.is_constant() && (!bias || bias.is_constant());
  return is_constant && weights.type() == DataType::kFloat32 ? slots : std::nullopt;
}

Wire scaled_along(Wire weights, int axis, Wire factors) {
  Shape shape(weights.rank(), 1);
  shape[normalize_axis(axis, weights.rank())] = -1;
  return weights * reshape(factors, shape);
}

template <typename Test>
bool any_node(const Builder& builder, const Test& test) {
  for (NodeId id = 0; id < builder.node_count(); ++id) {
    if (builder.node(id) && test(*builder.node(id))) return true;
  }
  return false;
}

// Whether a node reads the same bytes through another tensor, as a reshaped weight does.
bool has_alias(Wire weights) {
  constexpr size_t kLeastBytes = 4096;  // a smaller copy is not worth the search
  const Buffer& data = weights.tensor().data;
  const auto is_alias = [&](TensorId id) {
    return id != kAbsent && id != weights.id() &&
           Wire(weights.builder(), id).tensor().data.data() == data.data();
  };
  return data.size() >= kLeastBytes && any_node(weights.builder(), [&](const Node& node) {
           return std::ranges::any_of(node.inputs, is_alias);
         });
}

// Whether `x` is rounded to a whole number, which its last digit can change by one.
bool is_rounded(Wire x) {
  return any_node(x.builder(), [&](const Node& node) {
    if (node.op != Op::FLOOR && node.op != Op::CEIL && node.op != Op::CAST) return false;
    Wire operand(x.builder(), node.inputs[0]);
    while (operand.is(Op::RESHAPE) || operand.is(Op::TRANSPOSE)) operand = operand.in(0);
    return operand == x;
  });
}

// Scaling shared weights would store them twice.
bool is_own(Wire weights) { return weights.has_one_use() && !has_alias(weights); }

// Weights that were trained for 8 bits leave their grid if they are scaled.
bool is_on_grid(Wire weights) { return !weights.tensor().quantization.min.empty(); }

// Training gave no range to what lies between a layer and its batch norm, so that is folded even
// into trained weights. Each channel keeps its levels.
bool takes_output_factors(Wire weights, Wire factors) {
  return is_own(weights) && (!is_on_grid(weights) || element_count(factors.shape()) > 1);
}

Wire with_activation_of(Wire result, Wire layer, const Wires& operands) {
  return reemit(layer, operands,
                layer.producer()->options.with_activation(result.producer()->activation()));
}

Wire into_layer_before(Wire result, const Step& step) {
  const std::optional<LayerSlots> layer = constant_layer(step.x);
  if (!layer || !step.x.is_private(step.x.producer()->op) || !step.is_per_channel()) return {};
  Wires operands = step.x.operands();
  operands.resize(layer->bias + 1);
  Wire& bias = operands.back();
  const Wire k = reshape(step.constant(), {-1});
  if (step.offset) {
    bias = bias ? bias + k : broadcast_to(k, ints(k, {operands[1].dim(layer->channel_axis)}));
  } else if (takes_output_factors(operands[1], k) && !(result.is(Op::DIV) && is_rounded(result))) {
    operands[1] = scaled_along(operands[1], layer->channel_axis, k);
    if (bias) bias = bias * k;
    if (!is_in_range(operands[1]) || (bias && !Step::is_finite(bias))) return {};
  } else {
    return {};
  }
  return with_activation_of(result, step.x, operands);
}

// Padding adds zeros, so only a factor passes into a convolution. A dense layer takes an offset
// too.
Wire into_layer_after(Wire result) {
  const std::optional<LayerSlots> layer = constant_layer(result);
  const Op op = result.producer()->op;
  if (!layer || (op != Op::CONV_2D && op != Op::FULLY_CONNECTED)) return {};
  const Wire input = result.in(0);
  const Wire weights = result.in(1);
  if (!input.producer() || !input.is_private(input.producer()->op) || input.rank() == 0 ||
      input.dim(-1) != weights.dim(-1))
    return {};
  const std::optional<Step> step = Step::of(input);
  if (!step || !step->is_per_channel()) return {};
  const Wire k = reshape(step->constant(), {-1});
  if (step->factor) {
    const Wire scaled =
        is_own(weights) && !is_on_grid(weights) ? scaled_along(weights, -1, k) : Wire();
    return is_in_range(scaled) ? reemit(result, {step->x, scaled, result.in(2)}) : Wire();
  }
  if (op != Op::FULLY_CONNECTED || !can_move(k) || !can_move(weights * k)) return {};
  const Wire shift = reduce(Op::SUM, weights * k, {1});
  return reemit(result, {step->x, weights, result.in(2) ? result.in(2) + shift : shift});
}

// Not if one offset would vanish beside the other, as an epsilon does, or is large.
bool can_add(Wire a, Wire b) {
  constexpr float kWidestRatio = 4096;
  const Wires ratios = {a / b, b / a};
  for (const Wire& ratio : ratios) {
    if (!ratio.is_constant() ||
        !std::ranges::all_of(ratio.values().to_vector<float>(), [](float value) {
          return !std::isfinite(value) || std::abs(value) <= kWidestRatio;
        }))
      return false;
  }
  return can_move(a) && can_move(b);
}

Wire merge_steps(Wire result, const Step& step) {
  const Wire inner = step.x;
  if (!inner.producer() || !inner.is_private(inner.producer()->op) ||
      result.producer()->activation() != Activation::NONE)
    return {};
  // A quotient may be about to be rounded down, which a product with the reciprocal would upset.
  if (result.is(Op::DIV)) return {};
  const std::optional<Step> first = Step::of(inner);
  if (!first) return {};
  const auto fits = [&](Wire merged) {
    return Step::is_finite(merged) &&
           element_count(merged.shape()) <= std::max(element_count(step.constant().shape()),
                                                     element_count(first->constant().shape()));
  };
  if (step.factor && first->factor && fits(first->factor * step.factor) &&
      is_in_range(first->factor * step.factor))
    return first->x * (first->factor * step.factor);
  if (step.offset && first->offset && fits(first->offset + step.offset) &&
      can_add(first->offset, step.offset))
    return first->x + (first->offset + step.offset);
  // In (x * a + b) * c, the factors merge once c has moved past b.
  if (step.factor && first->offset && first->x.is_private(Op::MUL) && Step::of(first->x) &&
      fits(first->offset * step.factor) && can_move(first->offset) &&
      can_move(first->offset * step.factor)) {
    return first->x * step.factor + first->offset * step.factor;
  }
  return {};
}

}  // namespace

Wire fold_affine(Wire result) {
  const std::optional<Step> step = Step::of(result);
  if (!step) return into_layer_after(result);
  const Wire folded = into_layer_before(result, *step);
  return folded ? folded : merge_steps(result, *step);
}

}  // namespace pare
