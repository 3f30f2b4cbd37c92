#include "tests/support/graphs.h"

#include <cmath>

#include "runtime/base/text.h"
#include "tests/support/catch.h"
#include "training/data/seeded_inputs.h"

namespace pare::testing {

Model build(const std::function<Wires(Builder&)>& make) {
  Model model{.subgraphs = {Subgraph()}};
  edit(model, 0, [&](Builder& builder) { builder.set_outputs(make(builder)); });
  return model;
}

Wire float_input(Builder& builder, const Shape& shape) {
  return builder.add_input("x", DataType::kFloat32, shape);
}

Array random_floats(const Shape& shape, uint64_t seed, float low, float high) {
  return seeded_inputs({.subgraphs = {{.tensors = {{.shape = shape}}, .inputs = {0}}}}, seed,
                       ValueRange(low, high))[0];
}

Wire random_weights(Wire near, const Shape& shape) {
  return constant(near, random_floats(shape, 1000 + int_scalar(near, 0).id()));
}

Wire conv(Wire x, Wire filter, Wire bias, Padding padding, int stride, Activation activation,
          int dilation) {
  return emit(Op::CONV_2D, {x, filter, bias},
              Options::make(fb::CreateConv2DOptions, padding, stride, stride, activation, dilation,
                            dilation, 0));
}

Wire depthwise(Wire x, Wire filter, Wire bias, Padding padding, int stride, Activation activation,
               int dilation) {
  return emit(Op::DEPTHWISE_CONV_2D, {x, filter, bias},
              Options::make(fb::CreateDepthwiseOptions, padding, stride, stride,
                            filter.dim(3) / x.dim(3), activation, dilation, dilation));
}

std::vector<Array> run_seeded(const Model& model, const std::string& backend, uint64_t seed) {
  Interpreter interpreter = make_interpreter(model, {backend});
  return run_fitted(interpreter, seeded_inputs(model, seed));
}

std::vector<std::string> backends_of(const Model& model, const std::string& backend) {
  std::vector<std::string> names;
  for (const NodeReport& report : make_interpreter(model, {backend}).placement())
    names.push_back(report.backend);
  return names;
}

std::string ops_of(const Model& model) {
  std::vector<std::string> names;
  for (const Node& node : model.main().nodes) names.push_back(op_name(node));
  return join(names, " ");
}

void require_close(const std::vector<Array>& got, const std::vector<Array>& expected,
                   double tolerance) {
  REQUIRE(got.size() == expected.size());
  for (size_t output = 0; output < got.size(); ++output) {
    REQUIRE(name_of(got[output].type) == name_of(expected[output].type));
    REQUIRE(got[output].shape == expected[output].shape);
    const std::vector<double> a = got[output].to_vector<double>();
    const std::vector<double> b = expected[output].to_vector<double>();
    for (size_t i = 0; i < a.size(); ++i) {
      if (a[i] == b[i] || std::abs(a[i] - b[i]) <= tolerance) continue;
      FAIL("output " << output << ", element " << i << ": " << a[i] << ", expected " << b[i]);
    }
  }
}

}  // namespace pare::testing
