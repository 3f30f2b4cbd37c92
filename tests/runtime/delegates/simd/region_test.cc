
#include "runtime/delegates/simd/simd_delegate.h"
#include "runtime/delegates/xnnpack/xnnpack_delegate.h"
#include "tests/runtime/delegates/simd/network.h"
#include "tests/support/catch.h"

namespace pare::testing {
namespace {

constexpr Activation kRelu6 = Activation::RELU6;

// A small MobileNet v2. The first result is its output, and the others are tensors inside it.
std::vector<TensorId> mobilenet(Network& n, const Shape& shape, int32_t width, Zeros zeros) {
  const std::vector<int32_t> ring = {0, 0, 1, 1, 1, 1, 0, 0};
  std::vector<TensorId> all;
  const auto keep = [&](TensorId tensor) { return all.emplace_back(tensor); };
  const TensorId stem =
      keep(n.conv(n.pad(n.input(shape), ring), 8, {3, 3, 2, Padding::VALID}, {}, kRelu6));
  TensorId x = keep(n.conv(stem, width, {}, zeros, kRelu6));
  x = keep(n.depthwise(x, {3, 3}, 1, kRelu6));
  x = keep(n.conv(x, 8, {}, zeros));
  x = keep(n.compute(Op::ADD, {stem, x}));
  x = keep(n.compute(Op::RELU, {x}));
  x = keep(n.conv(x, width, {}, zeros, kRelu6));
  x = keep(n.depthwise(n.pad(x, ring), {3, 3, 2, Padding::VALID}, 1, kRelu6));
  x = keep(n.conv(x, 12, {}, zeros));
  all.insert(all.begin(), n.mean(x, true));
  return all;
}

InterpreterOptions on_auto(const std::string& instruction_set) {
  const auto pool = std::make_shared<ThreadPool>(1);
  const auto xnnpack = make_xnnpack_delegate(pool);
  return {{make_simd_delegate(pool, {instruction_set, xnnpack}), xnnpack}};
}

std::map<std::string, int> count_backends(Interpreter& interpreter) {
  std::map<std::string, int> counts;
  for (const NodeReport& report : interpreter.placement()) ++counts[report.backend];
  return counts;
}

TEST_CASE("A whole network is right, whichever of its tensors are outputs") {
  const int threads = GENERATE(1, 3);
  for_each_type([&](Network& n) {
    const std::vector<TensorId> tensors = mobilenet(n, {2, 29, 33, 3}, 28, {0.8});
    const auto kernels = check(n.model({tensors[0], tensors.back()}), 4, threads);
    CHECK(std::ranges::count(kernels, "fused") == (n.is_float() ? 4 : 2));
    check(n.model(tensors), 4, threads);
  });
}

TEST_CASE("Bands and threads change nothing, and bands save memory", "[large]") {
  const Shape shape = GENERATE(Shape{1, 150, 112, 3}, Shape{1, 135, 106, 3});
  for_each_type([&](Network& n) {
    const std::vector<TensorId> tensors = mobilenet(n, shape, n.is_float() ? 48 : 192, {0.7, 1, 4});
    std::vector<TensorId> outputs = {tensors.back()};
    Interpreter banded(n.model(outputs), on_simd());
    Interpreter threaded(n.model(outputs), on_simd("", 3));
    outputs.insert(outputs.end(), tensors.begin() + 1, tensors.end() - 1);
    Interpreter whole(n.model(outputs), on_simd());
    const std::vector<Array> expected = run(whole);
    CHECK(largest_difference(run(banded), expected) <= 2e-5);
    CHECK(largest_difference(run(threaded), expected) <= 2e-5);
    const Tensor& widest = n.tensor(tensors[2]);
    CHECK(banded.arena_bytes() < 2 * byte_count(widest.type, widest.shape));
  });
}

TEST_CASE("Unfolded convolutions are right across bands and threads") {
  for_each_type([&](Network& n) {
    check(n.model({n.conv(n.input({1, 41, 23, n.is_float() ? 24 : 72}), 2, {3, 3})}), 1, 2);
  });
}

TEST_CASE("The cost rule takes all sparse layers, and leaves a lone sum to XNNPACK") {
  const std::string instruction_set = GENERATE(from_range(simd_instruction_sets()));
  CAPTURE(instruction_set);
  Network sparse(DataType::kFloat32);
  Interpreter network(sparse.model({mobilenet(sparse, {1, 64, 64, 3}, 96, {0.9})[0]}),
                      on_auto(instruction_set));
  const std::vector<NodeReport> nodes = network.placement();
  REQUIRE(nodes.size() == 12);
  // The dense stem may go either way, but not without its padding.
  CHECK(nodes[0].backend == nodes[1].backend);
  for (size_t i = 2; i < nodes.size(); ++i) CHECK(nodes[i].backend == "simd");

  Network n(DataType::kFloat32);
  Interpreter sum(
      n.model({n.compute(Op::ADD, {n.input({1, 32, 32, 16}), n.input({1, 32, 32, 16})})}),
      on_auto(instruction_set));
  CHECK(count_backends(sum) == std::map<std::string, int>{{"xnnpack", 1}});
}

TEST_CASE("The cost rule leaves no dense layer to the reference, and stays right") {
  const std::string instruction_set = GENERATE(from_range(simd_instruction_sets()));
  CAPTURE(instruction_set);
  Network dense(DataType::kFloat32);
  const auto model = dense.model({mobilenet(dense, {1, 32, 32, 3}, 48, {})[0]});
  Interpreter network(model, on_auto(instruction_set));
  Interpreter reference(model);
  CHECK(!count_backends(network).contains("reference"));
  CHECK(largest_difference(run(network), run(reference)) < 2e-5);
}

// Weights that are stored as float16 exist in float32 only while a backend prepares. Under
// AddressSanitizer they are then overwritten.
TEST_CASE("A backend keeps what it needs of each constant") {
  Network n(DataType::kFloat32);
  const auto unpacked = [&](const Shape& shape) {
    const TensorId stored = n.constant(shape);
    Tensor& tensor = n.tensor(stored);
    tensor.data = tensor.values().cast(DataType::kFloat16).data;
    tensor.type = DataType::kFloat16;
    return n.compute(Op::DEQUANTIZE, {stored});
  };
  const TensorId x = n.input({1, 6, 5, 8});
  const Options conv =
      Options::make(fb::CreateConv2DOptions, Padding::SAME, 1, 1, Activation::NONE, 1, 1, 0);
  const Options depthwise =
      Options::make(fb::CreateDepthwiseOptions, Padding::SAME, 1, 1, 1, Activation::NONE, 1, 1);
  std::vector<TensorId> outputs = {
      n.compute(Op::CONV_2D, {x, unpacked({4, 3, 3, 8}), unpacked({4})}, conv),
      n.compute(Op::DEPTHWISE_CONV_2D, {x, unpacked({1, 3, 3, 8}), unpacked({8})}, depthwise),
      n.compute(Op::FULLY_CONNECTED, {x, unpacked({3, 240}), unpacked({3})})};
  for (const Op op : {Op::PRELU, Op::ADD, Op::MUL, Op::MAXIMUM})
    outputs.push_back(n.compute(op, {x, unpacked({8})}));
  const auto model = n.model(outputs);
  check_on_xnnpack(model);
  check(model);
}

TEST_CASE("The cost rule does not part a region for a small layer while an image waits") {
  const std::string instruction_set = GENERATE(from_range(simd_instruction_sets()));
  CAPTURE(instruction_set);
  Network n(DataType::kFloat32);
  const TensorId x = n.conv(n.input({1, 28, 28, 96}), 96, {}, {0.9});
  const TensorId gate = n.compute(Op::LOGISTIC, {n.conv(n.conv(n.mean(x, true), 24), 96)});
  Interpreter network(n.model({n.conv(n.compute(Op::MUL, {x, gate}), 96, {}, {0.9})}),
                      on_auto(instruction_set));
  CHECK(count_backends(network) == std::map<std::string, int>{{"simd", 7}});
}

TEST_CASE("Joined layers are written in place, also when they are nested, repeated or read again") {
  const int threads = GENERATE(1, 2);
  for_each_type([&](Network& n) {
    const TensorId x = n.input({2, 21, 19, 8});
    const TensorId a = n.conv(x, 8, {3, 3});
    const TensorId b = n.conv(a, 4);
    const TensorId inner = n.concat({a, b, a});
    const TensorId outer = n.concat({inner, n.conv(inner, 12), x, n.conv(b, 3)});
    check(n.model({n.conv(outer, 5, {3, 3}), n.concat({b, a}), inner}), 3, threads);
  });
}

// The weights are changed behind the interpreter's back, which shows whether it reads them again.
TEST_CASE("Resizing an input does not pack the weights again") {
  const bool is_simd = GENERATE(false, true);
  Network n(DataType::kFloat32);
  const TensorId x = n.input({1, 20, 1, 64});
  const TensorId y = n.project(n.conv(x, 32, {}, {0.9, 4}), 16, {0.9, 4});
  n.tensor(x).dynamic_axes = 0b10;
  const auto model = n.model({y});
  const Array longer = Array::filled(DataType::kFloat32, {1, 40, 1, 64}, 1);
  const std::vector<Array> expected = Interpreter(model).run({longer});

  Interpreter interpreter(model, is_simd ? on_simd() : on_xnnpack());
  for (const Node& node : model->main().nodes) {
    const Buffer& weights = model->main().tensors[node.inputs[1]].data;
    std::fill_n(const_cast<std::byte*>(weights.data()), weights.size(), std::byte{0});
  }
  CHECK(largest_difference(interpreter.run({longer}), expected) < 2e-5);
  CHECK(largest_difference(Interpreter(model).run({longer}), expected) > 0.1);
}

TEST_CASE("A refused node parts a region, and is told why") {
  Network n(DataType::kFloat32);
  const TensorId x = n.conv(n.input({1, 9, 5, 6}), 7);
  const TensorId turned = n.move(Op::TRANSPOSE, {x, n.ints({4}, {0, 2, 1, 3})});
  const auto model = n.model({n.conv(turned, 3), x});
  Interpreter interpreter(model, on_simd());
  Interpreter reference(model);
  CHECK(interpreter.placement()[1].refusals == std::vector<std::string>{"simd: it has no such op"});
  CHECK(largest_difference(run(interpreter), run(reference)) < 2e-5);
}

// On Arm this network meets all the rules for XNNPACK's sparse kernels.
TEST_CASE("XNNPACK is right on a sparse network, and when it is profiled") {
  Network n(DataType::kFloat32);
  const auto model = n.model({mobilenet(n, {1, 30, 34, 3}, 32, {0.85})[0]});
  Interpreter interpreter(model, on_xnnpack());
  Interpreter reference(model);
  const std::vector<Array> expected = run(reference);
  CHECK(count_backends(interpreter) == std::map<std::string, int>{{"xnnpack", 12}});
  CHECK(largest_difference(run(interpreter), expected) < 2e-5);
  interpreter.profile();
  CHECK(largest_difference({interpreter.outputs()[0]->to_array()}, expected) < 2e-5);
}

TEST_CASE("An instruction set that the CPU lacks is an error") {
  CHECK_THROWS_WITH(on_simd("mmx"), contains("no instruction set 'mmx'"));
}

}  // namespace
}  // namespace pare::testing
