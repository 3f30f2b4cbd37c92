#include "graph/convolution_options.h"
#include "graph/targets/forms/forms.h"
#include "graph/targets/table.h"
#include "runtime/ops/traits.h"
#include "runtime/ops/window.h"

namespace pare {
namespace {

// A layer is copied at most this often. Beyond that, a trip to the CPU costs less.
constexpr int64_t kMostCopies = 64;

Wire zero_bias(Wire y) { return constant(y, Array::filled(DataType::kFloat32, {y.dim(-1)}, 0)); }

Wire dense_on_rows(Wire y) {
  const auto& o = y.options<fb::FullyConnectedOptions>();
  const int32_t depth = y.in(1).dim(1);
  const bool has_rows = y.in(0).rank() == 2 && y.in(0).dim(1) == depth;
  if (has_rows && !o.keep_dims() && y.operands().size() == 3) return {};
  const Wire rows = reshape(y.in(0), {-1, depth});
  return shaped_as(
      y, again(y, {rows, y.in(1), y.in(2)}, {rows.dim(0), y.dim(-1)},
               Options::make(fb::CreateFullyConnectedOptions, o.activation(), o.weights_format(),
                             false, o.asymmetric_inputs(), o.bias_type())));
}

// With a matrix for each of the result's.
Wire with_all_matrices(Wire x, Wire y) {
  Shape shape = y.shape();
  shape[y.rank() - 2] = x.dim(-2);
  shape[y.rank() - 1] = x.dim(-1);
  if (element_count(shape) != element_count(x.shape())) x = broadcast_to(x, ints(x, shape));
  const int32_t count = to_dimension(element_count(shape, 0, y.rank() - 2));
  return reshape(x, {1, count, x.dim(-2), x.dim(-1)});
}

Wire to_plain_matmul(Wire y) {
  const auto& o = y.options<fb::BatchMatMulOptions>();
  const Wire a = with_all_matrices(y.in(0), y);
  const Wire b = with_all_matrices(y.in(1), y);
  if (!constant_of(y.in(0)))
    return Wires{a, b} == y.operands()
               ? Wire()
               : shaped_as(y, again(y, {a, b}, {1, a.dim(1), y.dim(-2), y.dim(-1)}));
  // The transposed product has the constant second.
  const Options swapped = Options::make(fb::CreateBatchMatMulOptions, !o.transpose_b(),
                                        !o.transpose_a(), o.asymmetric_inputs());
  const Wire product = again(y, {b, a}, {1, a.dim(1), y.dim(-1), y.dim(-2)}, swapped);
  return shaped_as(y, transpose(product, {0, 1, 3, 2}));
}

Wire with_true_multiplier(Wire y) {
  ConvolutionOptions options = *ConvolutionOptions::of(y);
  const int32_t multiplier = y.dim(3) / y.in(0).dim(3);
  if (std::exchange(options.depth_multiplier, multiplier) == multiplier) return {};
  return again(y, y.operands(), y.shape(), options.to_options());
}

// On the result's own grid, so that no value changes.
Wire with_separate_rectifier(Wire y) {
  const Node& node = *y.producer();
  const bool is_capped = node.activation() == Activation::RELU6;
  if (!is_capped && node.activation() != Activation::RELU) return {};
  const Wire sums =
      again(y, y.operands(), y.shape(), node.options.with_activation(Activation::NONE));
  return again(y, {sums}, y.shape(), Options(), is_capped ? Op::RELU6 : Op::RELU);
}

// SAME padding of a transposed convolution is a crop of the full result.
Wire to_cropped(Wire y) {
  const auto& o = y.options<fb::TransposeConvOptions>();
  if (o.padding() == Padding::VALID) return {};
  Wires operands = y.operands();
  Shape full = y.shape();
  Ints begin(kImageRank, 0);
  for (const int axis : {1, 2}) {
    const int32_t stride = axis == 1 ? o.stride_h() : o.stride_w();
    const int32_t size = y.in(1).dim(axis);
    begin[axis] = Window::of(Padding::SAME, y.dim(axis), size, stride, 1).pad_before;
    full[axis] = std::max((y.in(2).dim(axis) - 1) * stride + size, begin[axis] + y.dim(axis));
  }
  operands[0] = ints(y, full);
  const Wire whole =
      again(y, operands, full,
            Options::make(fb::CreateTransposeConvOptions, Padding::VALID, o.stride_w(),
                          o.stride_h(), o.activation(), o.bias_type()));
  return emit(Op::SLICE, {whole, ints(y, begin), ints(y, y.shape())});
}

// The same bytes and scales in another shape.
Wire reshaped_constant(Wire x, Shape shape) {
  Tensor copy = x.tensor();
  copy.shape = std::move(shape);
  return x.builder().add_tensor(std::move(copy));
}

}  // namespace

Wire with_separate_bias(Wire y) {
  const Node& node = *y.producer();
  const std::optional<LayerSlots> slots = LayerSlots::of(node.op);
  if (!slots || !y.in(slots->bias)) return {};
  const bool is_dense = node.op == Op::FULLY_CONNECTED;
  if (constant_of(y.in(slots->bias)) && (!is_dense || constant_of(y.in(slots->weights)))) return {};
  Wires operands = y.operands();
  operands[slots->bias] = is_dense ? Wire() : zero_bias(y);
  const Wire product = reemit(y, operands, node.options.with_activation(Activation::NONE));
  return emit(Op::ADD, {product, y.in(slots->bias)},
              Options::make(fb::CreateAddOptions, node.activation(), false));
}

Wire with_float_weights(Wire y) {
  const Node& node = *y.producer();
  const bool has_weights =
      LayerSlots::of(node.op) || node.op == Op::BATCH_MATMUL || node.op == Op::EMBEDDING_LOOKUP;
  if (!has_weights || !gives_floats(y) || !y.in(1).tensor().is_constant() ||
      y.in(1).type() != DataType::kInt8)
    return {};
  Wires operands = y.operands();
  operands[1] = constant(y, dequantize(y.in(1).values(), y.in(1).tensor().quantization));
  y.builder().annotate(operands[1]).name = y.in(1).tensor().name;
  return reemit(y, operands);
}

Wire dense_to_convolution(Wire y) {
  const Wire weights = y.in(1);
  const auto& o = y.options<fb::FullyConnectedOptions>();
  if (y.type() != DataType::kUInt8 || !weights.tensor().is_constant() || o.weights_format() != 0)
    return {};
  Wire bias = y.in(2);
  if (!bias) {
    bias = constant(y, Array::filled(DataType::kInt32, {weights.dim(0)}, 0));
    y.builder().annotate(bias).quantization = Quantization::per_tensor(
        y.in(0).tensor().quantization.scale() * weights.tensor().quantization.scale(), 0);
  }
  const Wires operands = {reshape(y.in(0), {1, 1, -1, weights.dim(1)}),
                          reshaped_constant(weights, {weights.dim(0), 1, 1, weights.dim(1)}), bias};
  const ConvolutionOptions options{Padding::VALID, {1, 1}, {1, 1}, o.activation()};
  const Shape shape = {1, 1, operands[0].dim(2), weights.dim(0)};
  return shaped_as(y, again(y, operands, shape, options.to_options(), Op::CONV_2D));
}

// One dense layer for each pair of matrices, with the second as its weights.
Wire matmul_to_dense(Wire y) {
  const auto& o = y.options<fb::BatchMatMulOptions>();
  if (y.in(1).type() != DataType::kFloat32) return {};
  const auto turned = [](Wire x, bool turns) { return turns ? move_axis(x, -1, -2) : x; };
  const Wire a = turned(y.in(0), o.transpose_a());
  const Wire b = turned(y.in(1), !o.transpose_b());
  const auto rows_of = [](Wire x) { return reshape(x, {-1, x.dim(-1)}); };
  if (element_count(b.shape(), 0, b.rank() - 2) == 1)
    return shaped_as(y, fully_connected(rows_of(a), rows_of(b), zero_bias(y)));
  const Wire all_a = with_all_matrices(a, y);
  const Wire all_b = with_all_matrices(b, y);
  if (all_a.dim(1) > kMostCopies) return {};
  Wires products;
  for (int32_t i = 0; i < all_a.dim(1); ++i) {
    products.push_back(fully_connected(rows_of(take(all_a, 1, i, 1, 1)),
                                       rows_of(take(all_b, 1, i, 1, 1)), zero_bias(y)));
  }
  return shaped_as(y, concat(products, 0));
}

Wire to_ungrouped(Wire y) {
  const int32_t depth = y.in(1).dim(3);
  const int32_t groups = y.in(0).dim(3) / depth;
  if (groups == 1 || groups > kMostCopies || y.in(1).type() != DataType::kFloat32) return {};
  const int32_t width = y.dim(3) / groups;
  const Wire bias = y.in(2) ? y.in(2) : zero_bias(y);
  Wires parts;
  for (int32_t i = 0; i < groups; ++i) {
    parts.push_back(
        reemit(y, {take(y.in(0), 3, i * depth, 1, depth), take(y.in(1), 0, i * width, 1, width),
                   take(bias, 0, i * width, 1, width)}));
  }
  return concat(parts, 3);
}

// For a 1x1 filter, strides only skip positions. Groups keep their layer, with a tap of zeros
// beside.
Wire to_plain_pointwise(Wire y) {
  ConvolutionOptions options = *ConvolutionOptions::of(y);
  const Wire filter = y.in(1);
  if (filter.dim(1) != 1 || filter.dim(2) != 1 || !filter.tensor().is_quantized()) return {};
  Wires operands = y.operands();
  for (const int axis : {1, 2})
    operands[0] = take(operands[0], axis, 0, options.strides[axis - 1], y.dim(axis));
  const bool is_grouped = filter.dim(3) != y.in(0).dim(3);
  if (is_grouped && filter.type() == DataType::kInt8 && filter.tensor().is_constant()) {
    const Wire wider = pad(constant(y, filter.values()), {0, 0, 0, 0, 0, 1, 0, 0});
    y.builder().annotate(wider).quantization = filter.tensor().quantization;
    operands[1] = wider;
  }
  if (operands == y.operands() && options.strides == std::array{1, 1}) return {};
  options = {Padding::SAME, {1, 1}, {1, 1}, options.activation};
  return again(y, operands, y.shape(), options.to_options());
}

// In the place of a depth multiplier.
Wire with_repeated_channels(Wire y) {
  ConvolutionOptions options = *ConvolutionOptions::of(y);
  const int32_t multiplier = y.dim(3) / y.in(0).dim(3);
  if (multiplier == 1 || options.depth_multiplier != multiplier) return {};
  Ints sources = sequence(y.dim(3));
  for (int32_t& source : sources) source /= multiplier;
  Wires operands = y.operands();
  operands[0] = gather(operands[0], ints(y, sources), 3);
  options.depth_multiplier = 1;
  return again(y, operands, y.shape(), options.to_options());
}

Wire pool_to_mean(Wire y) {
  if (!y.is(Op::AVERAGE_POOL_2D) || !pooling_geometry(*y.producer(), y.in(0).shape()).is_global())
    return {};
  return reduce(Op::MEAN, y.in(0), {1, 2}, true);
}

std::vector<Rewrite> layer_forms() {
  return {{"dense_on_rows", on_one_output<dense_on_rows>, Op::FULLY_CONNECTED},
          {"to_plain_matmul", on_one_output<to_plain_matmul>, Op::BATCH_MATMUL},
          {"with_true_multiplier", on_one_output<with_true_multiplier>, Op::DEPTHWISE_CONV_2D},
          {"with_separate_rectifier", on_one_output<with_separate_rectifier>, Op::TRANSPOSE_CONV},
          {"to_cropped", on_one_output<to_cropped>, Op::TRANSPOSE_CONV}};
}

}  // namespace pare
