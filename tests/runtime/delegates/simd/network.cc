#include "tests/runtime/delegates/simd/network.h"

#include <cmath>

#include "runtime/delegates/simd/simd_delegate.h"
#include "runtime/delegates/xnnpack/xnnpack_delegate.h"
#include "runtime/ops/registry.h"
#include "tests/support/catch.h"

namespace pare::testing {
namespace {

// Activations lie within about 2 of zero.
constexpr float kStep = 1.0F / 64;

std::vector<float> uniform(std::minstd_rand& random, int64_t count, float bound) {
  std::vector<float> values(count);
  for (float& value : values) value = bound * (static_cast<float>(random() % 2001) / 1000 - 1);
  return values;
}

Array random_values(std::minstd_rand& random, const Tensor& tensor) {
  const Array real = Array::of(tensor.shape, uniform(random, element_count(tensor.shape), 2));
  return is_8bit(tensor.type) ? quantize(real, tensor.quantization, tensor.type) : real;
}

}  // namespace

Tensor Network::activation_tensor(const Shape& shape) {
  Tensor tensor{.type = type_, .shape = shape};
  if (is_float()) return tensor;
  tensor.quantization =
      Quantization::per_tensor(kStep * (1 + static_cast<float>(random_() % 100) / 317),
                               range_of(type_).min + 100 + static_cast<int64_t>(random_() % 50));
  return tensor;
}

TensorId Network::input(const Shape& shape) {
  return graph_.inputs.emplace_back(graph_.add_tensor(activation_tensor(shape)));
}

TensorId Network::constant(const Shape& shape) {
  Tensor tensor = activation_tensor(shape);
  tensor.data = random_values(random_, tensor).data;
  return graph_.add_tensor(std::move(tensor));
}

TensorId Network::scalar(float value) {
  Tensor tensor = activation_tensor({});
  const Array real = Array::scalar(value);
  tensor.data = is_float() ? real.data : quantize(real, tensor.quantization, type_).data;
  return graph_.add_tensor(std::move(tensor));
}

TensorId Network::ints(const Shape& shape, std::vector<int32_t> values) {
  return graph_.add_tensor(Tensor::constant(Array::of(shape, std::move(values))));
}

std::vector<TensorId> Network::add_node(Node node, const Tensor& like, int32_t outputs) {
  for (int32_t i = 0; i < outputs; ++i)
    node.outputs.push_back(
        graph_.add_tensor({.type = like.type, .quantization = like.quantization}));
  std::vector<Value> values;
  values.reserve(node.inputs.size() + node.outputs.size());
  const auto value_of = [&](TensorId id) {
    Value& value = values.emplace_back(Value::describing(tensor(id), shape(id)));
    if (tensor(id).is_constant()) value.view(tensor(id).data);
    return &value;
  };
  OpContext context{&node};
  for (const TensorId id : node.inputs) context.inputs.push_back(value_of(id));
  for (const TensorId id : node.outputs) context.outputs.push_back(value_of(id));
  infer(*find_op(node), context);
  for (int32_t i = 0; i < outputs; ++i) tensor(node.outputs[i]).shape = context.out(i).shape;
  return graph_.nodes.emplace_back(std::move(node)).outputs;
}

TensorId Network::compute(Op op, std::vector<TensorId> inputs, Options options) {
  return add_node({op, std::move(inputs), {}, std::move(options)}, activation_tensor({}), 1)[0];
}

TensorId Network::move(Op op, std::vector<TensorId> inputs, Options options) {
  const Tensor like = tensor(inputs[0]);
  return add_node({op, std::move(inputs), {}, std::move(options)}, like, 1)[0];
}

std::vector<TensorId> Network::split(TensorId x, int32_t count) {
  const Tensor like = tensor(x);
  return add_node({Op::SPLIT, {ints({}, {3}), x}, {}, Options::make(fb::CreateSplitOptions, count)},
                  like, count);
}

TensorId Network::layer(Op op, TensorId x, const Shape& shape, Zeros zeros, Options options,
                        const Shape& transposed_output) {
  const int axis = op == Op::DEPTHWISE_CONV_2D ? 3 : 0;
  const int32_t channels = shape[axis];
  const int64_t depth = element_count(shape) / channels;
  const float bound = 1.5F / std::sqrt(1 + static_cast<float>(depth * (1 - zeros.share)));
  std::vector<float> values = uniform(random_, depth * channels, bound);
  const std::vector<float> draws = uniform(random_, depth * channels, 1);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t block = i / depth / zeros.rows * depth + i % depth / zeros.columns;
    if (std::abs(draws[block]) < zeros.share) values[i] = 0;
  }
  Tensor weights = Tensor::constant(Array::of(shape, values));
  Tensor bias = Tensor::constant(Array::vector(uniform(random_, channels, 0.5F)));
  if (!is_float() || hybrid_) {
    weights.type = hybrid_ ? DataType::kInt8 : type_;
    Quantization& q = weights.quantization;
    if (type_ == DataType::kInt8 || (hybrid_ && per_channel_)) {
      q = {{}, std::vector<int64_t>(channels), axis};
      for (const float spread : uniform(random_, channels, 0.2F))
        q.scales.push_back(bound / 127 * (1.2F + spread));
    } else {
      // A lopsided zero point leaves some uint8 weights further from it than a signed byte reaches.
      constexpr std::array<int64_t, 3> kZeroPoints = {128, 120, 170};
      q = Quantization::per_tensor(bound / (hybrid_ ? 127 : 135),
                                   hybrid_ ? 0 : kZeroPoints[random_() % 3]);
    }
    weights.data = quantize(Array::of(shape, values), q, weights.type).data;
  }
  if (!is_float())
    bias = Tensor::constant(Array::vector(uniform(random_, channels, 3000)).cast(DataType::kInt32));
  std::vector<TensorId> operands = {x, graph_.add_tensor(weights), graph_.add_tensor(bias)};
  if (op == Op::TRANSPOSE_CONV)
    operands = {ints({4}, transposed_output), operands[1], x, operands[2]};
  return compute(op, operands, std::move(options));
}

