#include "runtime/ops/block_weights.h"
#include "runtime/ops/hybrid_grid.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/strided_loop.h"
#include "runtime/ops/weighted_layer.h"

namespace pare {
namespace {

LayerOperands dense_operands(const OpContext& context) {
  require_rank(context.in(1), 2, "the weights");
  return {context.in(0), context.in(1), context.optional_in(2), context.in(1).dim(0), 0};
}

void infer_fully_connected(const OpContext& context) {
  const LayerOperands layer = dense_operands(context);
  const auto& options = context.options<fb::FullyConnectedOptions>();
  require(options.weights_format() == 0, "shuffled weights are not supported");
  require(layer.weights.size() > 0, "the weights' shape must be known and not empty");
  if (BlockWeights::of(context)) {
    require_type(layer.input, DataType::kFloat32, "the input of weights in blocks");
    layer.validate_bias();
  } else {
    layer.validate(context.out());
  }
  const int32_t depth = layer.weights.dim(1);
  Shape shape = layer.input.shape;
  if (options.keep_dims() || (!is_static(shape) && shape.size() == 2)) {
    merge_dimensions(layer.input.dim(-1), depth);
    shape.back() = layer.channels;
  } else {
    const int64_t size = layer.input.size();
    require(size == kDynamic || size % depth == 0, "{} inputs do not divide into rows of {}", size,
            depth);
    shape = {size == kDynamic ? kDynamic : to_dimension(size / depth), layer.channels};
  }
  context.set_output(layer.input.type, shape);
}

// Stock rounds the input asymmetrically here, whatever the file asks for.
Kernel multiply_by_blocks(const OpContext& context, const BlockWeights& blocks) {
  const LayerOperands layer = dense_operands(context);
  const int64_t depth = layer.weights.dim(1);
  return
      [=, &y = context.out(), math = FloatMath{layer.bias, Clamp::of(context.node->activation())},
       rounded = std::vector<float>(layer.input.size()),
       weights = std::vector<float>(depth)]() mutable {
        const int64_t rows = std::ssize(rounded) / depth;
        for (int64_t row = 0; row < rows; ++row) {
          HybridGrid::round_row({layer.input.as<float>() + row * depth, weights.size()}, true,
                                &rounded[row * depth]);
        }
        for (int32_t c = 0; c < layer.channels; ++c) {
          blocks.dequantize(layer.weights.as<int8_t>(), c * depth, depth, weights.data());
          for (int64_t row = 0; row < rows; ++row) {
            y.as<float>()[row * layer.channels + c] =
                math.finish(FloatMath::dot(&rounded[row * depth], weights.data(), depth), c);
          }
        }
      };
}

Kernel prepare_fully_connected(const OpContext& context) {
  if (const auto blocks = BlockWeights::of(context)) return multiply_by_blocks(context, *blocks);
  const LayerOperands layer = dense_operands(context);
  const int64_t depth = layer.weights.dim(1);
  const int64_t rows = layer.input.size() / depth;
  const int32_t channels = layer.channels;
  return layer_kernel(context, layer, [=](const auto& math, const auto* x, const auto* w, auto* y) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int32_t c = 0; c < channels; ++c) {
        *y++ = math.finish(math.dot(x + row * depth, w + c * depth, depth), c);
      }
    }
  });
}

// One operand of BATCH_MATMUL: `outer` is its axis in the product, and `inner` the summed one.
struct Factor {
  Shape batch;
  int32_t outer;
  int32_t inner;
  int64_t outer_step;
  int64_t inner_step;

  static Factor of(const Value& value, bool inner_is_last) {
    require(value.rank() >= 2, "its operands must have rank 2 or more");
    const Shape batch(value.shape.begin(), value.shape.end() - 2);
    const int32_t rows = value.dim(-2);
    const int32_t columns = value.dim(-1);
    return inner_is_last ? Factor{batch, rows, columns, columns, 1}
                         : Factor{batch, columns, rows, 1, columns};
  }
};

std::pair<Factor, Factor> factors_of(const OpContext& context) {
  const auto& options = context.options<fb::BatchMatMulOptions>();
  return {Factor::of(context.in(0), !options.transpose_a()),
          Factor::of(context.in(1), options.transpose_b())};
}

LayerOperands batch_operands(const OpContext& context) {
  const bool transposed = context.options<fb::BatchMatMulOptions>().transpose_b();
  return {context.in(0), context.in(1), nullptr, factors_of(context).second.outer,
          context.in(1).rank() - (transposed ? 2 : 1)};
}

void infer_batch_matmul(const OpContext& context) {
  const auto [a, b] = factors_of(context);
  batch_operands(context).validate(context.out());
  require(!batch_operands(context).is_hybrid() ||
              !context.options<fb::BatchMatMulOptions>().transpose_a(),
          "8-bit weights with a transposed float input are not supported");
  merge_dimensions(a.inner, b.inner);
  Shape shape = broadcast_shapes(a.batch, b.batch);
  shape.insert(shape.end(), {a.outer, b.outer});
  context.set_output(context.in().type, shape);
}

Kernel prepare_batch_matmul(const OpContext& context) {
  const Factor a = factors_of(context).first;
  const Factor b = factors_of(context).second;
  const Shape batch = broadcast_shapes(a.batch, b.batch);
  const StridedLoop loop(batch,
                         {broadcast_strides(a.batch, batch), broadcast_strides(b.batch, batch)});
  const auto multiply = [a, b]<typename Math, typename T>(const Math& math, const T* x, const T* w,
                                                          T*& y) {
    for (int64_t row = 0; row < a.outer; ++row, x += a.outer_step) {
      for (int32_t column = 0; column < b.outer; ++column) {
        typename Math::Sum sum = 0;
        for (int64_t i = 0; i < a.inner; ++i) {
          sum += math.product(x[i * a.inner_step], w[column * b.outer_step + i * b.inner_step]);
        }
        *y++ = math.finish(sum, column);
      }
    }
  };
  return layer_kernel(context, batch_operands(context),
                      [=](const auto& math, const auto* x, const auto* w, auto* y) {
                        loop.for_each_row([&](const StridedLoop::Offsets& at) {
                          for (int64_t i = 0; i < loop.row_length(); ++i) {
                            multiply(math,
                                     x + (at[0] + i * loop.row_steps()[0]) * a.outer * a.inner,
                                     w + (at[1] + i * loop.row_steps()[1]) * b.outer * b.inner, y);
                          }
                        });
                      });
}

}  // namespace

std::vector<OpDef> matmul_ops() {
  return {
      {Op::FULLY_CONNECTED, infer_fully_connected, prepare_fully_connected},
      {Op::BATCH_MATMUL, infer_batch_matmul, prepare_batch_matmul},
  };
}

}  // namespace pare
