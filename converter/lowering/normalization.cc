#include <algorithm>
#include <cmath>

#include "converter/building/batch_norm.h"
#include "converter/building/math.h"
#include "converter/lowering/program.h"
#include "converter/lowering/spatial.h"

namespace pare {
namespace {

Lowered lower_batch_norm(const Call& c) {
  const Wire x = to_channels_last(c, c[0]);
  const float epsilon = c.attr.real("epsilon", 1e-4F);
  if (!c.attr.flag("is_training", true))
    return Wires{from_channels_last(c, batch_norm(x, c[3], c[4], c[1], c[2], epsilon)), c[3], c[4]};
  // Keras spells layer normalization this way, with constant gains of one.
  if (c[1].uniform_value() != 1 && c[1].is_constant()) {
    c.program.warn_once(
        "a batch norm is in training mode, and uses each batch's own statistics. For inference, "
        "export the graph with training off");
  }
  const Ints axes = sequence(x.rank() - 1);
  const Wire mean = reduce(Op::MEAN, x, axes);
  const Wire variance = reduce(Op::MEAN, binary(Op::SQUARED_DIFFERENCE, x, mean), axes);
  const Wire y = from_channels_last(c, batch_norm(x, mean, variance, c[1], c[2], epsilon));
  if (c.attr.real("exponential_avg_factor", 1) != 1) return y;
  const Wire count =
      cast(reduce(Op::REDUCE_PROD, slice(shape_of(x), 0, 0, -1), {0}), DataType::kFloat32);
  return Wires{y, mean, variance * (count / maximum(count - 1, 1))};
}

Wires cross_entropy(Wire logits, Wire targets) {
  return {-reduce(Op::SUM, targets * unary(Op::LOG_SOFTMAX, logits), {-1}),
          math::softmax(logits) - targets};
}

}  // namespace

std::vector<Rule> normalization_rules() {
  return {
      {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", lower_batch_norm},
      {"BatchNormWithGlobalNormalization",
       [](const Call& c) -> Lowered {
         const Wire gain = c.attr.flag("scale_after_normalization") ? c[4] : scalar(c[0], 1);
         return batch_norm(c[0], c[1], c[2], gain, c[3], c.attr.at("variance_epsilon").f());
       }},
      {"Softmax", [](const Call& c) -> Lowered { return math::softmax(c[0]); }},
      {"LogSoftmax", [](const Call& c) -> Lowered { return unary(Op::LOG_SOFTMAX, c[0]); }},
      {"LRN",
       [](const Call& c) -> Lowered {
         return emit(Op::LOCAL_RESPONSE_NORMALIZATION, {c[0]},
                     Options::make(fb::CreateLocalResponseOptions,
                                   c.attr.integer("depth_radius", 5), c.attr.real("bias", 1),
                                   c.attr.real("alpha", 1), c.attr.real("beta", 0.5F)));
       }},
      {"L2Loss",
       [](const Call& c) -> Lowered {
         return reduce(Op::SUM, c[0] * c[0], sequence(c[0].rank())) * 0.5;
       }},
      {"SoftmaxCrossEntropyWithLogits",
       [](const Call& c) -> Lowered { return cross_entropy(c[0], c[1]); }},
      {"SparseSoftmaxCrossEntropyWithLogits",
       [](const Call& c) -> Lowered {
         return cross_entropy(c[0],
                              cast(equal(expand_dims(c.index(1), -1), iota(size_along(c[0], -1))),
                                   DataType::kFloat32));
       }},
  };
}

}  // namespace pare
