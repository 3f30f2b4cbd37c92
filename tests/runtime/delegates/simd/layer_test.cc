
#include <cmath>

#include "runtime/delegates/simd/simd_delegate.h"
#include "tests/runtime/delegates/simd/network.h"
#include "tests/support/catch.h"

namespace pare::testing {
namespace {

TEST_CASE("1x1 convolutions are right for every tile width and remainder") {
  const int32_t block_rows = GENERATE(0, 1, 4);
  for_each_type([&](Network& n) {
    const Zeros zeros{block_rows == 0 ? 0 : 0.85, std::max(block_rows, 1), n.is_float() ? 1 : 4};
    std::vector<TensorId> outputs;
    for (const int32_t pixels :
         {1, 2, 3, 4, 5, 8, 11, 16, 19, 23, 28, 32, 38, 49, 61, 77, 96, 111, 131})
      outputs.push_back(n.conv(n.input({1, 1, pixels, 21}), 13, {}, zeros, Activation::RELU));
    check(n.model(outputs));
  });
}

TEST_CASE("Sparsity and block structure are found from the values") {
  for_each_type([&](Network& n) {
    const int32_t columns = n.is_float() ? 1 : 4;
    const TensorId x = n.input({1, 9, 9, 64});
    const auto kernels = check(n.model({n.conv(x, 32), n.conv(x, 32, {}, {0.9, 1, columns}),
                                        n.conv(x, 32, {}, {0.8, 4, columns})}));
    CHECK(kernels == std::vector<std::string>{"dense", fmt::format("sparse 1x{}", columns),
                                              fmt::format("sparse 4x{}", columns)});
  });
}

TEST_CASE("Deep and tall matrices are right across slices and chunks") {
  for_each_type([&](Network& n) {
    const TensorId x = n.input({1, 7, 15, 700});
    check(n.model({n.conv(x, 9, {}, {0.9, 1, 4}), n.conv(x, 10, {}, {0.8, 4, 4}),
                   n.conv(n.input({1, 1, 18, 900}), 230)}));
  });
}

TEST_CASE("Sparse tiles of every width are right when they end in a few pixels") {
  const int32_t pixels = 16 * GENERATE(range(1, 8), 12) + GENERATE(1, 4, 5);
  // The deeper layer has narrower tiles, and the shallow one has rows without a weight.
  const int32_t channels = GENERATE(12, 520);
  for_each_type([&](Network& n) {
    const TensorId x = n.input({1, 1, pixels, channels});
    check(n.model({n.conv(x, 14, {}, {0.85, 1, 4}), n.conv(x, 14, {}, {0.85, 4, 4})}));
  });
}

TEST_CASE("Paired rows are right for each width of a tile, with an odd row and an addend") {
  const int32_t pixels = GENERATE(range(11, 260, 9));
  Network n(DataType::kFloat32);
  const TensorId x = n.input({1, 1, pixels, 150});
  const TensorId sum =
      n.compute(Op::ADD, {n.conv(x, 131, {}, {0.7}), n.input({1, 1, pixels, 131})});
  CHECK(check(n.model({sum}), 1, GENERATE(1, 2))[0] == "sparse 1x1");
}

TEST_CASE("A layer of zeros gives its bias") {
  for_each_type([&](Network& n) {
    check(n.model({n.conv(n.input({1, 5, 5, 6}), 7, {}, {1.01})}));
  });
}

TEST_CASE("uint8 weights are right over their whole nine bits") {
  const int64_t zero_point = GENERATE(0, 255);
  Network n(DataType::kUInt8);
  const TensorId x = n.input({1, 6, 19, 9});
  const std::vector<TensorId> outputs = {n.conv(x, 11), n.depthwise(x, {3, 3}),
                                         n.depthwise(x, {3, 3, 2}), n.depthwise(x, {5, 5})};
  const auto plain = n.model(outputs);
  for (const Node& node : plain->main().nodes)
    n.tensor(node.inputs[1]).quantization.zero_points = {zero_point};
  check(n.model(outputs));
}

TEST_CASE("Convolutions are right for any window, stride, dilation and padding") {
  const Padding padding = GENERATE(Padding::SAME, Padding::VALID);
  const int32_t channels = GENERATE(1, 3, 8);
  for_each_type([&](Network& n) {
    const TensorId x = n.input({2, 9, 37, channels});
    check(n.model({n.conv(x, 5, {3, 3, 2, padding}), n.conv(x, 9, {1, 7, 1, padding}, {0.8}),
                   n.conv(x, 3, {4, 2, 3, padding}), n.conv(x, 4, {3, 3, 1, padding, 3}),
                   n.conv(x, 4, {1, 1, 2, padding})}));
  });
}

TEST_CASE("Winograd's method is right for odd sizes, any padding, bands and threads") {
  const Padding padding = GENERATE(Padding::SAME, Padding::VALID);
  const Shape shape = GENERATE(Shape{2, 14, 14, 16}, Shape{1, 19, 37, 17}, Shape{1, 3, 167, 16});
  Network n(DataType::kFloat32);
  const TensorId x = n.input(shape);
  const TensorId padded = n.pad(x, {0, 0, 2, 1, 0, 3, 0, 0});
  const auto kernels = check(n.model({n.conv(x, 67, {3, 3, 1, padding}, {}, Activation::RELU6),
                                      n.conv(n.conv(padded, 16, {3, 3, 1, padding}), 3)}),
                             1, shape[1] == 3 ? 1 : 3);
  CHECK(std::ranges::count(kernels, "Winograd") == 2);
}

TEST_CASE("Transposed convolutions at stride 2 are right for any window and padding") {
  const int32_t size = GENERATE(1, 2, 3, 4, 5);
  for_each_type([&](Network& n) {
    const TensorId x = n.input({2, 3, 19, 6});
    const Slide valid{size, size, 2, Padding::VALID};
    check(n.model({n.transposed_conv(x, {2, 6, 38, 5}, {size, size, 2}),
                   n.transposed_conv(x, {2, 5, 37, 4}, {size, size, 2}),
                   n.transposed_conv(x, {2, 4 + size, 36 + size, 3}, valid),
                   n.transposed_conv(x, {2, 5 + size, 37 + size, 1}, valid)}));
  });
}

TEST_CASE("The pixels past the last vector are right, in deep layers too") {
  for_each_type([&](Network& n) {
    std::vector<TensorId> outputs;
    for (const int32_t pixels : {1, 2, 17, 34, 35})
      outputs.push_back(n.conv(n.input({1, 1, pixels, 600}), 37));
    outputs.push_back(n.conv(n.input({1, 7, 7, 132}), 21, {3, 3}));
    if (n.is_float()) {
      for (const TensorId y : {outputs[0], outputs[2]})
        outputs.push_back(n.compute(Op::ADD, {n.conv(n.conv(y, 300), 37), y}));
    }
    check(n.model(outputs));
  });
}

TEST_CASE("A layer on one pixel is right on every run, and on several threads") {
  for_each_type([&](Network& n) {
    const auto model = n.model({n.dense(n.input({1, 1100}), 1100, 203)});
    Interpreter reference(model);
    Interpreter interpreter(model, on_simd("", 3));
    const std::vector<Array> expected = run(reference);
    for (int i = 0; i < 3; ++i)
      CHECK(largest_difference(run(interpreter), expected) <= (n.is_float() ? 2e-5 : 1));
  });
}

TEST_CASE("A convolution with a group for each channel is a depthwise one") {
  for_each_type([&](Network& n) {
    const TensorId x = n.input({1, 16, 21, 6});
    const auto kernels =
        check(n.model({n.grouped(x, {7, 7}), n.grouped(x, {7, 2}), n.grouped(x, {3, 3})}));
    CHECK(kernels == std::vector<std::string>{"depthwise 7x7", "depthwise 7x2", "depthwise 3x3"});
  });
}

TEST_CASE("Depthwise convolutions are right at every edge") {
  const Padding padding = GENERATE(Padding::SAME, Padding::VALID);
  const int32_t width = GENERATE(7, 16, 17, 34);
  for_each_type([&](Network& n) {
    const TensorId x = n.input({1, 7 + width % 2, width, 6});
    std::vector<TensorId> outputs;
    for (const int32_t size : {2, 3, 5, 7}) {
      for (const int32_t stride : {1, 2, 3})
        outputs.push_back(n.depthwise(x, {size, size, stride, padding}, 1, Activation::RELU6));
    }
    outputs.push_back(n.depthwise(x, {3, 3, 1, padding, 3}));
    outputs.push_back(n.depthwise(x, {3, 3, 2, padding, 2}));
    outputs.push_back(n.depthwise(x, {5, 5, 1, Padding::SAME, 12}));
    outputs.push_back(n.depthwise(n.input({1, 1, 1, 5}), {3, 3}));
    outputs.push_back(n.depthwise(n.is_float() ? x : n.input({1, 5, width, 1}), {3, 2}, 3));
    check(n.model(outputs));
  });
}

TEST_CASE("Depthwise convolutions are right on narrow images") {
  const int32_t width = GENERATE(range(1, 9));
  const int32_t height = GENERATE(1, 2, 25, 700);
  for_each_type([&](Network& n) {
    check(n.model({n.depthwise(n.input({2, height, width, 5}), {3, 3}, 1, Activation::RELU6)}));
  });
}

TEST_CASE("Dense layers are right for any batch") {
  const int32_t batch = GENERATE(1, 3, 21);
  for_each_type([&](Network& n) {
    const TensorId x = n.input({batch, 203});
    const auto kernels = check(
        n.model({n.dense(x, 203, 19, {0.97, 1, 4}), n.dense(x, 203, 19),
                 n.dense(x, 203, 18, {0.8, 4, 4}), n.dense(n.input({batch, 3, 5, 6}), 90, 7)}));
    CHECK(kernels[0].starts_with("sparse"));
    CHECK(kernels[2].starts_with("sparse"));
  });
}

TEST_CASE("The steps of an unrolled recurrent network share their weights") {
  for_each_type([&](Network& n) {
    const TensorId x = n.input({1, 1, 1, 12});
    const TensorId first = n.conv(n.concat({x, x}), 24);
    const Node step = n.model({})->main().nodes.back();
    const TensorId state = n.split(first, 2)[1];
    const TensorId second = n.compute(
        step.op, {n.concat({state, state}), step.inputs[1], step.inputs[2]}, step.options);
    check(n.model({first, second}), 2);
  });
}

TEST_CASE("Hybrid layers round their inputs as the reference does") {
  Network n(DataType::kFloat32);
  n.use_hybrid_weights(GENERATE(false, true));
  // A curve keeps the values off the ties between two steps, where roundings may differ.
  const auto input = [&](const Shape& shape) {
    return n.compute(Op::TANH, {n.compute(Op::ADD, {n.input(shape), n.scalar(0.4F)})});
  };
  const TensorId x = input({2, 6, 7, 5});
  const TensorId tokens = input({2, 19, 70});
  const auto kernels = check(n.model(
      {n.project(tokens, 21), n.project(tokens, 24, {0.97, 4}), n.conv(x, 6, {3, 3}),
       n.conv(x, 6, {2, 2, 2}), n.conv(n.pad(x, {0, 0, 1, 0, 2, 1, 0, 0}), 4, {3, 3}),
       n.depthwise(x, {3, 3}), n.dense(x, 210, 9), n.transposed_conv(x, {2, 12, 14, 3}, {2, 2, 2}),
       n.dense(input({3, 40}), 40, 9), n.dense(input({1, 203}), 203, 37)}));
  CHECK(std::ranges::count(kernels, "sparse 4x1") == 1);
}

TEST_CASE("A hybrid layer gives NaN for a row with NaN, and its bias for a row of zeros") {
  Network n(DataType::kFloat32);
  n.use_hybrid_weights(true);
  const auto model = n.model({n.project(n.input({1, 3, 2}), 5)});
  const Array rows = Array::of<float>({1, 3, 2}, {0, 0, 1, NAN, -1, 0.3F});
  for (const std::string& instruction_set : simd_instruction_sets()) {
    CAPTURE(instruction_set);
    CHECK(largest_difference(Interpreter(model, on_simd(instruction_set)).run({rows}),
                             Interpreter(model).run({rows})) < 1e-6);
  }
}

TEST_CASE("XNNPACK runs hybrid layers, and transposed ones with a scale per channel") {
  Network n(DataType::kFloat32);
  n.use_hybrid_weights(true);
  const TensorId x = n.compute(Op::TANH, {n.input({2, 6, 7, 5})});
  // It may choose a zero point that is a step away, which clips the extremes differently.
  constexpr double kSteps = 500;
  check_on_xnnpack(
      n.model({n.project(x, 9), n.conv(x, 6, {3, 3}), n.grouped(x, {7, 7}), n.depthwise(x, {3, 3}),
               n.transposed_conv(x, {2, 12, 14, 3}, {3, 3, 2})}),
      kSteps);
  Network bytes(DataType::kInt8);
  check_on_xnnpack(
      bytes.model({bytes.transposed_conv(bytes.input({1, 4, 5, 6}), {1, 8, 10, 3}, {3, 3, 2})}));
}

}  // namespace
}  // namespace pare::testing
