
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
  n.use_hybrid_weights();
  const TensorId x = n.input({2, 6, 7, 5});
  check(n.model({n.conv(x, 6, {3, 3}), n.depthwise(x, {3, 3}), n.dense(n.input({3, 40}), 40, 9)}));
}

}  // namespace
}  // namespace pare::testing
