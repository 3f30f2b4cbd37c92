#include <cmath>

#include "runtime/delegates/simd/simd_delegate.h"
#include "tests/runtime/delegates/simd/network.h"
#include "tests/support/catch.h"

namespace pare::testing {
namespace {

constexpr int32_t kHeads = 3;
constexpr int32_t kDepth = 6;
constexpr int32_t kWidth = kHeads * kDepth;

TensorId product(Network& n, TensorId a, TensorId b, bool transposes) {
  return n.compute(Op::BATCH_MATMUL, {a, b},
                   Options::make(fb::CreateBatchMatMulOptions, false, transposes, false));
}

TensorId softmax(Network& n, TensorId scores) {
  const TensorId y =
      n.compute(Op::SOFTMAX, {scores}, Options::make(fb::CreateSoftmaxOptions, 1.0F));
  if (!n.is_float())
    n.tensor(y).quantization = Quantization::per_tensor(1.0F / 256, range_of(n.tensor(y).type).min);
  return y;
}

TensorId split_heads(Network& n, TensorId x, const std::vector<int32_t>& axes = {0, 2, 1, 3}) {
  const Shape shape = n.shape(x);
  return n.transpose(n.reshape(x, {shape[0], shape[1], kHeads, shape[2] / kHeads}), axes);
}

TensorId join_heads(Network& n, TensorId x) {
  const Shape shape = n.shape(x);
  return n.reshape(n.transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], kHeads * shape[3]});
}

// `adjust` takes the scores to what the softmax reads.
TensorId attention(Network& n, TensorId x, TensorId memory,
                   const std::function<TensorId(TensorId)>& adjust) {
  const TensorId scores = product(n, split_heads(n, x), split_heads(n, memory), true);
  return join_heads(n, product(n, softmax(n, adjust(scores)), split_heads(n, memory), false));
}

TEST_CASE("Attention is one kernel, for any numbers of queries and keys, and any mask") {
  const int32_t queries = GENERATE(1, 21, 53);
  constexpr int32_t kKeys = 11;
  for_each_type([&](Network& n) {
    const TensorId x = n.input({2, queries, kWidth});
    const TensorId memory = n.input({2, kKeys, kWidth});
    std::vector<TensorId> outputs = {attention(n, x, memory, std::identity())};
    for (const TensorId mask :
         {n.input({2, 1, 1, kKeys}), n.input({2, 1, queries, kKeys}), n.constant({queries, kKeys}),
          n.constant({1, kHeads, queries, kKeys}), n.constant({2, 1, 1, kKeys}), n.scalar(1e-9F)}) {
      outputs.push_back(attention(n, x, memory, [&](TensorId scores) {
        return n.compute(Op::SUB, {n.compute(Op::MUL, {n.scalar(0.4F), scores}), mask});
      }));
    }
    outputs.push_back(attention(n, x, memory, [&](TensorId scores) {
      return n.compute(Op::MUL, {scores, n.scalar(0.4F)});
    }));
    const auto kernels = check(n.model(outputs), 2);
    CHECK(std::ranges::count(kernels, "attention") == std::ssize(outputs));
    check_on_xnnpack(n.model({outputs[1]}), 3);
  });
}

TEST_CASE("Attention is found however the heads are laid out, and is shared between threads") {
  constexpr int32_t kTokens = 70;
  Network n(DataType::kFloat32);
  const TensorId x = n.input({2, kTokens, kWidth});
  const TensorId values = n.input({2, kTokens, 2 * kWidth});
  const auto flat = [&](TensorId heads) {
    return n.reshape(heads, {2 * kHeads, n.shape(heads)[2], n.shape(heads)[3]});
  };
  const TensorId queries = n.compute(Op::MUL, {split_heads(n, x), n.scalar(0.3F)});
  const TensorId scores = product(n, flat(queries), flat(split_heads(n, x, {0, 2, 3, 1})), false);
  const TensorId mixed =
      product(n, softmax(n, scores), flat(split_heads(n, values, {0, 2, 3, 1})), true);
  const TensorId joined = join_heads(n, n.reshape(mixed, {2, kHeads, kTokens, 2 * kDepth}));
  const TensorId one_head = product(n, softmax(n, product(n, x, x, true)), values, false);
  const TensorId rows = n.project(n.reshape(joined, {2 * kTokens, 2 * kWidth}), 5);
  const auto kernels = check(n.model({rows, one_head}), 1, 3);
  CHECK(std::ranges::count(kernels, "attention") == 2);
}

