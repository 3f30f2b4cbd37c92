
#include "graph/targets/target.h"
#include "runtime/ops/transposed_and_3d.h"
#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

const std::string kOurs = "hexagon";
const std::string kStock = "stock-hexagon";

// Rewrites the graph that `make` builds on an image, and checks that its results stay the same.
Model rewritten(const std::string& target, const std::function<Wires(Wire)>& make) {
  const Model before = build([&](Builder& b) { return make(float_input(b, {2, 9, 8, 3}) * 4); });
  Model after = before;
  target_named(target).quantizing->rewrite(after);
  require_close(run_seeded(after), run_seeded(before), 1e-3);
  for (size_t i = 0; i < before.main().outputs.size(); ++i) {
    CHECK(after.main().tensors[after.main().outputs[i]].name ==
          before.main().tensors[before.main().outputs[i]].name);
  }
  return after;
}

std::string ops_after(const std::string& target, const std::function<Wires(Wire)>& make) {
  return ops_of(rewritten(target, make)).substr(std::string("MUL ").size());
}

TEST_CASE("both targets get the forms that cost nothing") {
  const std::string target = GENERATE(kOurs, kStock);
  CHECK(ops_after(target, [](Wire x) -> Wires {
          return {
              emit(Op::SQUEEZE, {emit(Op::EXPAND_DIMS, {reshape(x, {1, -1}), int_scalar(x, 0)})})};
        }) == "RESHAPE RESHAPE RESHAPE");
  CHECK(ops_after(target, [](Wire x) -> Wires {
          const auto pool = [&](Op op, Activation activation) {
            return emit(
                op, {x},
                Options::make(fb::CreatePoolOptions, Padding::SAME, 2, 2, 2, 2, activation));
          };
          return {pool(Op::AVERAGE_POOL_2D, Activation::RELU),
                  pool(Op::MAX_POOL_2D, Activation::RELU6),
                  pool(Op::MAX_POOL_2D, Activation::RELU_N1_TO_1)};
        }) == "AVERAGE_POOL_2D RELU MAX_POOL_2D RELU6 MAX_POOL_2D ADD");
  CHECK(ops_after(target, [](Wire x) { return unpack(x, 0); }) == "SLICE RESHAPE SLICE RESHAPE");
  CHECK(ops_after(target, [](Wire x) {
          return emit_many(Op::SPLIT_V, {x, ints(x, {-1, 2}), int_scalar(x, -2)}, 2);
        }) == "SLICE SLICE");

  const Model dense = rewritten(target, [](Wire x) -> Wires {
    return {fully_connected(x, random_weights(x, {5, 3}))};
  });
  const Node& node = *std::ranges::find(dense.main().nodes, Op::FULLY_CONNECTED, &Node::op);
  CHECK(node.input(2) != kAbsent);
  CHECK(!node.options.as<fb::FullyConnectedOptions>().keep_dims());
}

TEST_CASE("SAME pooling becomes VALID only where it pads nothing") {
  const int height = GENERATE(9, 10);
  const Model model = rewritten(kStock, [&](Wire x) -> Wires {
    return {emit(
        Op::MAX_POOL_2D, {x},
        Options::make(fb::CreatePoolOptions, Padding::SAME, 2, 9, 2, height, Activation::NONE))};
  });
  CHECK(model.main().nodes.back().options.as<fb::PoolOptions>().padding() ==
        (height == 9 ? Padding::VALID : Padding::SAME));
}

TEST_CASE("for the stock target, a large padded maximum becomes several small ones") {
  const int size = GENERATE(13, 14, 31);
  const int stride = GENERATE(1, 2, 3);
  const Model model = rewritten(kStock, [&](Wire x) -> Wires {
    return {emit(Op::MAX_POOL_2D, {reshape(x, {1, 72, 6, 1})},
                 Options::make(fb::CreatePoolOptions, Padding::SAME, 2, stride, 2, size,
                               Activation::RELU6))};
  });
  for (const Node& node : model.main().nodes)
    CHECK(node.options.as<fb::PoolOptions>().filter_h() <= 12);
}

TEST_CASE("MediaPipe's transposed convolution becomes the builtin one") {
  const int32_t padding = GENERATE(1, 2);
  const int32_t size = GENERATE(2, 3);
  CHECK(ops_after(kOurs, [&](Wire x) {
          const Node node{.custom_name = std::string(kMediaPipeTransposedConvolution),
                          .custom_options = Buffer::adopt(Ints{padding, 2, 3})};
          return x.builder().add_node(
              node, {x, random_weights(x, {4, size, size, 3}), random_weights(x, {4})},
              {DataType::kFloat32});
        }) == "TRANSPOSE_CONV");
}

TEST_CASE("only the stock target loses the ops that Pare's delegate has") {
  const auto make = [](Wire x) -> Wires {
    return {emit(Op::LEAKY_RELU, {x}, Options::make(fb::CreateLeakyReluOptions, 0.2F)),
            emit(Op::PRELU, {x, random_weights(x, {3})}), reduce(Op::SUM, x, {1, -2}),
            unary(Op::RELU_N1_TO_1, x), binary(Op::SQUARED_DIFFERENCE, x, random_weights(x, {3}))};
  };
  CHECK(ops_after(kOurs, make) == "LEAKY_RELU PRELU SUM RELU_N1_TO_1 SQUARED_DIFFERENCE");
  CHECK(ops_after(kStock, make) == "RELU MUL MUL SUB RELU MUL MUL SUB MEAN MUL ADD SUB MUL");
}

TEST_CASE("for the stock target, the axes of a mean count from the front") {
  const Op op = GENERATE(Op::MEAN, Op::SUM);
  const Model model = rewritten(kStock, [&](Wire x) -> Wires {
    return {emit(op, {reshape(x, {2, 72, 3}), ints(x, {0, -1})})};
  });
  const Node& mean = *std::ranges::find(model.main().nodes, Op::MEAN, &Node::op);
  CHECK(model.main().tensors[mean.inputs[1]].values().to_vector<int32_t>() == Ints{0, 2});
}

TEST_CASE("for the stock target, filters are spread and made two rows high") {
  const Padding padding = GENERATE(Padding::SAME, Padding::VALID);
  const int stride = GENERATE(1, 2, 3);
  const Model model = rewritten(kStock, [&](Wire x) -> Wires {
    const Wire bias = random_weights(x, {3});
    return {
        conv(x, random_weights(x, {3, 3, 2, 3}), bias, padding, stride, Activation::RELU, 2),
        depthwise(x, random_weights(x, {1, 2, 3, 3}), bias, padding, stride, Activation::NONE, 2),
        depthwise(x, random_weights(x, {1, 1, 3, 3}), bias, padding, stride)};
  });
  std::vector<Shape> filters;
  for (const Node& node : model.main().nodes) {
    if (node.inputs.size() == 3) filters.push_back(model.main().tensors[node.inputs[1]].shape);
  }
  CHECK(filters == std::vector<Shape>{{3, 5, 3, 3},
                                      stride == 1 ? Shape{1, 2, 3, 3} : Shape{1, 3, 5, 3},
                                      {1, 2, 3, 3}});
}

}  // namespace
}  // namespace pare::testing
