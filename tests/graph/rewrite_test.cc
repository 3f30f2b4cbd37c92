#include "graph/rewrite.h"

#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

Model negated_sine() {
  return build([](Builder& b) -> Wires { return {-unary(Op::SIN, float_input(b, {2, 3}))}; });
}

TEST_CASE("a replacement takes the old name, and a declined attempt leaves nothing") {
  const Rewrite rewrites[] = {
      {"declines",
       [](Wire y) -> Wires {
         unary(Op::COS, y);
         return {};
       }},
      {"multiplies", [](Wire y) -> Wires { return {y.in(0) * -1.0}; }, Op::NEG}};
  Model model = negated_sine();
  const auto output_name = [&] { return model.main().tensors[model.main().outputs[0]].name; };
  const std::string name = output_name();
  edit(model, 0, [&](Builder& b) {
    CHECK(sweep(b, rewrites) == std::vector<std::string_view>{"multiplies"});
  });
  CHECK(ops_of(model) == "SIN MUL");
  CHECK(output_name() == name);
}

TEST_CASE("a rewrite that changes a shape is caught, by name") {
  const Rewrite rewrites[] = {
      {"flattens", [](Wire y) -> Wires { return {reshape(y.in(0), {6})}; }}};
  Model model = negated_sine();
  CHECK_THROWS_WITH(edit(model, 0, [&](Builder& b) { sweep(b, rewrites); }),
                    contains("flattens: internal error"));
}

TEST_CASE("a node with side effects outlives its last reader") {
  Model model = negated_sine();
  model.main().nodes[0].may_change_state = true;
  const Rewrite rewrites[] = {
      {"bypasses", [](Wire y) -> Wires { return {-y.in(0).in(0)}; }, Op::NEG}};
  edit(model, 0, [&](Builder& b) { sweep(b, rewrites); });
  CHECK(ops_of(model) == "SIN NEG");
}

}  // namespace
}  // namespace pare::testing
