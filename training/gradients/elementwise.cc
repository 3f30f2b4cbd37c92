#include <cmath>
#include <numbers>

#include "runtime/ops/conversion.h"
#include "runtime/ops/strided_loop.h"
#include "training/gradients/gradient.h"

namespace pare {
namespace {

// slope(x, y) is the derivative at the input x, whose output is y.
template <typename Slope>
Backward unary(const OpContext& context, Slope slope) {
  return [=, &context, size = context.in().size()](const Gradients& gradients) {
    const float* x = context.in().as<float>();
    const float* y = context.out().as<float>();
    float* dx = gradients.inputs[0];
    const float* dy = gradients.outputs[0];
    for (int64_t i = 0; i < size; ++i) dx[i] += dy[i] * slope(x[i], y[i]);
  };
}

float gelu_slope(float x, float /*y*/) {
  constexpr float kRootTwo = std::numbers::sqrt2_v<float>;
  return 0.5F * std::erfc(-x / kRootTwo) +
         x * std::exp(-x * x / 2) * std::numbers::inv_sqrtpi_v<float> / kRootTwo;
}

float approximate_gelu_slope(float x, float /*y*/) {
  constexpr float kScale = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  constexpr float kCubic = 0.044715F;
  const float t = std::tanh(kScale * (x + kCubic * x * x * x));
  return 0.5F * (1 + t + x * (1 - t * t) * kScale * (1 + 3 * kCubic * x * x));
}

// Of a function that clamps: 1 wherever it left the value alone.
float clamp_slope(float x, float y) { return x == y && x != 0 ? 1 : 0; }

using Slope = float (*)(float x, float y);

constexpr auto kSlopes = std::to_array<std::pair<Op, Slope>>({
    {Op::ABS, [](float x, float) { return static_cast<float>((x > 0) - (x < 0)); }},
    {Op::NEG, [](float, float) { return -1.0F; }},
    {Op::SQUARE, [](float x, float) { return 2 * x; }},
    {Op::SQRT, [](float, float y) { return y > 0 ? 0.5F / y : 0; }},
    {Op::RSQRT, [](float, float y) { return -0.5F * y * y * y; }},
    {Op::EXP, [](float, float y) { return y; }},
    {Op::LOG, [](float x, float) { return 1 / x; }},
    {Op::SIN, [](float x, float) { return std::cos(x); }},
    {Op::COS, [](float x, float) { return -std::sin(x); }},
    {Op::RELU, clamp_slope},
    {Op::RELU6, clamp_slope},
    {Op::RELU_N1_TO_1, clamp_slope},
    {Op::RELU_0_TO_1, clamp_slope},
    {Op::ELU, [](float x, float y) { return x < 0 ? y + 1 : 1; }},
    {Op::LOGISTIC, [](float, float y) { return y * (1 - y); }},
    {Op::TANH, [](float, float y) { return 1 - y * y; }},
    {Op::HARD_SWISH, [](float x, float) { return x <= -3  ? 0
                                                 : x >= 3 ? 1
                                                          : x / 3 + 0.5F; }},
});

Backward tabled_unary(const OpContext& context) {
  return unary(context,
               std::ranges::find(kSlopes, context.node->op, &std::pair<Op, Slope>::first)->second);
}

Backward gelu(const OpContext& context) {
  return unary(context, context.options<fb::GeluOptions>().approximate() ? approximate_gelu_slope
                                                                         : gelu_slope);
}

Backward leaky_relu(const OpContext& context) {
  const float alpha = context.options<fb::LeakyReluOptions>().alpha();
  return unary(context, [=](float x, float) { return x > 0 ? 1 : alpha; });
}

// Straight through the rounding, but not past the ends of the grid.
Backward fake_quant(const OpContext& context) {
  const auto& o = context.options<fb::FakeQuantOptions>();
  const FakeQuantGrid grid = FakeQuantGrid::of(o.min(), o.max(), o.bits(), o.narrow_range());
  return unary(context, [=](float x, float) { return x >= grid.min && x <= grid.max ? 1.0F : 0; });
}

struct Slopes {
  float a;
  float b;
};

template <Slopes (*kSlopesAt)(float a, float b)>
Backward binary(const OpContext& context) {
  const Shape& shape = context.out().shape;
  const StridedLoop loop(shape, {broadcast_strides(context.in(0).shape, shape),
                                 broadcast_strides(context.in(1).shape, shape)});
  return [loop, &context](const Gradients& gradients) {
    const float* a = context.in(0).as<float>();
    const float* b = context.in(1).as<float>();
    float* da = gradients.inputs[0];
    float* db = gradients.inputs[1];
    const float* dy = gradients.outputs[0];
    loop.for_each_row([&](const StridedLoop::Offsets& at) {
      for (int64_t i = 0; i < loop.row_length(); ++i, ++dy) {
        const int64_t in_a = at[0] + i * loop.row_steps()[0];
        const int64_t in_b = at[1] + i * loop.row_steps()[1];
        const Slopes slopes = kSlopesAt(a[in_a], b[in_b]);
        if (da) da[in_a] += *dy * slopes.a;
        if (db) db[in_b] += *dy * slopes.b;
      }
    });
  };
}

Slopes of_sum(float /*a*/, float /*b*/) { return {1, 1}; }
Slopes of_difference(float /*a*/, float /*b*/) { return {1, -1}; }
Slopes of_product(float a, float b) { return {b, a}; }
Slopes of_quotient(float a, float b) { return {1 / b, -a / (b * b)}; }
Slopes of_maximum(float a, float b) { return a >= b ? Slopes{1, 0} : Slopes{0, 1}; }
Slopes of_minimum(float a, float b) { return of_maximum(b, a); }
Slopes of_squared_difference(float a, float b) { return {2 * (a - b), 2 * (b - a)}; }
Slopes of_prelu(float x, float alpha) { return x > 0 ? Slopes{1, 0} : Slopes{alpha, x}; }
Slopes of_power(float a, float b) {
  return {b * std::pow(a, b - 1), a > 0 ? std::pow(a, b) * std::log(a) : 0};
}

Backward add_n(const OpContext& context) {
  return [size = context.out().size()](const Gradients& gradients) {
    for (float* dx : gradients.inputs) {
      if (dx) std::transform(dx, dx + size, gradients.outputs[0], dx, std::plus<>());
    }
  };
}

}  // namespace

std::vector<GradientRule> elementwise_gradients() {
  std::vector<GradientRule> rules = {
      {Op::GELU, gelu},
      {Op::LEAKY_RELU, leaky_relu},
      {Op::FAKE_QUANT, fake_quant},
      {Op::ADD, binary<of_sum>},
      {Op::SUB, binary<of_difference>},
      {Op::MUL, binary<of_product>},
      {Op::DIV, binary<of_quotient>},
      {Op::MAXIMUM, binary<of_maximum>},
      {Op::MINIMUM, binary<of_minimum>},
      {Op::SQUARED_DIFFERENCE, binary<of_squared_difference>},
      {Op::PRELU, binary<of_prelu>},
      {Op::POW, binary<of_power>},
      {Op::ADD_N, add_n},
  };
  for (const auto& [op, slope] : kSlopes) rules.push_back({op, tabled_unary});
  return rules;
}

}  // namespace pare
