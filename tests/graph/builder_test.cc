
#include "graph/tflite/op_versions.h"
#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

TEST_CASE("the builder folds constants, but not into something huge") {
  Builder builder;
  const Wire x = float_input(builder, {2});
  CHECK(ints_of(ints(x, {1, 2}) * 3 - 1) == Ints{2, 5});
  CHECK(fill(ints(x, {10, 10}), scalar(x, 1)).is_constant());
  CHECK(fill(ints(x, {4000, 4000}), scalar(x, 1)).is(Op::FILL));
}

TEST_CASE("shape arithmetic keeps what is known of a dynamic tensor") {
  Builder builder;
  const Wire x = float_input(builder, {kDynamic, 6, kDynamic});
  CHECK(ints_of(slice(shape_of(x), 0, 1, 2)) == Ints{6});
  CHECK(!pick(shape_of(x), 0, 0).is_constant());
  CHECK(reshape_to_sizes(x, {size_along(x, 0), 2, 3, size_along(x, 2)}).shape() ==
        Shape{kDynamic, 2, 3, kDynamic});
}

TEST_CASE("ops get the lowest version that has what they use") {
  const auto version = [](const std::function<Wire(Wire)>& make) {
    const Model model = build([&](Builder& b) -> Wires {
      return {make(float_input(b, {1, 8, 8, 4}))};
    });
    return lowest_version(model.main(), model.main().nodes.back());
  };
  CHECK(version([](Wire x) { return conv(x, random_weights(x, {4, 1, 1, 4}), {}); }) == 1);
  CHECK(version([](Wire x) { return conv(x, random_weights(x, {4, 1, 1, 2}), {}); }) == 6);
  CHECK(version([](Wire x) {
          return depthwise(x, random_weights(x, {1, 3, 3, 4}), {}, Padding::SAME, 1,
                           Activation::NONE, 2);
        }) == 2);
  CHECK(version([](Wire x) { return cast(x, DataType::kInt64) + 1; }) == 4);
}

}  // namespace
}  // namespace pare::testing
