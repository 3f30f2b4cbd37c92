
#include "converter/passes/passes.h"
#include "graph/error_function.h"
#include "graph/targets/stock/legalize.h"
#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

using Make = std::function<Wires(Wire)>;

// Optimizes the graph that `make` builds on one input, checks that its values stay, and gives its
// ops.
std::string rewritten(const Make& make, const Shape& shape = {1, 6, 6, 4}) {
  Model before = build([&](Builder& b) { return make(float_input(b, shape) * 4); });
  Model after = before;
  // The input's factor only spreads the values: it must not take part in any rewrite.
  for (Model* model : {&before, &after})
    model->main().outputs.push_back(model->main().nodes[0].outputs[0]);
  optimize(after);
  const std::string ops = ops_of(after);
  legalize(before);
  legalize(after);
  require_close(run_seeded(after), run_seeded(before), 2e-4);
  return ops.substr(std::min(ops.size(), std::string("MUL ").size()));
}

Wire layer(Wire x, Padding padding = Padding::SAME, int stride = 1) {
  return conv(x, random_weights(x, {4, 3, 3, 4}), random_weights(x, {4}), padding, stride);
}
Wire relu(Wire x) { return unary(Op::RELU, x); }
Wire per_channel(Wire x) { return random_weights(x, {4}); }
Wire margins(Wire x, Ints amounts) { return constant(x, Array::of({2, 2}, std::move(amounts))); }

TEST_CASE("remove_identity drops nodes that change nothing") {
  CHECK(rewritten([](Wire x) -> Wires { return {-((x + 0) * 1 / 1 - 0)}; }) == "NEG");
  CHECK(rewritten([](Wire x) -> Wires {
          return {-select(constant(x, Array::scalar(false)), 0, x)};
        }) == "NEG");
  CHECK(rewritten([](Wire x) -> Wires {
          return {-emit(Op::TILE, {x, ints(x, {1, 1, 1, 1})})};
        }) == "NEG");
  SECTION("but not if the neutral operand broadcasts, or the order matters") {
    CHECK(rewritten([](Wire x) -> Wires {
            return {x * constant(x, Array::filled(x.type(), {3, 1, 1, 1}, 1))};
          }) == "MUL");
    CHECK(rewritten([](Wire x) -> Wires { return {0 - x}; }) == "SUB");
    CHECK(rewritten([](Wire x) -> Wires { return {slice(x, 1, -1, INT32_MAX, -1)}; }) ==
          "STRIDED_SLICE");
  }
}

TEST_CASE("merge_reshapes leaves one rearrangement of several") {
  CHECK(rewritten([](Wire x) -> Wires {
          return {reshape(reshape(x, {4, -1}), {-1, 2})};
        }) == "RESHAPE");
  CHECK(rewritten([](Wire x) -> Wires {
          return {transpose(transpose(x, {0, 2, 3, 1}), {0, 1, 3, 2})};
        }) == "TRANSPOSE");
  CHECK(rewritten([](Wire x) -> Wires { return {transpose(x, {1, 2, 0, 3})}; }) == "RESHAPE");
  CHECK(rewritten([](Wire x) -> Wires { return {transpose(x, {0, 2, 1, 3})}; }) == "TRANSPOSE");
  CHECK(rewritten([](Wire x) -> Wires {
          return {fully_connected(reshape(x, {-1, 4}), random_weights(x, {3, 4}))};
        }) == "FULLY_CONNECTED");
}

TEST_CASE("fold_affine moves constants into weights") {
  CHECK(rewritten([](Wire x) -> Wires {
          return {(layer(x) - per_channel(x)) * per_channel(x) / 2 + 1};
        }) == "CONV_2D");
  CHECK(rewritten([](Wire x) -> Wires { return {layer(x * per_channel(x))}; }) == "CONV_2D");
  CHECK(rewritten([](Wire x) -> Wires {
          return {depthwise(x, random_weights(x, {1, 3, 3, 8}), {}) * random_weights(x, {8}) + 1};
        }) == "DEPTHWISE_CONV_2D");
  CHECK(rewritten([](Wire x) -> Wires { return {(((x * 2) + 1) * per_channel(x)) - 3}; }) ==
        "MUL ADD");
  SECTION("but not into a shared weight") {
    CHECK(rewritten([](Wire x) -> Wires {
            const Wire shared = random_weights(x, {4, 1, 1, 4});
            return {conv(x, shared, {}) * 2, conv(-x, shared, {})};
          }) == "CONV_2D MUL NEG CONV_2D");
  }
  SECTION("nor past a tapped output") {
    CHECK(rewritten([](Wire x) -> Wires {
            const Wire tapped = layer(x);
            return {tapped * 2, tapped};
          }) == "CONV_2D MUL");
  }
  SECTION("nor an offset through padding") {
    CHECK(rewritten([](Wire x) -> Wires { return {layer(x + 1)}; }) == "ADD CONV_2D");
  }
  SECTION("nor a constant that varies by position, or broadcasts") {
    CHECK(rewritten(
              [](Wire x) -> Wires {
                return {layer(x) * random_weights(x, {4, 1})};
              },
              {1, 4, 4, 4}) == "CONV_2D MUL");
    CHECK(rewritten([](Wire x) -> Wires {
            return {conv(x, random_weights(x, {1, 1, 1, 4}), {}) + per_channel(x)};
          }) == "CONV_2D ADD");
  }
  SECTION("nor a divisor whose quotient is rounded down") {
    CHECK(rewritten([](Wire x) -> Wires { return {unary(Op::FLOOR, layer(x) / 3)}; }) ==
          "CONV_2D DIV FLOOR");
  }
  SECTION("nor past an activation") {
    CHECK(rewritten([](Wire x) -> Wires { return {relu(layer(x)) * -2}; }) == "CONV_2D MUL");
  }
}