TEST_CASE("What only looks like attention is left to other backends") {
  Network n(DataType::kFloat32);
  const TensorId x = n.input({1, kDepth, kWidth});
  const TensorId probabilities = softmax(n, product(n, split_heads(n, x), split_heads(n, x), true));
  const TensorId needed_outside =
      join_heads(n, product(n, probabilities, split_heads(n, x), false));
  // Its values have their tokens and their depth swapped.
  const TensorId scores = product(n, split_heads(n, x), split_heads(n, x), true);
  const TensorId swapped =
      join_heads(n, product(n, softmax(n, scores), split_heads(n, x, {0, 2, 3, 1}), false));
  const auto model = n.model({needed_outside, probabilities, swapped});
  Interpreter interpreter(model, on_simd());
  Interpreter reference(model);
  CHECK(std::ranges::count(interpreter.placement(), "attention", &NodeReport::kernel) == 0);
  CHECK(largest_difference(run(interpreter), run(reference)) < 2e-5);
}

TEST_CASE("A mask that another backend computes late does not part an attention") {
  Network n(DataType::kFloat32);
  const TensorId x = n.project(n.input({1, 5, kWidth}), kWidth);
  const auto model = n.model({attention(n, x, x, [&](TensorId scores) {
    const TensorId late = n.compute(Op::COS, {n.compute(Op::TANH, {n.input({1, 1, 1, 5})})});
    return n.compute(Op::ADD, {scores, late});
  })});
  Interpreter interpreter(model, on_simd());
  Interpreter reference(model);
  CHECK(interpreter.placement().back().kernel == "attention");
  CHECK(largest_difference(run(interpreter), run(reference)) < 2e-5);
}

TEST_CASE("Masks of minus infinity hide keys, and NaN comes through") {
  Network n(DataType::kFloat32);
  const TensorId x = n.input({3, 2, kWidth});
  const TensorId mask = n.input({3, 1, 1, 2});
  const auto model = n.model({attention(n, x, x, [&](TensorId scores) {
    return n.compute(Op::ADD, {scores, mask});
  })});
  std::vector<float> values(size_t{6} * kWidth);
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i));
  const std::vector<Array> inputs = {
      Array::of(n.shape(x), values),
      Array::of<float>(n.shape(mask), {0, -INFINITY, -INFINITY, -INFINITY, 0, NAN})};
  for (const std::string& instruction_set : simd_instruction_sets()) {
    CAPTURE(instruction_set);
    CHECK(largest_difference(Interpreter(model, on_simd(instruction_set)).run(inputs),
                             Interpreter(model).run(inputs)) < 2e-5);
  }
}

TEST_CASE("Layer normalization is one kernel in each spelling, and nothing else is taken for it") {
  const Shape shape = GENERATE(Shape{2, 37, kWidth}, Shape{1, 3, 5, kWidth}, Shape{4, kWidth});
  Network n(DataType::kFloat32);
  const auto op = [&](Op kind, TensorId a, TensorId b) { return n.compute(kind, {a, b}); };
  const auto root = [&](Op kind, TensorId squares) {
    return n.compute(kind, {op(Op::ADD, n.over_channels(Op::MEAN, squares), n.scalar(1e-3F))});
  };
  const TensorId x = n.input(shape);
  const TensorId gain = n.constant({kWidth});
  const TensorId offset = n.constant({kWidth});
  const TensorId mean = n.over_channels(Op::MEAN, x);
  const TensorId centred = op(Op::SUB, x, mean);
  const TensorId inverse = root(Op::RSQRT, op(Op::SQUARED_DIFFERENCE, x, mean));
  const TensorId scale = op(Op::MUL, inverse, gain);
  const std::vector<TensorId> norms = {
      op(Op::ADD, op(Op::MUL, x, scale), op(Op::SUB, offset, op(Op::MUL, mean, scale))),
      op(Op::MUL, centred, scale),
      op(Op::ADD, op(Op::DIV, centred, root(Op::SQRT, n.compute(Op::SQUARE, {centred}))), offset),
      op(Op::MUL, op(Op::MUL, x, root(Op::RSQRT, op(Op::MUL, x, x))), gain)};
  const std::vector<TensorId> others = {
      op(Op::MUL, x, scale), op(Op::SUB, op(Op::MUL, x, scale), op(Op::MUL, mean, inverse)),
      op(Op::DIV, centred, inverse), op(Op::MUL, op(Op::MUL, centred, inverse), inverse)};
  for (const TensorId y : norms) {
    const auto model = n.model({y});
    CHECK(check(model).size() == model->main().nodes.size());
    const std::vector<NodeReport> nodes = Interpreter(model, on_simd()).placement();
    const NodeId last = model->main().producers()[y];
    CHECK(std::ranges::find(nodes, last, &NodeReport::node)->kernel == "layer norm");
  }
  check(n.model(others));
}

TEST_CASE("Sums and means over channels are right") {
  const Shape shape = GENERATE(Shape{2, 37, 7}, Shape{1, 3, 5, 20}, Shape{1, 2});
  for_each_type([&](Network& n) {
    const TensorId x = n.input(shape);
    const auto model = n.model({n.over_channels(Op::MEAN, x), n.over_channels(Op::SUM, x)});
    check(model);
    check_on_xnnpack(model);
  });
}

}  // namespace
}  // namespace pare::testing
