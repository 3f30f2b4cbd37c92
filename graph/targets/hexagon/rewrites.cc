#include "graph/targets/hexagon/rewrites.h"

#include <algorithm>

#include "graph/ops.h"
#include "graph/scaled_mean.h"
#include "runtime/ops/transposed_and_3d.h"

namespace pare {
namespace {

bool has_one_free_size_at_most(Wire x) { return std::ranges::count(x.shape(), kDynamic) <= 1; }

Wire with_activation(Op op, Wire a, Wire b, Activation activation) {
  return emit(op, {a, b},
              op == Op::ADD ? Options::make(fb::CreateAddOptions, activation, false)
                            : Options::make(fb::CreateMulOptions, activation));
}

// The stock delegate has RELU_N1_TO_1 only as a fused activation.
Wire activate(Wire x, Activation activation) {
  if (activation == Activation::NONE) return x;
  if (activation == Activation::RELU) return unary(Op::RELU, x);
  if (activation == Activation::RELU6) return unary(Op::RELU6, x);
  return with_activation(Op::ADD, x, scalar(x, 0), activation);
}

Wires to_reshape(Wire y) {
  if (!has_one_free_size_at_most(y)) return {};
  return {emit(Op::RESHAPE, {y.in(0), ints(y, y.shape())})};
}

Wires unfuse_activation(Wire y) {
  const Node& node = *y.producer();
  if (node.activation() == Activation::NONE) return {};
  return {activate(reemit(y, y.operands(), node.options.with_activation(Activation::NONE)),
                   node.activation())};
}

bool is_padded(const Geometry& g) { return g.height.pad_after > 0 || g.width.pad_after > 0; }

// The stock delegate limits the window of a MAX_POOL_2D only under SAME, which often pads nothing.
Wires to_plain_pool(Wire y) {
  const Node& node = *y.producer();
  const auto& o = y.options<fb::PoolOptions>();
  const bool is_valid =
      o.padding() == Padding::VALID || (y.in(0).dim(1) != kDynamic && y.in(0).dim(2) != kDynamic &&
                                        !is_padded(pooling_geometry(node, y.in(0).shape())));
  const Padding padding = is_valid ? Padding::VALID : Padding::SAME;
  if (padding == o.padding() && o.activation() == Activation::NONE) return {};
  return {activate(reemit(y, {y.in(0)},
                          Options::make(fb::CreatePoolOptions, padding, o.stride_w(), o.stride_h(),
                                        o.filter_w(), o.filter_h(), Activation::NONE)),
                   o.activation())};
}

// Takes a part off a large window, for a pool of its own at stride 1, and returns that part's size.
// A maximum of maxima has the window of both, and the two share the padding.
int32_t peel(Window& window) {
  constexpr int32_t kLargest = kLargestPaddedStockPool;
  const int32_t reach = std::clamp((window.size - kLargest + 1) / 2, 0,
                                   std::min(window.pad_before, (kLargest - 1) / 2));
  window.size -= 2 * reach;
  window.pad_before -= reach;
  return 2 * reach + 1;
}

Wires to_small_pools(Wire y) {
  const Node& node = *y.producer();
  Wire x = y.in(0);
  if (x.dim(1) == kDynamic || x.dim(2) == kDynamic) return to_plain_pool(y);
  Geometry g = pooling_geometry(node, x.shape());
  const auto pool = [&](int32_t height, int32_t width, int32_t down, int32_t across) {
    return emit(Op::MAX_POOL_2D, {x},
                Options::make(fb::CreatePoolOptions, Padding::SAME, across, down, width, height,
                              Activation::NONE));
  };
  while (true) {
    const int32_t height = peel(g.height);
    const int32_t width = peel(g.width);
    if (height == 1 && width == 1) break;
    x = pool(height, width, 1, 1);
  }
  if (x == y.in(0)) return to_plain_pool(y);
  return {activate(pool(g.height.size, g.width.size, g.height.stride, g.width.stride),
                   node.activation())};
}

// MediaPipe's custom op has no 8-bit form.
Wires to_builtin_transposed(Wire y) {
  const Node& node = *y.producer();
  if (node.custom_name != kMediaPipeTransposedConvolution || !is_static(y.shape())) return {};
  Value input = Value::describing(y.in(0).tensor(), y.in(0).shape());
  Value weights = Value::describing(y.in(1).tensor(), y.in(1).shape());
  const Geometry g = TransposedConvolution::of({&node, {&input, &weights}}).geometry;
  return {emit(
      Op::TRANSPOSE_CONV, {ints(y, y.shape()), y.in(1), y.in(0), y.in(2)},
      Options::make(fb::CreateTransposeConvOptions, is_padded(g) ? Padding::SAME : Padding::VALID,
                    g.width.stride, g.height.stride, Activation::NONE, 0))};
}

// Keeping dimensions and leaving out the bias each take a newer version of the op.
Wires to_plain_dense(Wire y) {
  const Node& node = *y.producer();
  const bool keeps_dims = y.options<fb::FullyConnectedOptions>().keep_dims();
  if ((!keeps_dims && y.in(2)) || !has_one_free_size_at_most(y)) return {};
  const Wire bias =
      y.in(2) ? y.in(2) : constant(y, Array::filled(DataType::kFloat32, {y.dim(-1)}, 0));
  const Wire rows =
      emit(Op::FULLY_CONNECTED, {y.in(0), y.in(1), bias},
           Options::make(fb::CreateFullyConnectedOptions, node.activation(), 0, false, false, 0));
  return {reshape(rows, y.shape())};
}

Wires to_square_of_difference(Wire y) {
  const Wire difference = y.in(0) - y.in(1);
  return {difference * difference};
}

Wires to_fused_clamp(Wire y) { return {activate(y.in(0), Activation::RELU_N1_TO_1)}; }

// Each side of zero gets a tensor, and so a range, of its own.
Wires to_two_rectifiers(Wire y) {
  const Node& node = *y.producer();
  const Wire x = y.in(0);
  const Wire slope =
      node.op == Op::PRELU ? y.in(1) : scalar(x, y.options<fb::LeakyReluOptions>().alpha());
  const Wire above = unary(Op::RELU, x);
  const Wire below = with_activation(Op::MUL, x, scalar(x, -1), Activation::RELU);
  return {above - below * slope};
}

Wires to_slices(Wire y) {
  const Node& node = *y.producer();
  const bool unpacks = node.op == Op::UNPACK;
  if (!unpacks && !y.in(2).is_constant()) return {};
  const Wire whole = y.in(0);
  const int axis = normalize_axis(
      unpacks ? y.options<fb::UnpackOptions>().axis() : ints_of(y.in(2)).at(0), whole.rank());
  if (whole.dim(axis) == kDynamic || !has_one_free_size_at_most(whole)) return {};
  Ints begin(whole.rank(), 0);
  Ints size(whole.rank(), -1);
  Wires parts;
  for (const TensorId output : node.outputs) {
    const Wire part(y.builder(), output);
    size[axis] = unpacks ? 1 : part.dim(axis);
    if (size[axis] == kDynamic) return {};
    parts.push_back(reshape(emit(Op::SLICE, {whole, ints(y, begin), ints(y, size)}), part.shape()));
    begin[axis] += size[axis];
  }
  return parts;
}

// The stock delegate misreads a negative axis of MEAN.
Wires to_positive_axes(Wire y) {
  if (!y.in(1).is_constant() || y.in(0).rank() == 0) return {};
  const Ints given = ints_of(y.in(1));
  Ints axes;
  for (const int32_t axis : given) axes.push_back(normalize_axis(axis, y.in(0).rank()));
  if (axes == given) return {};
  return {reemit(y, {y.in(0), ints(y, axes)}, y.producer()->options)};
}

// A filter of [n, height, width, depth] with zeros between its taps, and `extra_rows` below.
Wire spread_filter(Wire filter, int32_t down, int32_t across, int32_t extra_rows) {
  const Array values = filter.values();
  const Shape& old = values.shape;
  const Shape shape = {old[0], (old[1] - 1) * down + 1 + extra_rows, (old[2] - 1) * across + 1,
                       old[3]};
  std::vector<float> spread(element_count(shape));
  const float* tap = values.as<float>().data();
  for (int64_t n = 0; n < old[0]; ++n) {
    for (int64_t row = 0; row < old[1]; ++row) {
      for (int64_t column = 0; column < old[2]; ++column, tap += old[3]) {
        std::copy_n(tap, old[3],
                    &spread[((n * shape[1] + row * down) * shape[2] + column * across) * old[3]]);
      }
    }
  }
  const Wire result = constant(filter, Array::of(shape, std::move(spread)));
  Tensor& tensor = result.builder().annotate(result);
  tensor.name = filter.tensor().name;
  tensor.quantization = filter.tensor().quantization;
  return result;
}

// Beyond this, the added multiplies would cost more than a trip to the CPU.
bool is_worth_spreading(Wire filter, int32_t down, int32_t across) {
  constexpr int64_t kLargestGrowth = 16;
  return filter.is_constant() && int64_t{down} * across <= kLargestGrowth;
}

Wires to_undilated(Wire y) {
  const auto& o = y.options<fb::Conv2DOptions>();
  if ((o.dilation_h() == 1 && o.dilation_w() == 1) ||
      !is_worth_spreading(y.in(1), o.dilation_h(), o.dilation_w())) {
    return {};
  }
  return {reemit(y, {y.in(0), spread_filter(y.in(1), o.dilation_h(), o.dilation_w(), 0), y.in(2)},
                 Options::make(fb::CreateConv2DOptions, o.padding(), o.stride_w(), o.stride_h(),
                               o.activation(), 1, 1, 0))};
}

// The stock delegate needs two rows of taps, and dilates only at stride 1.
Wires to_stock_depthwise(Wire y) {
  const auto& o = y.options<fb::DepthwiseOptions>();
  const bool is_flat = y.in(1).dim(1) == 1;
  const bool is_dilated = o.dilation_h() > 1 || o.dilation_w() > 1;
  const bool may_dilate = o.stride_h() == 1 && o.stride_w() == 1 && y.dim(3) == y.in(0).dim(3);
  if ((!is_flat && (!is_dilated || may_dilate)) ||
      !is_worth_spreading(y.in(1), o.dilation_h(), o.dilation_w())) {
    return {};
  }
  // SAME padding puts its odd row at the bottom, where the new taps are.
  const Wire x =
      is_flat && o.padding() == Padding::VALID ? pad(y.in(0), {0, 0, 0, 1, 0, 0, 0, 0}) : y.in(0);
  return {reemit(
      y, {x, spread_filter(y.in(1), o.dilation_h(), o.dilation_w(), is_flat ? 1 : 0), y.in(2)},
      Options::make(fb::CreateDepthwiseOptions, o.padding(), o.stride_w(), o.stride_h(),
                    o.depth_multiplier(), o.activation(), 1, 1))};
}

}  // namespace

std::vector<Rewrite> hexagon_rewrites() {
  return {
      {"to_reshape", to_reshape, Op::SQUEEZE},
      {"to_reshape", to_reshape, Op::EXPAND_DIMS},
      {"to_plain_pool", to_plain_pool, Op::AVERAGE_POOL_2D},
      {"to_plain_pool", to_plain_pool, Op::MAX_POOL_2D},
      {"to_builtin_transposed", to_builtin_transposed, Op::CUSTOM},
      {"to_plain_dense", to_plain_dense, Op::FULLY_CONNECTED},
      {"to_slices", to_slices, Op::SPLIT_V},
      {"to_slices", to_slices, Op::UNPACK},
  };
}

std::vector<Rewrite> stock_hexagon_rewrites() {
  std::vector<Rewrite> rewrites = {
      {"to_small_pools", to_small_pools, Op::MAX_POOL_2D},
      {"unfuse_activation", unfuse_activation, Op::TRANSPOSE_CONV},
      {"to_square_of_difference", to_square_of_difference, Op::SQUARED_DIFFERENCE},
      {"to_fused_clamp", to_fused_clamp, Op::RELU_N1_TO_1},
      {"to_two_rectifiers", to_two_rectifiers, Op::LEAKY_RELU},
      {"to_two_rectifiers", to_two_rectifiers, Op::PRELU},
      {"to_scaled_mean", on_one_output<as_scaled_mean>, Op::SUM},
      {"to_positive_axes", to_positive_axes, Op::MEAN},
      {"to_undilated", to_undilated, Op::CONV_2D},
      {"to_stock_depthwise", to_stock_depthwise, Op::DEPTHWISE_CONV_2D},
  };
  std::ranges::copy(hexagon_rewrites(), std::back_inserter(rewrites));
  return rewrites;
}

}  // namespace pare