TEST_CASE("fuse_activation") {
  CHECK(rewritten([](Wire x) -> Wires { return {minimum(maximum(layer(x), 0), 6)}; }) == "CONV_2D");
  CHECK(rewritten([](Wire x) -> Wires { return {relu(x - layer(x))}; }) == "CONV_2D SUB");
  CHECK(rewritten([](Wire x) -> Wires {
          const Wire tapped = layer(x);
          return {relu(tapped), tapped};
        }) == "CONV_2D RELU");
  CHECK(rewritten([](Wire x) -> Wires { return {minimum(relu(layer(x)), 5)}; }) ==
        "CONV_2D MINIMUM");
}

TEST_CASE("fuse_padding takes only the padding that SAME means") {
  const auto padded = [](const Ints& amounts, int stride, double value = 0) {
    return rewritten(
        [&](Wire x) -> Wires { return {layer(pad(x, amounts, value), Padding::VALID, stride)}; });
  };
  CHECK(padded({0, 0, 1, 1, 1, 1, 0, 0}, 1) == "CONV_2D");
  CHECK(padded({0, 0, 0, 1, 0, 1, 0, 0}, 2) == "CONV_2D");
  CHECK(padded({0, 0, 1, 1, 1, 1, 0, 0}, 2) == "PAD CONV_2D");
  CHECK(padded({0, 0, 2, 0, 1, 1, 0, 0}, 1) == "PAD CONV_2D");
  CHECK(padded({0, 0, 1, 1, 1, 1, 0, 0}, 1, 0.5) == "PADV2 CONV_2D");
}

TEST_CASE("fuse_dilation") {
  const auto dilated = [](const Ints& padding, const Ints& crops, Padding mode) {
    return rewritten([&](Wire x) -> Wires {
      const Wire block = ints(x, {2, 2});
      return {emit(Op::BATCH_TO_SPACE_ND,
                   {layer(emit(Op::SPACE_TO_BATCH_ND, {x, block, margins(x, padding)}), mode),
                    block, margins(x, crops)})};
    });
  };
  CHECK(dilated({2, 2, 2, 4}, {0, 0, 0, 2}, Padding::VALID) == "CONV_2D");
  CHECK(dilated({4, 0, 0, 0}, {0, 0, 0, 0}, Padding::VALID) == "PAD CONV_2D");
  CHECK(dilated({0, 0, 0, 0}, {1, 0, 0, 0}, Padding::VALID) ==
        "SPACE_TO_BATCH_ND CONV_2D BATCH_TO_SPACE_ND");
  CHECK(dilated({0, 0, 0, 0}, {0, 0, 0, 0}, Padding::SAME) ==
        "SPACE_TO_BATCH_ND CONV_2D BATCH_TO_SPACE_ND");
}

