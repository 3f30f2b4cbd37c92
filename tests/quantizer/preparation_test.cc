#include "quantizer/preparation.h"

#include "quantizer/placement.h"
#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

std::vector<DataType> types_of(const NodeRecipes& recipes) {
  std::vector<DataType> types;
  for (const Placed& placed : recipes.nodes) types.push_back(placed.recipe.activations);
  return types;
}

TEST_CASE("ops with no 8-bit form become equal ones that have") {
  const Model before = build([](Builder& b) -> Wires {
    const Wire x = float_input(b, {2, 3});
    const Wire quotient = x / constant(x, random_floats({3}, 1, 1, 2));
    return {emit(Op::ADD_N, {unary(Op::SQUARE, x), quotient, -x})};
  });
  CHECK_THROWS_WITH(NodeRecipes::choose(before, {}), contains("4 node(s) cannot be quantized"));
  Model after = before;
  prepare_for_8_bits(after);
  CHECK(ops_of(after) == "MUL MUL MUL ADD ADD");
  require_close(run_seeded(after), run_seeded(before), 1e-6);
  CHECK(types_of(NodeRecipes::choose(after, {})) == std::vector(5, DataType::kInt8));
}

TEST_CASE("a node that only moves values between float nodes stays in float") {
  const Model model = build([](Builder& b) -> Wires {
    const Wire moved = reshape(unary(Op::SIN, float_input(b, {2, 3})), {6});
    return {unary(Op::TANH, unary(Op::COS, moved))};
  });
  using enum DataType;
  CHECK(types_of(NodeRecipes::choose(model, {.allow_float = true})) ==
        std::vector{kFloat32, kFloat32, kFloat32, kInt8});
}

TEST_CASE("an op that stock has only in int8 gets that type in a uint8 model") {
  const Model model =
      build([](Builder& b) -> Wires { return {unary(Op::ABS, float_input(b, {4}))}; });
  const NodeRecipes nodes = NodeRecipes::choose(model, {.scheme = Scheme::kUInt8});
  CHECK(types_of(nodes) == std::vector{DataType::kInt8});
  CHECK(nodes.exceptions(model.main()).size() == 1);
}

}  // namespace
}  // namespace pare::testing
