#include <cmath>

#include "runtime/delegates/simd/simd_delegate.h"
#include "tests/runtime/delegates/simd/network.h"
#include "tests/support/catch.h"

namespace pare::testing {
namespace {

TEST_CASE("Activations are right") {
  const Shape shape = GENERATE(Shape{2, 3, 7, 5}, Shape{1, 37}, Shape{3, 6});
  for_each_type([&](Network& n) {
    const TensorId x = n.input(shape);
    std::vector<TensorId> outputs = {
        n.compute(Op::LEAKY_RELU, {x}, Options::make(fb::CreateLeakyReluOptions, 0.3F)),
        n.is_float() ? n.compute(Op::SQRT, {x}) : n.compute(Op::QUANTIZE, {x})};
    for (const Op op :
         {Op::RELU, Op::RELU6, Op::RELU_N1_TO_1, Op::ABS, Op::NEG, Op::SQUARE, Op::FLOOR, Op::CEIL,
          Op::ROUND, Op::HARD_SWISH, Op::LOGISTIC, Op::TANH, Op::ELU, Op::GELU})
      outputs.push_back(n.compute(op, {x}));
    outputs.push_back(n.compute(Op::GELU, {x}, Options::make(fb::CreateGeluOptions, true)));
    // Lookups are exact.
    check(n.model(outputs), n.is_float() ? 0.05 : 0);
  });
}

TEST_CASE("Arithmetic broadcasts over pixels and channels, from either side") {
  const Shape shape = GENERATE(Shape{2, 3, 7, 5}, Shape{1, 1, 1, 37}, Shape{3, 1, 1, 6});
  for_each_type([&](Network& n) {
    const TensorId x = n.input(shape);
    std::vector<TensorId> others = {n.input(shape), n.input({shape[0], 1, 1, shape[3]}),
                                    n.constant({shape[3]}), n.constant({})};
    others.insert(others.end(), {n.input({shape[0], shape[1], shape[2], 1}), n.constant(shape),
                                 n.constant({shape[1], shape[2], shape[3]})});
    std::vector<TensorId> outputs = {n.compute(Op::PRELU, {x, n.constant({1, 1, shape[3]})})};
    for (const TensorId other : others) {
      std::vector<Op> ops = {Op::ADD, Op::SUB, Op::MUL, Op::SQUARED_DIFFERENCE};
      if (n.is_float()) ops.insert(ops.end(), {Op::DIV, Op::MAXIMUM, Op::MINIMUM});
      for (const Op op : ops)
        outputs.insert(outputs.end(), {n.compute(op, {x, other}), n.compute(op, {other, x})});
    }
    check(n.model(outputs));
  });
}

TEST_CASE("Swish is one pass, and 8-bit functions of one tensor are one exact lookup") {
  for_each_type([&](Network& n) {
    const TensorId x = n.input({2, 9, 31, 7});
    TensorId y = n.compute(Op::MUL, {n.compute(Op::LOGISTIC, {x}), x});
    if (!n.is_float()) y = n.compute(Op::SUB, {n.scalar(0.7F), n.compute(Op::ADD, {y, x})});
    const auto kernels = check(n.model({y}), n.is_float() ? 0.05 : 0);
    CHECK(kernels.back() == (n.is_float() ? "swish" : "lookup"));
    CHECK(std::ranges::count(kernels, "fused") == std::ssize(kernels) - 1);
  });
}

TEST_CASE("Values are quantized and dequantized in planes") {
  const Shape shape = GENERATE(Shape{2, 3, 7, 5}, Shape{1, 37});
  Network n(DataType::kInt8);
  const TensorId real = n.compute(Op::DEQUANTIZE, {n.input(shape)});
  n.tensor(real).type = DataType::kFloat32;
  n.tensor(real).quantization = {};
  check(n.model({n.compute(Op::QUANTIZE, {real})}));
}

TEST_CASE("Fake quantization matches the reference in every bit") {
  Network n(DataType::kFloat32);
  const TensorId x = n.input({2, 9, 13, 5});
  const auto rounded = [&](float min, float max, int bits) {
    return n.compute(Op::FAKE_QUANT, {x},
                     Options::make(fb::CreateFakeQuantOptions, min, max, bits, false));
  };
  check(n.model({rounded(-1.3F, 1.7F, 8), rounded(0, 0.51F, 8), rounded(-1, 1, 3)}), 0);
}

TEST_CASE("NaN and extreme values come through activations as in the reference") {
  Network n(DataType::kFloat32);
  const TensorId x = n.input({1, 1, 8, 1});
  const auto model = n.model({n.compute(Op::RELU6, {x}), n.compute(Op::LOGISTIC, {x}),
                              n.compute(Op::TANH, {x}), n.compute(Op::GELU, {x}),
                              n.compute(Op::GELU, {x}, Options::make(fb::CreateGeluOptions, true)),
                              n.compute(Op::ELU, {x}), n.conv(x, 1, {}, {}, Activation::RELU6)});
  const Array values =
      Array::of<float>({1, 1, 8, 1}, {NAN, INFINITY, -INFINITY, 1e30F, -1e30F, 90, -90, 0});
  for (const std::string& instruction_set : simd_instruction_sets()) {
    CAPTURE(instruction_set);
    CHECK(largest_difference(Interpreter(model, on_simd(instruction_set)).run({values}),
                             Interpreter(model).run({values})) < 1e-6);
  }
}

}  // namespace
}  // namespace pare::testing
