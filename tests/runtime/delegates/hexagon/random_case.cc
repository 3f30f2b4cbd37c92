#include "tests/runtime/delegates/hexagon/random_case.h"

#include <cmath>
#include <cstdlib>

#include "runtime/base/text.h"
#include "runtime/delegates/hexagon/hexagon_delegate.h"
#include "tests/support/catch.h"

namespace pare::testing {
namespace {

// Starting an emulator takes longer than most cases do, so all cases share them.
const std::vector<std::shared_ptr<Delegate>>& every_skel() {
  static const auto kDelegates = [] {
    std::vector<std::shared_ptr<Delegate>> delegates;
    for (const char* architecture : {"v60", "v62", "v65", "v66"}) {
      choose_skel(architecture);
      delegates.push_back(make_hexagon_delegate());
    }
    choose_strict_skel();
    delegates.push_back(make_hexagon_delegate());
    return delegates;
  }();
  return kDelegates;
}

bool same_bytes(const Array& a, const Array& b) { return a.data.text() == b.data.text(); }

}  // namespace

void choose_skel(const char* architecture) {
  setenv("PARE_HEXAGON_DIR", PARE_SKELS, 1);
  setenv("PARE_HEXAGON_ARCH", architecture, 1);
  unsetenv("DSP_LIBRARY_PATH");
}

void choose_strict_skel() {
  choose_skel("v66");
  setenv("DSP_LIBRARY_PATH", PARE_STRICT_SKELS, 1);
}

float RandomCase::factor(float least, float most) {
  return least * std::pow(most / least, static_cast<float>(between(0, 1000)) / 1000);
}

Shape RandomCase::shape(int rank) {
  Shape sizes(rank);
  for (int32_t& size : sizes) size = between(1, rank > 4 ? 3 : 6);
  if (rank > 0 && coin()) sizes.back() = channels();
  return sizes;
}

Activation RandomCase::activation() {
  using enum Activation;
  return pick({NONE, NONE, NONE, RELU, RELU6, RELU_N1_TO_1});
}

Quantization RandomCase::grid(float scale) {
  const int steps = pick({0, 255, 128, between(0, 255), between(64, 192), between(64, 192)});
  return Quantization::per_tensor(scale, range_of(type).min + steps);
}

Array RandomCase::bytes(const Shape& shape) {
  std::vector<uint8_t> values(element_count(shape));
  for (uint8_t& value : values) value = static_cast<uint8_t>(random_() >> 8);
  return {type, shape, Buffer::adopt(std::move(values))};
}

TensorId RandomCase::input(const Shape& shape, const Quantization& grid) {
  inputs.push_back(bytes(shape));
  return graph().inputs.emplace_back(
      graph().add_tensor({.type = type, .shape = shape, .quantization = grid}));
}

TensorId RandomCase::constant(const Shape& shape, const Quantization& grid) {
  const TensorId id = constant(bytes(shape));
  tensor(id).quantization = grid;
  return id;
}

TensorId RandomCase::node(Op op, std::vector<TensorId> inputs, Quantization grid, Options options,
                          int outputs) {
  const Tensor result{.type = type, .quantization = std::move(grid)};
  graph().outputs.clear();
  for (int i = 0; i < outputs; ++i) graph().outputs.push_back(graph().add_tensor(result));
  graph().nodes.push_back({op, std::move(inputs), graph().outputs, std::move(options)});
  return graph().outputs[0];
}

std::map<std::string, int> require_exact(int count, const std::function<void(RandomCase&)>& make) {
  int varied = 0;
  std::map<std::string, int> kernels;
  for (int seed = 0; seed < count; ++seed) {
    RandomCase example(seed);
    make(example);
    const auto model = std::make_shared<const Model>(example.model);
    INFO("seed " << seed << "\n" << dump(model->main()));
    const std::vector<Array> expected = Interpreter(model).run(example.inputs);
    const std::string_view bytes = expected[0].data.text();
    varied += bytes.find_first_not_of(bytes[0]) != bytes.npos ? 1 : 0;
    for (const std::shared_ptr<Delegate>& skel : every_skel()) {
      INFO(skel->device());
      Interpreter interpreter(model, {{skel}});
      for (const NodeReport& report : interpreter.placement()) {
        REQUIRE(report.backend + join(report.refusals) == "hexagon");
        if (skel == every_skel().front()) ++kernels[report.kernel];
      }
      REQUIRE(interpreter.placement().size() == model->main().nodes.size());
      const std::vector<Array> got = interpreter.run(example.inputs);
      if (!std::ranges::equal(got, expected, same_bytes)) require_close(got, expected, 0);
    }
  }
  // Outputs that are all saturated would agree whatever the kernels did.
  REQUIRE(varied > count / 2);
  return kernels;
}

}  // namespace pare::testing