TEST_CASE("recognize_activation") {
  CHECK(rewritten([](Wire x) -> Wires { return {maximum(x * 0.1, x)}; }) == "LEAKY_RELU");
  CHECK(rewritten([](Wire x) -> Wires { return {relu(x) + minimum(x, 0) * per_channel(x)}; }) ==
        "PRELU");
  CHECK(rewritten([](Wire x) -> Wires { return {x * (unary(Op::RELU6, x + 3) / 6)}; }) ==
        "HARD_SWISH");
  CHECK(rewritten([](Wire x) -> Wires {
          return {0.5 * x * (1 + error_function(x / 1.41421356))};
        }) == "GELU");
  const auto normalized = [](int axis) {
    return rewritten([&](Wire x) -> Wires {
      return {x * unary(Op::RSQRT,
                        maximum(reduce(Op::SUM, unary(Op::SQUARE, x), {axis}, true), 1e-12))};
    });
  };
  CHECK(normalized(-1) == "L2_NORMALIZATION");
  CHECK(rewritten([](Wire x) -> Wires {
          const Wire column = reshape(x, {-1, 1});
          return {column * unary(Op::RSQRT, maximum(unary(Op::SQUARE, column), 1e-12))};
        }) == "RESHAPE L2_NORMALIZATION");
  const auto selected = [](Op test, double bound) {
    return rewritten([&](Wire x) -> Wires {
      return {
          emit(Op::SELECT_V2, {binary(test, x, scalar(x, bound)), x, x * random_weights(x, {4})})};
    });
  };
  CHECK(selected(Op::GREATER, 0) == "PRELU");
  CHECK(rewritten([](Wire x) -> Wires {
          return {emit(Op::SELECT_V2, {binary(Op::LESS, x, scalar(x, 0)), x * 1.5, x})};
        }) == "LEAKY_RELU");
  SECTION("and leaves near misses") {
    CHECK_THAT(selected(Op::GREATER, 0.5), contains("SELECT_V2"));
    CHECK_THAT(selected(Op::LESS, 0), contains("SELECT_V2"));
    CHECK(normalized(1) == "SQUARE SUM MAXIMUM RSQRT MUL");
    CHECK(rewritten([](Wire x) -> Wires { return {maximum(x * 2, x)}; }) == "MUL MAXIMUM");
    CHECK(rewritten([](Wire x) -> Wires { return {x * (unary(Op::RELU6, x + 2) / 6)}; }) ==
          "ADD DIV MUL");
    CHECK_THAT(
        rewritten([](Wire x) -> Wires { return {relu(x) + minimum(-x, 0) * per_channel(x)}; }),
        !contains("PRELU"));
    CHECK_THAT(rewritten([](Wire x) -> Wires {
                 return {relu(x) + minimum(x, 0) * random_weights(x, {2, 1, 1, 4})};
               }),
               !contains("PRELU"));
  }
}

TEST_CASE("fold_affine merges offsets, unless one would be lost") {
  CHECK(rewritten([](Wire x) -> Wires { return {x + 1 + 0.25}; }) == "ADD");
  CHECK(rewritten([](Wire x) -> Wires { return {x + 1 + 1e-8}; }) == "ADD ADD");
  CHECK(rewritten([](Wire x) -> Wires { return {x + 12582912 + -12582912}; }) == "ADD ADD");
}

TEST_CASE("fold_affine leaves an offset that would cancel digits") {
  const auto dense = [](Wire x) { return fully_connected(x, random_weights(x, {3, 4})); };
  CHECK(rewritten([&](Wire x) -> Wires { return {dense(x - 0.5)}; }) == "FULLY_CONNECTED");
  CHECK(rewritten([&](Wire x) -> Wires { return {dense(x - 47.6)}; }) == "SUB FULLY_CONNECTED");
  CHECK(rewritten([&](Wire x) -> Wires { return {dense((x - 1) * 64)}; }) == "SUB FULLY_CONNECTED");
  CHECK(rewritten([](Wire x) -> Wires { return {x - 47.6 + 0.02}; }) == "SUB ADD");
}

TEST_CASE("sink_layout lets transposes and reshapes cancel") {
  const Ints first = {0, 3, 1, 2};
  const Ints last = {0, 2, 3, 1};
  CHECK(rewritten([&](Wire x) -> Wires {
          return {transpose(relu(transpose(layer(x), first) + random_weights(x, {4, 1, 1})), last)};
        }) == "CONV_2D");
  CHECK(rewritten([&](Wire x) -> Wires {
          return {reduce(Op::SUM, transpose(x, {3, 0, 2, 1}), {1, 2})};
        }) == "SUM TRANSPOSE");
  CHECK(rewritten([&](Wire x) -> Wires {
          return {relu(reshape(layer(x), {-1, 4}) + per_channel(x))};
        }) == "CONV_2D RESHAPE");
  SECTION("but not past what depends on the layout") {
    CHECK(rewritten([&](Wire x) -> Wires {
            return {reshape(layer(x), {-1, 8}) + random_weights(x, {8})};
          }) == "CONV_2D RESHAPE ADD");
    CHECK(rewritten([&](Wire x) -> Wires {
            return {transpose(x, {0, 2, 1, 3}) - x};
          }) == "TRANSPOSE SUB");
  }
}

TEST_CASE("nodes that compute the same are merged") {
  CHECK(rewritten([](Wire x) -> Wires { return {unary(Op::SIN, x) * unary(Op::SIN, x)}; }) ==
        "SIN MUL");
  CHECK(rewritten([](Wire x) -> Wires { return {x - 1, x - 2}; }) == "SUB SUB");
}

TEST_CASE("the driver can stop after some rewrites") {
  Model model = build([](Builder& b) -> Wires {
    return {relu(layer(float_input(b, {1, 4, 4, 4})) * 2)};
  });
  CHECK(optimize(model, all_rewrites(), 1) == std::vector<std::string_view>{"fold_affine"});
  CHECK(ops_of(model) == "CONV_2D RELU");
}

}  // namespace
}  // namespace pare::testing
