#include <random>
#include <set>

#include "runtime/interpreter/arena_planner.h"
#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

TEST_CASE("the arena never gives live tensors the same bytes, and reuses the rest") {
  std::mt19937 random(1);
  std::vector<Lifetime> lifetimes;
  size_t total = 0;
  for (int step = 0; step < 400; ++step) {
    total +=
        lifetimes
            .emplace_back(Lifetime{1 + random() % 5000, step,
                                   step + static_cast<int>(random() % (step % 20 == 0 ? 200 : 4))})
            .bytes;
  }
  const ArenaPlan plan = plan_arena(lifetimes);
  int clashes = 0;
  for (size_t a = 0; a < lifetimes.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      clashes += lifetimes[a].first <= lifetimes[b].last &&
                 plan.offsets[a] < plan.offsets[b] + lifetimes[b].bytes &&
                 plan.offsets[b] < plan.offsets[a] + lifetimes[a].bytes;
    }
  }
  CHECK(clashes == 0);
  CHECK(plan.bytes < total / 10);
}

TEST_CASE("many blocks that are alive at once lie side by side") {
  constexpr size_t kCount = 1000;
  const ArenaPlan plan =
      plan_arena(std::vector(kCount, Lifetime{AlignedBytes::kAlignment, 3, 200}));
  CHECK(std::set(plan.offsets.begin(), plan.offsets.end()).size() == kCount);
  CHECK(plan.bytes == kCount * AlignedBytes::kAlignment);
}

TEST_CASE("nodes that a delegate refuses fall back, between as few partitions as can be") {
  const Model model = build([](Builder& b) -> Wires {
    const Wire x = float_input(b, {3});
    const Wire early = x + 1;
    return {unary(Op::COS, early) * unary(Op::SIN, x) + unary(Op::ABS, early)};
  });
  const std::vector<NodeReport> nodes = make_interpreter(model, {"xnnpack"}).placement();
  CHECK(std::ranges::count(nodes, "reference", &NodeReport::backend) == 2);
  CHECK(std::ranges::find(nodes, "reference", &NodeReport::backend)->refusals ==
        std::vector<std::string>{"xnnpack: it has no such op"});
  CHECK(nodes.back().step == 3);
  require_close(run_seeded(model, "xnnpack"), run_seeded(model), 1e-6);
}

TEST_CASE("only dynamic dimensions can be resized, and shape arithmetic follows") {
  Interpreter interpreter = make_interpreter(build([](Builder& b) -> Wires {
    const Wire x = float_input(b, {kDynamic, 2});
    return {x * cast(size_along(x, 0), DataType::kFloat32)};
  }));
  for (const int32_t batch : {3, 1, 5}) {
    require_close(interpreter.run({Array::filled(DataType::kFloat32, {batch, 2}, 1)}),
                  {Array::filled(DataType::kFloat32, {batch, 2}, batch)}, 0);
    CHECK(interpreter.placement().size() == 1);
  }
  CHECK_THROWS_WITH(interpreter.resize_inputs({{1, 3}}), contains("takes shape [?,2]"));
}

TEST_CASE("a fault during a run names the node") {
  Interpreter interpreter = make_interpreter(build([](Builder& b) -> Wires {
    const Wire index = b.add_input("index", DataType::kInt32, {});
    b.set_name_hint("lookup");
    return {gather(random_weights(index, {4}), index)};
  }));
  CHECK_THROWS_WITH(interpreter.run({Array::scalar(4)}), contains("lookup") && contains("index 4"));
}

}  // namespace
}  // namespace pare::testing
