

#include "tests/support/catch.h"
#include "tests/support/graphs.h"
#include "tools/report/delegation_report.h"

namespace pare::testing {
namespace {

// Only types matter to the rules, so a float graph is relabelled and not really quantized.
Model as_8bit(const std::function<Wire(Wire)>& make, DataType type = DataType::kUInt8) {
  Model model = build([&](Builder& b) -> Wires { return {make(float_input(b, {1, 16, 16, 4}))}; });
  for (Tensor& tensor : model.main().tensors) {
    if (tensor.type != DataType::kFloat32) continue;
    const bool is_bias = tensor.is_constant() && tensor.shape.size() == 1;
    if (tensor.is_constant())
      tensor.data = tensor.values().cast(is_bias ? DataType::kInt32 : type).data;
    tensor.type = is_bias ? DataType::kInt32 : type;
    tensor.quantization = Quantization::per_tensor(0.5F, 0);
  }
  return model;
}

std::string rule_of(const Model& model) {
  const JudgedNode last{model.main(), static_cast<NodeId>(model.main().nodes.size() - 1), nullptr};
  return target_named("stock-hexagon").delegate->refusal_for(last).value_or("taken");
}

Model filtering(bool is_depthwise, const Shape& filter, int stride = 1, int dilation = 1) {
  return as_8bit([&](Wire x) {
    return (is_depthwise ? depthwise : conv)(x, random_weights(x, filter),
                                             random_weights(x, {filter[is_depthwise ? 3 : 0]}),
                                             Padding::SAME, stride, Activation::RELU6, dilation);
  });
}

Model pooling(Padding padding, int size, Activation activation) {
  return as_8bit([&](Wire x) {
    return emit(Op::MAX_POOL_2D, {x},
                Options::make(fb::CreatePoolOptions, padding, 1, 1, size, size, activation));
  });
}

TEST_CASE("the stock delegate's limits on windows") {
  CHECK(rule_of(filtering(false, {8, 3, 3, 4}, 3)) == "taken");
  CHECK_THAT(rule_of(filtering(false, {8, 3, 3, 4}, 4)), contains("strides"));
  CHECK_THAT(rule_of(filtering(false, {8, 3, 3, 4}, 1, 2)), contains("dilated"));
  CHECK_THAT(rule_of(filtering(false, {8, 3, 3, 2})), contains("version is 6"));
  CHECK(rule_of(filtering(true, {1, 2, 3, 4}, 1, 2)) == "taken");
  CHECK_THAT(rule_of(filtering(true, {1, 3, 3, 4}, 2, 2)), contains("only at stride 1"));
  CHECK_THAT(rule_of(filtering(true, {1, 1, 3, 4})), contains("2 high"));
  CHECK_THAT(rule_of(filtering(true, {1, 3, 3, 8})), contains("multiplier"));
  CHECK(rule_of(pooling(Padding::SAME, 12, Activation::NONE)) == "taken");
  CHECK(rule_of(pooling(Padding::VALID, 13, Activation::NONE)) == "taken");
  CHECK_THAT(rule_of(pooling(Padding::SAME, 13, Activation::NONE)), contains("12 at most"));
  CHECK_THAT(rule_of(pooling(Padding::SAME, 2, Activation::RELU)), contains("fused activation"));
}

TEST_CASE("the stock delegate's limits on types, ranks and versions") {
  const auto root = [](Wire x) { return unary(Op::RSQRT, x); };
  CHECK(rule_of(as_8bit(root, DataType::kInt8)) == "taken");
  CHECK_THAT(rule_of(as_8bit(root)), contains("must be int8"));
  CHECK_THAT(rule_of(as_8bit([](Wire x) {
               return reshape(x, {1, 2, 8, 16, 4});
             })),
             contains("rank 4"));
  CHECK_THAT(rule_of(as_8bit([](Wire x) { return reduce(Op::SUM, x, {1}); })), contains("no SUM"));
  Model relu = as_8bit([](Wire x) { return unary(Op::RELU, x); });
  CHECK(rule_of(relu) == "taken");
  relu.main().nodes[0].version = 1;
  CHECK_THAT(rule_of(relu), contains("takes only 2"));

  Model dense = as_8bit([](Wire x) {
    return emit(Op::FULLY_CONNECTED, {x, random_weights(x, {2, 4}), random_weights(x, {2})});
  });
  CHECK(rule_of(dense) == "taken");
  dense.main().tensors[dense.main().nodes[0].inputs[1]].quantization.scales = {1, 2};
  CHECK_THAT(rule_of(dense), contains("per tensor"));
}

TEST_CASE("the stock delegate misreads a negative axis of MEAN below rank 4") {
  const auto qualifies = [](const Shape& shape, int32_t axis) {
    const Model model = as_8bit([&](Wire x) {
      return emit(Op::MEAN, {reshape(unary(Op::TANH, x), shape), ints(x, {axis})});
    });
    return DelegationReport(model, target_named("stock-hexagon")).qualifies();
  };
  CHECK(!qualifies({1, 256, 4}, -1));
  CHECK(qualifies({1, 256, 4}, 2));
  CHECK(qualifies({1, 16, 16, 4}, -1));
}

TEST_CASE("the stock delegate keeps its four largest partitions, of two nodes or more") {
  const Model model = as_8bit([](Wire x) {
    for (const int length : {3, 1, 2, 4, 5, 3}) {
      for (int i = 0; i < length; ++i) x = unary(Op::TANH, x);
      x = unary(Op::ABS, x);
    }
    return x;
  });
  const Json stock = DelegationReport(model, target_named("stock-hexagon")).to_json();
  std::vector<size_t> sizes;
  for (const Json& partition : stock["partitions"]) sizes.push_back(partition["nodes"].size());
  CHECK(sizes == std::vector<size_t>{3, 4, 5, 3});
  CHECK_THAT(stock["on_cpu"][1]["rule"].get<std::string>(), contains("under 2 nodes"));
  CHECK_THAT(stock["on_cpu"][3]["rule"].get<std::string>(), contains("4 largest"));
  CHECK(DelegationReport(model, target_named("hexagon")).qualifies());
}

TEST_CASE("the share counts multiplies, and an op that Pare lacks is only a node on the CPU") {
  Model model = as_8bit([](Wire x) {
    const Wire bias = random_weights(x, {4});
    const Wire y = unary(Op::TANH, conv(x, random_weights(x, {4, 1, 1, 4}), bias));
    return unary(Op::ABS, conv(y, random_weights(x, {4, 3, 1, 4}), bias, Padding::SAME, 1,
                               Activation::NONE, 2));
  });
  model.main().nodes.back().op = Op::CUSTOM;
  model.main().nodes.back().custom_name = "Unheard";
  CHECK(DelegationReport(model, target_named("stock-hexagon")).to_json()["multiply_share_on_dsp"] ==
        0.25);
  const Json ours = DelegationReport(model, target_named("hexagon")).to_json();
  CHECK(ours["multiply_share_on_dsp"] == 1);
  CHECK(ours["on_cpu"][0]["rule"] == "the DSP has no kernel for Unheard");
}

}  // namespace
}  // namespace pare::testing