TensorId Network::conv(TensorId x, int32_t channels, Slide s, Zeros zeros, Activation activation) {
  return layer(Op::CONV_2D, x, {channels, s.height, s.width, shape(x)[3]}, zeros,
               Options::make(fb::CreateConv2DOptions, s.padding, s.stride, s.stride, activation,
                             s.dilation, s.dilation, 0));
}

TensorId Network::depthwise(TensorId x, Slide s, int32_t multiplier, Activation activation) {
  return layer(Op::DEPTHWISE_CONV_2D, x, {1, s.height, s.width, shape(x)[3] * multiplier}, {},
               Options::make(fb::CreateDepthwiseOptions, s.padding, s.stride, s.stride, multiplier,
                             activation, s.dilation, s.dilation));
}

TensorId Network::dense(TensorId x, int32_t depth, int32_t channels, Zeros zeros) {
  return layer(Op::FULLY_CONNECTED, x, {channels, depth}, zeros, {});
}

TensorId Network::grouped(TensorId x, Slide s) {
  return layer(Op::CONV_2D, x, {shape(x)[3], s.height, s.width, 1}, {},
               Options::make(fb::CreateConv2DOptions, s.padding, s.stride, s.stride,
                             Activation::NONE, s.dilation, s.dilation, 0));
}

TensorId Network::transposed_conv(TensorId x, const Shape& output, Slide s) {
  return layer(Op::TRANSPOSE_CONV, x, {output[3], s.height, s.width, shape(x)[3]}, {},
               Options::make(fb::CreateTransposeConvOptions, s.padding, s.stride, s.stride,
                             Activation::NONE, 0),
               output);
}

TensorId Network::project(TensorId x, int32_t channels, Zeros zeros) {
  return layer(
      Op::FULLY_CONNECTED, x, {channels, shape(x).back()}, zeros,
      Options::make(fb::CreateFullyConnectedOptions, Activation::NONE, 0, true, per_channel_, 0));
}

TensorId Network::reshape(TensorId x, const Shape& shape) {
  return move(Op::RESHAPE, {x, ints({rank_of(shape)}, shape)});
}

TensorId Network::transpose(TensorId x, const std::vector<int32_t>& axes) {
  return move(Op::TRANSPOSE, {x, ints({rank_of(axes)}, axes)});
}

TensorId Network::over_channels(Op op, TensorId x) {
  return compute(op, {x, ints({1}, {-1})}, Options::make(fb::CreateReduceOptions, true));
}

