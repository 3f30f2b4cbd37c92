// What only a program can do with the backend. The kernels are tested in cli/test_opencl.py.
#include <future>

#include "tests/support/catch.h"
#include "tests/support/graphs.h"

namespace pare::testing {
namespace {

constexpr double kTolerance = 1e-4;

Model network_of_any_size() {
  return build([](Builder& builder) -> Wires {
    Wire x = float_input(builder, {kDynamic, kDynamic, kDynamic, 3});
    x = conv(x, random_weights(x, {6, 3, 3, 3}), random_weights(x, {6}), Padding::SAME, 2);
    x = depthwise(x, random_weights(x, {1, 3, 3, 6}), random_weights(x, {6}));
    return {conv(x, random_weights(x, {5, 1, 1, 6}), random_weights(x, {5}))};
  });
}

void require_on_opencl(Interpreter& interpreter) {
  for (const NodeReport& report : interpreter.placement()) REQUIRE(report.backend == "opencl");
}

TEST_CASE("weights that stay on the device serve each size of input") {
  const Model model = network_of_any_size();
  Interpreter interpreter = make_interpreter(model, {"opencl"});
  // The smallest takes another kernel for the last layer.
  for (const Shape& shape : {Shape{1, 9, 7, 3}, {1, 2, 2, 3}, {3, 12, 5, 3}, {1, 9, 7, 3}}) {
    for (const uint64_t seed : {1, 2}) {
      const std::vector<Array> inputs = {random_floats(shape, seed)};
      require_close(interpreter.run(inputs), make_interpreter(model, {"reference"}).run(inputs),
                    kTolerance);
    }
    require_on_opencl(interpreter);
  }
}

TEST_CASE("interpreters on several threads share the device") {
  constexpr int kThreads = 4;
  constexpr int kRuns = 20;
  const Model model = network_of_any_size();
  const auto last_result = [&](const std::string& backend, int thread) {
    Interpreter interpreter = make_interpreter(model, {backend});
    std::vector<Array> outputs;
    for (int run = 0; run < kRuns; ++run)
      outputs = interpreter.run({random_floats({1, 8 + thread, 8, 3}, run)});
    return std::pair(outputs, interpreter.placement().front().backend);
  };
  std::vector<std::future<std::pair<std::vector<Array>, std::string>>> results;
  for (int thread = 0; thread < kThreads; ++thread)
    results.push_back(std::async(std::launch::async, last_result, "opencl", thread));
  for (int thread = 0; thread < kThreads; ++thread) {
    const auto [outputs, backend] = results[thread].get();
    CHECK(backend == "opencl");
    require_close(outputs, last_result("reference", thread).first, kTolerance);
  }
}

}  // namespace
}  // namespace pare::testing
