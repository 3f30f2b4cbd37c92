// The ops behind layers, with their weights as operands.
#include <cmath>

#include "converter/building/batch_norm.h"
#include "converter/building/math.h"
#include "converter/keras/call.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

// Keras's own.
constexpr double kEpsilon = 1e-7;

// Absent if the call leaves it out.
Wire operand(const Call& c, size_t position, std::string_view name) {
  const Setting& value = c.argument(position, name);
  return value.is_null() ? Wire() : cast(c.tensor(value), DataType::kFloat32);
}

Wire image_of(const Call& c) { return c.channels_last(c.real()); }

Results lower_depthwise_op(const Call& c) {
  const Wire x = image_of(c);
  Wire y =
      convolve_depthwise(x, operand(c, 1, "kernel depthwise_kernel"), sliding_of(c, x.rank() - 2));
  if (const Wire pointwise = operand(c, 2, "pointwise_kernel")) {
    const Ints ones(x.rank() - 2, 1);
    y = convolve(y, pointwise, {Padding::VALID, ones, ones});
  }
  return c.in_own_format(y);
}

Results lower_batch_norm_op(const Call& c) {
  const Wire x = c.real();
  const int rank = x.rank() - normalize_axis(c["axis"].integer(), x.rank());
  const auto along_axis = [&](size_t position, std::string_view name, double fallback) {
    const Wire values = operand(c, position, name);
    return values ? with_trailing_axes(values, rank) : scalar(x, fallback);
  };
  return batch_norm(x, along_axis(1, "mean", 0), along_axis(2, "variance", 1),
                    along_axis(4, "scale", 1), along_axis(3, "offset", 0),
                    static_cast<float>(c.number("epsilon", 1e-3)));
}

Results lower_normalize(const Call& c) {
  const Wire x = c.real();
  const Ints axes = c["axis"].is_null() ? sequence(x.rank()) : c["axis"].integers();
  if (!c.layer.is_op) return unit_length(x, axes, c.number("epsilon", 1e-12));
  const double epsilon = c.number("epsilon", kEpsilon);
  const double order = c.number("order", 2);
  if (order == 2) return unit_length(x, axes, epsilon * epsilon);
  return x /
         maximum(binary(Op::POW, reduce(Op::SUM, binary(Op::POW, math::abs(x), order), axes, true),
                        1 / order),
                 epsilon);
}

// Its operands are [batch, steps, heads, depth].
Results lower_attention(const Call& c) {
  const Wire query = c.real();
  require(query.rank() == 4 && query.dim(3) > 0, "its query must have four axes");
  const auto by_heads = [&](Wire x) {
    return move_axis(repeated(x, 2, query.dim(2) / std::max(x.dim(2), 1)), 2, 1);
  };
  const Wire key = by_heads(operand(c, 1, "key"));
  const Setting& given = c.argument(4, "mask");
  Wire mask = given.is_null() ? Wire() : cast(c.tensor(given), DataType::kBool);
  if (c.flag("is_causal")) {
    const Wire causal = causal_mask(size_along(query, 1), size_along(key, 2));
    mask = mask ? both(mask, causal) : causal;
  }
  const Wire scale = operand(c, 5, "scale");
  const Wire scaled = scale ? query * scale : query * (1 / std::sqrt(query.dim(3)));
  return move_axis(attend(by_heads(scaled), key, by_heads(operand(c, 2, "value")), mask, false,
                          operand(c, 3, "bias"))[0],
                   1, 2);
}

template <Op kOp>
Results lower_blocks(const Call& c) {
  require(!c["data_format"].is("NCHW") && !c.channels_first(),
          "it converts only with the channels last. {}", kExportRemedy);
  const int32_t block = c["block_size"].integer();
  return emit(kOp, {c.input()},
              kOp == Op::DEPTH_TO_SPACE ? Options::make(fb::CreateDepthToSpaceOptions, block)
                                        : Options::make(fb::CreateSpaceToDepthOptions, block));
}

// ITU-R BT.601, with TensorFlow's digits.
Results lower_grayscale(const Call& c) {
  const Wire x = c.real();
  const int axis = c.channels_first() ? -3 : -1;
  return reduce(
      Op::SUM,
      x * with_trailing_axes(c.constant(Array::vector<float>({0.2989F, 0.5870F, 0.1140F})), -axis),
      {axis}, true);
}

// A convolution whose filter copies each tap of the window to a channel of its own.
Results lower_patches(const Call& c) {
  const Wire x = image_of(c);
  const Ints sizes = c.per_axis("size", 2, 1);
  Sliding sliding = sliding_of(c, 2);
  if (c["strides"].is_null()) sliding.strides = sizes;
  const Wire taps = iota(size_along(x, -1) * sizes[0] * sizes[1]);
  const Wire identity = cast(equal(expand_dims(taps, 1), taps), DataType::kFloat32);
  return c.in_own_format(
      convolve(x, reshape(identity, {sizes[0], sizes[1], x.dim(-1), -1}), sliding));
}

}  // namespace

std::vector<Kind> network_ops() {
  return {
      {"Conv",
       [](const Call& c) -> Results {
         return c.in_own_format(convolved(c, image_of(c), operand(c, 1, "kernel")));
       }},
      {"ConvTranspose",
       [](const Call& c) -> Results {
         return c.in_own_format(convolved_transposed(c, image_of(c), operand(c, 1, "kernel")));
       }},
      {"DepthwiseConv SeparableConv", lower_depthwise_op},
      {"MaxPool AveragePool", lower_pooling},
      {"AdaptiveMaxPool AdaptiveAveragePool", lower_adaptive_pooling},
      {"BatchNorm", lower_batch_norm_op},
      {"LayerNorm",
       [](const Call& c) -> Results {
         return layer_normalized(c, operand(c, 1, "gamma"), operand(c, 2, "beta"), kEpsilon);
       }},
      {"RMSNorm",
       [](const Call& c) -> Results {
         return rms_normalized(c, operand(c, 1, "scale"), kEpsilon);
       }},
      {"Normalize l2_normalize", lower_normalize},
      {"DotProductAttention", lower_attention},
      {"DepthToSpace", lower_blocks<Op::DEPTH_TO_SPACE>},
      {"SpaceToDepth", lower_blocks<Op::SPACE_TO_DEPTH>},
      {"Resize",
       [](const Call& c) -> Results {
         return resized(c, c.input(), cast(c.tensor(c["size"]), DataType::kInt32));
       }},
      {"RGBToGrayscale", lower_grayscale},
      {"ExtractPatches", lower_patches},
  };
}

}  // namespace pare::keras