TensorId Network::pool(Op op, TensorId x, Slide s) {
  return move(op, {x},
              Options::make(fb::CreatePoolOptions, s.padding, s.stride, s.stride, s.width, s.height,
                            Activation::NONE));
}

TensorId Network::mean(TensorId x, bool keep_dims) {
  return compute(Op::MEAN, {x, ints({2}, {1, 2})},
                 Options::make(fb::CreateReduceOptions, keep_dims));
}

TensorId Network::pad(TensorId x, std::vector<int32_t> amounts) {
  return move(Op::PAD, {x, ints({4, 2}, std::move(amounts))});
}

TensorId Network::concat(std::vector<TensorId> parts) {
  for (const TensorId part : parts) tensor(part).quantization = tensor(parts[0]).quantization;
  return move(Op::CONCATENATION, std::move(parts),
              Options::make(fb::CreateConcatOptions, 3, Activation::NONE));
}

std::shared_ptr<const Model> Network::model(std::vector<TensorId> outputs) const {
  Model result{.subgraphs = {graph_}};
  result.main().outputs = std::move(outputs);
  return std::make_shared<Model>(std::move(result));
}

std::vector<Array> run(Interpreter& interpreter) {
  std::minstd_rand random(7);
  std::vector<Array> inputs;
  const Subgraph& graph = interpreter.model().main();
  for (const TensorId id : graph.inputs) inputs.push_back(random_values(random, graph.tensors[id]));
  return interpreter.run(inputs);
}

InterpreterOptions on_xnnpack() {
  return {{make_xnnpack_delegate(std::make_shared<ThreadPool>(1))}};
}

InterpreterOptions on_simd(const std::string& instruction_set, int threads) {
  return {{make_simd_delegate(std::make_shared<ThreadPool>(threads), {instruction_set})}};
}

void check_on_xnnpack(const std::shared_ptr<const Model>& model, double steps) {
  Interpreter reference(model);
  Interpreter interpreter(model, on_xnnpack());
  for (const NodeReport& report : interpreter.placement()) {
    if (report.backend != "xnnpack") FAIL("node " << report.node << ": " << report.refusals[0]);
  }
  const std::vector<Array> expected = run(reference);
  REQUIRE(largest_difference(run(interpreter), expected) <=
          (is_8bit(expected[0].type) ? steps : steps * 2e-5));
}

double largest_difference(const std::vector<Array>& a, const std::vector<Array>& b) {
  double largest = 0;
  for (size_t output = 0; output < std::min(a.size(), b.size()); ++output) {
    REQUIRE(a[output].shape == b[output].shape);
    const std::vector<double> first = a[output].to_vector<double>();
    const std::vector<double> second = b[output].to_vector<double>();
    const double* y = second.data();
    for (const double *x = first.data(), *end = x + first.size(); x != end; ++x, ++y) {
      if (*x == *y || (std::isnan(*x) && std::isnan(*y))) continue;
      const double difference = std::abs(*x - *y);
      if (std::isnan(difference)) return INFINITY;
      if (difference > largest) largest = difference;
    }
  }
  return largest;
}

std::vector<std::string> check(const std::shared_ptr<const Model>& model, double steps,
                               int threads) {
  Interpreter reference(model);
  const std::vector<Array> expected = run(reference);
  std::vector<std::string> kernels;
  for (const std::string& instruction_set : simd_instruction_sets()) {
    Interpreter interpreter(model, on_simd(instruction_set, threads));
    const bool is_best = kernels.empty();
    for (const NodeReport& report : interpreter.placement()) {
      if (report.backend != "simd") FAIL("node " << report.node << ": " << report.refusals[0]);
      if (is_best) kernels.push_back(report.kernel);
    }
    CAPTURE(instruction_set);
    REQUIRE(largest_difference(run(interpreter), expected) <=
            (is_8bit(expected[0].type) ? steps : steps * 2e-5));
  }
  REQUIRE(!kernels.empty());
  return kernels;
}

void for_each_type(const std::function<void(Network&)>& test) {
  for (const DataType type : {DataType::kFloat32, DataType::kInt8, DataType::kUInt8}) {
    CAPTURE(name_of(type));
    Network network(type);
    test(network);
  }
}

}  // namespace pare::testing
