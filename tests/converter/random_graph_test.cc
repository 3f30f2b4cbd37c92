#include <random>
#include <set>

#include "converter/passes/passes.h"
#include "graph/tflite/writer.h"
#include "runtime/model/reader.h"
#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

// Grows a graph of 4-D tensors from the steps that rewrites look for, with shared and tapped
// values.
class RandomGraph {
 public:
  RandomGraph(Builder& builder, uint64_t seed)
      : random_(seed), values_{float_input(builder, {1, 4, 4, 4})} {}

  Wires grow() {
    for (int steps = 4 + below(12); steps > 0; --steps)
      values_.push_back(step(below(4) > 0 ? values_.back() : any_value()));
    return {values_.back(), any_value()};
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % bound); }
  Wire any_value() { return values_[below(static_cast<int>(values_.size()))]; }

  Wire operand_for(Wire x) {
    if (const Wire other = any_value(); below(3) == 0 && other.shape() == x.shape()) return other;
    if (below(4) == 0) return scalar(x, std::array{0.0, 1.0, 6.0, -1.0, 0.25}[below(5)]);
    Shape shape = x.shape();
    for (int32_t& size : shape) size = below(3) == 0 ? size : 1;
    return random_weights(x, below(2) == 0 ? Shape{x.dim(3)} : shape);
  }

  Wire filter(Wire x, const Shape& shape) {
    if (!filter_ || filter_.shape() != shape || below(2) == 0)
      filter_ = random_weights(x, shape) * 0.3;
    return filter_;
  }

  Wire convolution(Wire x) {
    const bool fits = x.dim(1) >= 3 && x.dim(2) >= 3;
    const Padding padding = fits && below(2) == 0 ? Padding::VALID : Padding::SAME;
    const int stride = 1 + below(2);
    if (below(3) == 0) return depthwise(x, filter(x, {1, 3, 3, x.dim(3)}), {}, padding, stride);
    return conv(x, filter(x, {4, 3, 3, x.dim(3)}), random_weights(x, {4}), padding, stride);
  }

  Wire dilated(Wire x) {
    const Wire block = ints(x, {2, 2});
    const Ints extra = {0, x.dim(1) % 2, 0, x.dim(2) % 2};
    const Wire crops = constant(x, Array::of({2, 2}, extra));
    const Wire batched = emit(Op::SPACE_TO_BATCH_ND, {x, block, crops + 2});
    return emit(Op::BATCH_TO_SPACE_ND,
                {conv(batched, filter(x, {4, 3, 3, x.dim(3)}), {}, Padding::VALID), block, crops});
  }

  Wire step(Wire x) {
    switch (below(12)) {
      case 0:
      case 1:
        return convolution(x);
      case 2:
        return fully_connected(x, filter(x, {4, x.dim(3)}));
      case 3:
        return unary(std::array{Op::RELU, Op::RELU6, Op::TANH, Op::NEG, Op::ABS}[below(5)], x);
      case 4:
        return transpose(x,
                         std::array<Ints, 3>{{{0, 3, 1, 2}, {0, 2, 3, 1}, {0, 2, 1, 3}}}[below(3)]);
      case 5:
        return reshape(
            x, below(2) == 0 ? Shape{1, 1, -1, x.dim(3)} : Shape{1, x.dim(3), x.dim(1), x.dim(2)});
      case 6:
        return pad(x, {0, 0, below(2), 1, below(2), 1, 0, 0});
      case 7:
        return below(2) == 0 ? concat({x, -x}, 1 + below(3))
                             : reduce(Op::MEAN, x, {1 + below(3)}, true);
      case 8:
        return dilated(x);
      default: {
        const Op op =
            std::array{Op::ADD, Op::SUB, Op::MUL, Op::MUL, Op::MAXIMUM, Op::MINIMUM}[below(6)];
        const Wire other = operand_for(x);
        return below(3) == 0 ? binary(op, other, x) : binary(op, x, other);
      }
    }
  }

  std::mt19937_64 random_;
  Wires values_;
  Wire filter_;
};

TEST_CASE("random graphs give the same values optimized, saved and delegated") {
  std::set<std::string_view> fired;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const Model plain = build([&](Builder& b) { return RandomGraph(b, seed).grow(); });
    Model optimized = plain;
    for (const std::string_view name : optimize(optimized)) fired.insert(name);
    INFO("seed " << seed << "\n" << dump(plain.main()) << "became\n" << dump(optimized.main()));
    const std::vector<Array> expected = run_seeded(plain);
    const Model saved = read_tflite(write_tflite(optimized));
    for (const char* backend : {"reference", "xnnpack", "auto"}) {
      INFO(backend);
      require_close(run_seeded(saved, backend), expected, 1e-3);
    }
  }
  CHECK(fired.size() == all_rewrites().size());
}

}  // namespace
}  // namespace pare::testing
