#include <numeric>
#include <set>

#include "tests/support/catch.h"
#include "tests/support/graphs.h"
#include "training/loss.h"
#include "training/network.h"

namespace pare::testing {
namespace {

const Shape kShape = {1, 4, 6, 4};
constexpr int kSamples = 3;

// Makes an op's result from x, which lies between 0.2 and 2.1, or from such a value less 1.
using Case = std::function<Wire(Wire x)>;

Wire pool(Op op, Wire x) {
  return emit(op, {x},
              Options::make(fb::CreatePoolOptions, Padding::SAME, 2, 1, 3, 2, Activation::NONE));
}

Wire matrix(Wire x, Ints values) {
  const int32_t rows = to_dimension(std::ssize(values) / 2);
  return constant(x, Array::of({rows, 2}, std::move(values)));
}

Wire other_half(Wire x) { return slice(x, 2, 0, 1) * 0.7 + 0.3; }

std::vector<Case> op_cases() {
  std::vector<Case> cases = {
      [](Wire x) {
        return conv(x, random_weights(x, {5, 3, 2, 4}), random_weights(x, {5}));
      },
      [](Wire x) {
        return conv(x, random_weights(x, {6, 3, 3, 2}), random_weights(x, {6}), Padding::SAME, 2,
                    Activation::RELU);
      },
      [](Wire x) {
        return conv(x, random_weights(x, {3, 2, 2, 4}), random_weights(x, {3}), Padding::VALID, 1,
                    Activation::NONE, 2);
      },
      [](Wire x) {
        return depthwise(x, random_weights(x, {1, 3, 3, 4}), random_weights(x, {4}), Padding::SAME,
                         2, Activation::RELU6);
      },
      [](Wire x) {
        return depthwise(x, random_weights(x, {1, 2, 3, 8}), random_weights(x, {8}));
      },
      [](Wire x) {
        const Wire shared = random_weights(x, {4, 4});
        return fully_connected(unary(Op::TANH, fully_connected(x, shared)), shared);
      },
      [](Wire x) {
        return emit(Op::TRANSPOSE_CONV,
                    {ints(x, {1, 8, 12, 2}), random_weights(x, {2, 3, 3, 4}), x},
                    Options::make(fb::CreateTransposeConvOptions, Padding::SAME, 2, 2,
                                  Activation::NONE, 0));
      },
      [](Wire x) { return matmul(x, slice(x, 1, 0, 1), false, true); },
      [](Wire x) { return matmul(x, x, true, false); },
      [](Wire x) { return pool(Op::AVERAGE_POOL_2D, x); },
      [](Wire x) { return pool(Op::MAX_POOL_2D, x); },
      [](Wire x) {
        return emit(Op::RESIZE_BILINEAR, {x, ints(x, {7, 5})});
      },
      [](Wire x) {
        return emit(Op::RESIZE_NEAREST_NEIGHBOR, {x, ints(x, {7, 5})});
      },
      [](Wire x) { return emit(Op::SOFTMAX, {x}, Options::make(fb::CreateSoftmaxOptions, 2.0F)); },
      [](Wire x) {
        return emit(Op::LOCAL_RESPONSE_NORMALIZATION, {x},
                    Options::make(fb::CreateLocalResponseOptions, 1, 1.0F, 0.5F, 0.75F));
      },
      [](Wire x) {
        return emit(Op::LEAKY_RELU, {x - 1}, Options::make(fb::CreateLeakyReluOptions, 0.2F));
      },
      [](Wire x) { return emit(Op::GELU, {x - 1}, Options::make(fb::CreateGeluOptions, true)); },
      // At 16 bits the rounding is finer than the differences, which leaves the clipping.
      [](Wire x) {
        return emit(Op::FAKE_QUANT, {x - 0.8},
                    Options::make(fb::CreateFakeQuantOptions, -0.15F, 0.15F, 16, false));
      },
      [](Wire x) {
        return emit(Op::ADD_N, {x, x * x, x});
      },
      [](Wire x) {
        return emit(Op::PRELU, {x - 1, other_half(x)});
      },
      [](Wire x) {
        return reshape(x, Shape{8, 12});
      },
      [](Wire x) { return emit(Op::SQUEEZE, {x}); },
      [](Wire x) {
        return emit(Op::EXPAND_DIMS, {x, int_scalar(x, 1)});
      },
      [](Wire x) {
        return transpose(x, {0, 3, 1, 2});
      },
      [](Wire x) {
        return concat({x, random_weights(x, kShape), x * x}, 2);
      },
      [](Wire x) {
        return pack({x, x * x}, 3);
      },
      [](Wire x) { return unpack(x, 1)[2]; },
      [](Wire x) { return split(x, 3, 2)[1]; },
      [](Wire x) {
        return emit_many(Op::SPLIT_V, {x, ints(x, {1, 3}), int_scalar(x, 3)}, 2,
                         Options::make(fb::CreateSplitVOptions, 2))[1];
      },
      [](Wire x) {
        return emit(Op::SLICE, {x, ints(x, {0, 1, 2, 0}), ints(x, {1, 2, 3, 4})});
      },
      [](Wire x) { return slice(x, 2, 1, 6, 2); },
      [](Wire x) {
        return pad(x, {0, 0, 1, 2, 0, 1, 0, 0});
      },
      [](Wire x) {
        return pad(x, {0, 0, 1, 2, 0, 1, 0, 0}, 3);
      },
      [](Wire x) {
        return emit(Op::MIRROR_PAD, {x, matrix(x, {0, 0, 1, 2, 2, 1, 0, 0})});
      },
      [](Wire x) {
        return gather(x, ints(x, {3, 0, 3}), 2);
      },
      [](Wire x) {
        return emit(Op::TILE, {x, ints(x, {1, 2, 1, 2})});
      },
      [](Wire x) {
        return emit(Op::BROADCAST_TO, {x, ints(x, {2, 4, 6, 4})});
      },
      [](Wire x) {
        return emit(Op::REVERSE_V2, {x, ints(x, {2})});
      },
      [](Wire x) {
        return emit(Op::DYNAMIC_UPDATE_SLICE, {x, slice(x * x, 1, 0, 2), ints(x, {0, 1, 0, 0})});
      },
      [](Wire x) {
        return emit(Op::SELECT, {less(x, 1), x * x, x});
      },
      [](Wire x) {
        return emit(Op::SELECT_V2, {less(x, 1), x, scalar(x, 1)});
      },
      [](Wire x) {
        return emit(Op::SPACE_TO_DEPTH, {x}, Options::make(fb::CreateSpaceToDepthOptions, 2));
      },
      [](Wire x) {
        return emit(Op::DEPTH_TO_SPACE, {x}, Options::make(fb::CreateDepthToSpaceOptions, 2));
      },
      [](Wire x) {
        const Wire block = ints(x, {2, 2});
        const Wire parts = emit(Op::SPACE_TO_BATCH_ND, {x, block, matrix(x, {0, 2, 1, 1})});
        return emit(Op::BATCH_TO_SPACE_ND, {parts * parts, block, matrix(x, {1, 0, 0, 1})});
      },
  };
  for (const Op op : {Op::SQRT, Op::RSQRT, Op::LOG, Op::LOG_SOFTMAX, Op::L2_NORMALIZATION})
    cases.push_back([op](Wire x) { return unary(op, x); });
  for (const Op op : {Op::ABS, Op::NEG, Op::SQUARE, Op::EXP, Op::SIN, Op::COS, Op::RELU, Op::ELU,
                      Op::RELU_N1_TO_1, Op::RELU_0_TO_1, Op::LOGISTIC, Op::TANH, Op::GELU})
    cases.push_back([op](Wire x) { return unary(op, (x - 1) * 3); });
  for (const Op op : {Op::RELU6, Op::HARD_SWISH})
    cases.push_back([op](Wire x) { return unary(op, (x - 1) * 12); });
  for (const Op op : {Op::ADD, Op::SUB, Op::MUL, Op::DIV, Op::MAXIMUM, Op::MINIMUM, Op::POW,
                      Op::SQUARED_DIFFERENCE})
    cases.push_back([op](Wire x) { return binary(op, x, other_half(x)); });
  for (const Op op : {Op::SUM, Op::MEAN, Op::REDUCE_MAX, Op::REDUCE_MIN})
    cases.push_back([op](Wire x) { return reduce(op, x, {1, -1}); });
  return cases;
}

// The case after a dense layer, through whose weights the op's own input gradient shows.
Model model_of(const Case& make) {
  return build([&](Builder& builder) -> Wires {
    const Wire x = float_input(builder, kShape);
    return {make(fully_connected(x, constant(x, random_floats({4, 4}, 7, 0.1F, 0.5F)),
                                 constant(x, random_floats({4}, 8, 0.05F, 0.1F))))};
  });
}

std::vector<Array> sample(int index) { return {random_floats(kShape, 20 + index, 0.1F, 1)}; }

std::vector<float> mixing(int64_t size, int index) {
  return random_floats({to_dimension(size)}, 30 + index).to_vector<float>();
}

// A random linear function of the outputs, from the reference interpreter.
double objective(const Model& model) {
  Interpreter interpreter = make_interpreter(model, {"reference"});
  double sum = 0;
  for (int i = 0; i < kSamples; ++i) {
    const std::vector<float> output = interpreter.run(sample(i))[0].to_vector<float>();
    sum = std::inner_product(output.begin(), output.end(), mixing(std::ssize(output), i).begin(),
                             sum);
  }
  return sum;
}

double finite_difference(Model model, TensorId id, size_t index) {
  constexpr float kStep = 3e-4F;
  const std::vector<float> values = model.main().tensors[id].values().to_vector<float>();
  const auto moved_by = [&](float step) {
    std::vector<float> moved = values;
    moved[index] += step;
    model.main().tensors[id].data = Buffer::adopt(std::move(moved));
    return objective(model);
  };
  return (moved_by(kStep) - moved_by(-kStep)) / (2 * kStep);
}

void check_gradients(const Model& model) {
  const Subgraph& graph = model.main();
  Network network(graph, {{kShape}, graph.outputs, layer_parameters(graph), kSamples});
  for (int i = 0; i < kSamples; ++i) network.set_inputs(i, sample(i));
  network.forward(kSamples);
  double value = 0;
  for (int i = 0; i < kSamples; ++i) {
    const std::span<const float> output = network.values(graph.outputs[0], i);
    const std::vector<float> weights = mixing(std::ssize(output), i);
    value = std::inner_product(output.begin(), output.end(), weights.begin(), value);
    std::ranges::copy(weights, network.gradient(graph.outputs[0], i).begin());
  }
  CHECK(value == Approx(objective(model)).margin(1e-3));
  network.backward();
  for (const TensorId id : layer_parameters(graph)) {
    const std::span<float> gradient = network.gradient(id);
    double error = 0;
    double size = 0;
    for (size_t i = 0; i < gradient.size(); i += gradient.size() / 12 + 1) {
      const double expected = finite_difference(model, id, i);
      error += std::abs(gradient[i] - expected);
      size += std::abs(expected);
    }
    // The tolerance allows for the few values that cross a kink within the step.
    CHECK(error < 0.03 * size);
  }
}

TEST_CASE("every gradient matches finite differences of the reference kernels") {
  std::set<Op> checked;
  for (const Case& make : op_cases()) {
    const Model model = model_of(make);
    INFO(dump(model.main()));
    check_gradients(model);
    for (const Node& node : model.main().nodes) checked.insert(node.op);
  }
  for (const GradientRule& rule : gradient_rules()) {
    INFO(name_of(rule.op));
    CHECK(checked.contains(rule.op));
  }
}

TEST_CASE("all ops without a gradient are named at once") {
  const Model model = model_of([](Wire x) { return reduce(Op::REDUCE_PROD, cumsum(x, 1), {2}); });
  const Subgraph& graph = model.main();
  CHECK_THROWS_WITH(Network(graph, {{kShape}, graph.outputs, layer_parameters(graph)}),
                    contains("CUMSUM") && contains("REDUCE_PROD"));
  CHECK_NOTHROW(Network(graph, {{kShape}, graph.outputs, {}}));
}

TEST_CASE("the losses' gradients match finite differences") {
  using Loss = std::function<double(std::span<const float>, std::span<float>)>;
  const std::vector<float> teacher = mixing(6, 1);
  for (const Loss& loss : std::vector<Loss>{
           [](auto x, auto dx) { return label_loss(x, 2, 4, 0.5F, dx); },
           [&](auto x, auto dx) { return class_divergence(x, teacher, 3, 2, 3, 0.5F, dx); },
           [&](auto x, auto dx) { return class_divergence(x, teacher, 1, 1, 3, 0.5F, dx); },
           [](auto x, auto dx) {
             return label_loss(x.first(1), 1, 0, 0.5F, dx.first(dx.empty() ? 0 : 1));
           },
           [&](auto x, auto dx) { return squared_error(x, teacher, 0.5F, dx); }}) {
    const std::vector<float> values = mixing(6, 2);
    std::vector<float> gradient(6);
    loss(values, gradient);
    for (size_t i = 0; i < values.size(); ++i) {
      std::vector<float> above = values;
      std::vector<float> below = values;
      above[i] += 0.01F;
      below[i] -= 0.01F;
      CHECK(gradient[i] == Approx((loss(above, {}) - loss(below, {})) / 0.02).margin(1e-3));
    }
  }
}

TEST_CASE("a lone logit has the binary cross-entropy") {
  const std::vector<float> logit = {1.5F};
  const double sigmoid = 1 / (1 + std::exp(-1.5));
  CHECK(label_loss(logit, 1, 1, 1, {}) == Approx(-std::log(sigmoid)));
  CHECK(label_loss(logit, 1, 0, 1, {}) == Approx(-std::log(1 - sigmoid)));
}

}  // namespace
}  // namespace pare::testing
