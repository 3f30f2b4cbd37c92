// Multiplying or adding a constant moves into the weights of a neighbouring layer, or merges with
// another such step. This is what folds batch norm, and fuses biases.
#include <algorithm>
#include <cmath>

#include "converter/passes/passes.h"

namespace pare {
namespace {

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

  static bool is_finite(Wire k) {
    return k.is_constant() && std::ranges::all_of(k.tensor().data.as<float>(),
                                                  [](float value) { return std::isfinite(value); });
  }

  // Whether the constant has one value, or one for each index of the last axis.
  bool is_per_channel() const {
    const int64_t size = element_count(constant().shape());
    return size == 1 || size == constant().dim(-1);
  }
};

// Where a layer keeps its bias, and which axis of its weights counts output channels.
struct Layer {
  size_t bias_operand;
  int channel_axis;

  static std::optional<Layer> of(Wire result) {
    if (!result.producer() || !result.in(1).is_constant() ||
        result.in(1).type() != DataType::kFloat32)
      return std::nullopt;
    std::optional<Layer> layer;
    const Op op = result.producer()->op;
    if (op == Op::CONV_2D || op == Op::FULLY_CONNECTED) layer = {2, 0};
    if (op == Op::DEPTHWISE_CONV_2D || op == Op::CONV_3D) layer = {2, -1};
    if (op == Op::TRANSPOSE_CONV) layer = {3, 0};
    return layer &&
                   (!result.in(layer->bias_operand) || result.in(layer->bias_operand).is_constant())
               ? layer
               : std::nullopt;
  }
};

Wire scaled_along(Wire weights, int axis, Wire factors) {
  Shape shape(weights.rank(), 1);
  shape[normalize_axis(axis, weights.rank())] = -1;
  return weights * reshape(factors, shape);
}

// Scaling shared weights would store them twice, and scaling trained 8-bit ones would leave their
// grid.
bool can_scale(Wire weights) {
  return weights.has_one_use() && weights.tensor().quantization.min.empty();
}

Wire with_activation_of(Wire result, Wire layer, const Wires& operands) {
  return reemit(layer, operands,
                layer.producer()->options.with_activation(result.producer()->activation()));
}

Wire into_layer_before(Wire result, const Step& step) {
  const std::optional<Layer> layer = Layer::of(step.x);
  if (!layer || !step.x.is_private(step.x.producer()->op) || !step.is_per_channel()) return {};
  Wires operands = step.x.operands();
  operands.resize(layer->bias_operand + 1);
  Wire& bias = operands.back();
  const Wire k = reshape(step.constant(), {-1});
  if (step.offset) {
    bias = bias ? bias + k : broadcast_to(k, ints(k, {operands[1].dim(layer->channel_axis)}));
  } else if (can_scale(operands[1])) {
    operands[1] = scaled_along(operands[1], layer->channel_axis, k);
    if (bias) bias = bias * k;
    if (!Step::is_finite(operands[1])) return {};
  } else {
    return {};
  }
  return with_activation_of(result, step.x, operands);
}

// Padding adds zeros, so only a factor passes into a convolution. A dense layer takes an offset
// too.
Wire into_layer_after(Wire result) {
  const std::optional<Layer> layer = Layer::of(result);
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
  if (step->factor)
    return can_scale(weights)
               ? reemit(result, {step->x, scaled_along(weights, -1, k), result.in(2)})
               : Wire();
  // A large offset is better subtracted first than cancelled within the sum.
  constexpr float kLargestOffset = 256;
  if (op != Op::FULLY_CONNECTED ||
      std::ranges::any_of(k.tensor().data.as<float>(),
                          [](float value) { return std::abs(value) > kLargestOffset; }))
    return {};
  const Wire shift = reduce(Op::SUM, weights * k, {1});
  return reemit(result, {step->x, weights, result.in(2) ? result.in(2) + shift : shift});
}

// Not if one offset would vanish beside the other, as an epsilon does, or is so large that adding
// it is a way to round.
bool can_add(Wire a, Wire b) {
  constexpr float kWidestRatio = 4096;
  if (!is_float(a.type())) return true;
  for (const Wire& ratio : {a / b, b / a, a, b}) {
    if (!ratio.is_constant() ||
        !std::ranges::all_of(ratio.values().to_vector<float>(), [](float value) {
          return !std::isfinite(value) || std::abs(value) <= kWidestRatio;
        }))
      return false;
  }
  return true;
}

Wire merge_steps(Wire result, const Step& step) {
  const Wire inner = step.x;
  if (!inner.producer() || !inner.is_private(inner.producer()->op) ||
      result.producer()->activation() != Activation::NONE)
    return {};
  const std::optional<Step> first = Step::of(inner);
  if (!first) return {};
  const auto fits = [&](Wire merged) {
    return Step::is_finite(merged) &&
           element_count(merged.shape()) <= std::max(element_count(step.constant().shape()),
                                                     element_count(first->constant().shape()));
  };
  if (step.factor && first->factor && fits(first->factor * step.factor))
    return first->x * (first->factor * step.factor);
  if (step.offset && first->offset && fits(first->offset + step.offset) &&
      can_add(first->offset, step.offset))
    return first->x + (first->offset + step.offset);
  // In (x * a + b) * c, the factors merge once c has moved past b.
  if (step.factor && first->offset && first->x.is_private(Op::MUL) && Step::of(first->x) &&
      fits(first->offset * step.factor)) {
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
