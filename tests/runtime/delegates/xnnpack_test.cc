
#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

void require_delegated_and_right(const Model& model, double tolerance = 1e-4) {
  const std::vector<std::string> backends = backends_of(model, "xnnpack");
  REQUIRE(!backends.empty());
  REQUIRE(backends == std::vector<std::string>(backends.size(), "xnnpack"));
  require_close(run_seeded(model, "xnnpack"), run_seeded(model), tolerance);
}

TEST_CASE("XNNPACK runs convolutions of every padding, stride and dilation") {
  const Padding padding = GENERATE(Padding::SAME, Padding::VALID);
  const int stride = GENERATE(1, 2);
  const int dilation = GENERATE(1, 2);
  require_delegated_and_right(build([&](Builder& b) -> Wires {
    const Wire x = float_input(b, {2, 10, 9, 4});
    return {conv(x, random_weights(x, {6, 3, 2, 2}), random_weights(x, {6}), padding, stride,
                 Activation::RELU, dilation),
            depthwise(x, random_weights(x, {1, 3, 3, 8}), {}, padding, stride, Activation::RELU6,
                      dilation)};
  }));
}

TEST_CASE("XNNPACK runs pooling, elementwise ops and dense layers") {
  require_delegated_and_right(build([](Builder& b) -> Wires {
    const Wire x = float_input(b, {2, 7, 6, 4});
    const Options window =
        Options::make(fb::CreatePoolOptions, Padding::SAME, 2, 2, 3, 3, Activation::NONE);
    Wires outputs = {
        emit(Op::AVERAGE_POOL_2D, {x}, window),
        emit(Op::MAX_POOL_2D, {x}, window),
        reduce(Op::MEAN, x, {1, 2}),
        fully_connected(x, random_weights(x, {5, 4})),
        pad(x, {0, 0, 1, 2, 0, 3, 0, 0}),
        binary(Op::PRELU, x, random_weights(x, {4})),
        emit(Op::DEPTH_TO_SPACE, {x}, Options::make(fb::CreateDepthToSpaceOptions, 2))};
    for (const Op op : {Op::ADD, Op::SUB, Op::MUL, Op::MAXIMUM, Op::SQUARED_DIFFERENCE})
      outputs.push_back(binary(op, x, random_weights(x, {6, 1})));
    for (const Op op : {Op::ABS, Op::ELU, Op::HARD_SWISH, Op::LOGISTIC, Op::RELU6})
      outputs.push_back(unary(op, x));
    for (const int mode : {0, 1, 2}) {
      outputs.push_back(
          emit(Op::RESIZE_BILINEAR, {x, ints(x, {9, 4})},
               Options::make(fb::CreateResizeBilinearOptions, 0, 0, mode == 1, mode == 2)));
    }
    return outputs;
  }));
}

TEST_CASE("a transposed convolution is right at every small size, on XNNPACK where it is safe") {
  for (const int32_t size : {1, 2, 3, 4, 5}) {
    for (const int32_t stride : {1, 2, 3, 4}) {
      for (const int32_t width : {1, 2, 3, 4, 5, 7}) {
        CAPTURE(size, stride, width);
        const Model model = build([&](Builder& b) -> Wires {
          const Wire x = float_input(b, {1, 2, (width + stride - 1) / stride, 4});
          return {
              emit(Op::TRANSPOSE_CONV,
                   {ints(x, {1, 2 * stride, width, 3}), random_weights(x, {3, size, size, 4}), x},
                   Options::make(fb::CreateTransposeConvOptions, Padding::SAME, stride, stride,
                                 Activation::NONE, 0))};
        });
        CHECK(backends_of(model, "xnnpack")[0] == (width < stride ? "reference" : "xnnpack"));
        require_close(run_seeded(model, "xnnpack"), run_seeded(model), 1e-4);
      }
    }
  }
}

TEST_CASE("XNNPACK takes float16 weights") {
  require_delegated_and_right(build([](Builder& b) -> Wires {
    const Wire x = float_input(b, {1, 5, 5, 3});
    return {conv(
        x,
        unary(Op::DEQUANTIZE, constant(x, random_floats({4, 3, 3, 3}, 1).cast(DataType::kFloat16))),
        {})};
  }));
}

TEST_CASE("XNNPACK runs uint8 and int8 layers to within a step") {
  const DataType type = GENERATE(DataType::kUInt8, DataType::kInt8);
  const int32_t middle = range_of(type).min + 128;
  require_delegated_and_right(
      build([&](Builder& b) -> Wires {
        const Wire x = b.add_input("x", type, {1, 6, 6, 4});
        b.annotate(x).quantization = Quantization::per_tensor(0.01F, middle - 9);
        const auto layer = [&](Op op, const Shape& shape, int axis, const Options& options) {
          Quantization grid = Quantization::per_tensor(0.008F, middle);
          if (type == DataType::kInt8) grid = {{0.008F, 0.01F, 0.02F, 0.009F}, {0, 0, 0, 0}, axis};
          const Wire weights = constant(x, quantize(random_floats(shape, 2), grid, type));
          b.annotate(weights).quantization = grid;
          Tensor output{.type = type,
                        .shape = x.shape(),
                        .quantization = Quantization::per_tensor(0.03F, middle + 5)};
          return b.add_opaque_node({.op = op, .options = options},
                                   {x, weights, ints(x, {900, -4000, 0, 17})}, {output})[0];
        };
        return {layer(Op::CONV_2D, {4, 3, 3, 4}, 0,
                      Options::make(fb::CreateConv2DOptions, Padding::SAME, 1, 1, Activation::RELU,
                                    1, 1, 0)),
                layer(Op::DEPTHWISE_CONV_2D, {1, 3, 3, 4}, 3,
                      Options::make(fb::CreateDepthwiseOptions, Padding::SAME, 1, 1, 1,
                                    Activation::NONE, 1, 1)),
                layer(Op::FULLY_CONNECTED, {4, 4}, 0,
                      Options::make(fb::CreateFullyConnectedOptions, Activation::NONE, 0, true,
                                    false, 0))};
      }),
      1);
}

}  // namespace
}  // namespace pare::testing
