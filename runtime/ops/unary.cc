#include "runtime/ops/unary.h"

#include <cmath>
#include <numbers>

#include "runtime/ops/registry.h"

namespace pare {
namespace {

// Maps a run of floats. `parameter` is the slope of LEAKY_RELU, and non-zero for approximate GELU.
using MapFloats = void (*)(const float* input, float* output, int64_t count, float parameter);

template <typename Function>
constexpr MapFloats map(Function) {
  return [](const float* input, float* output, int64_t count, [[maybe_unused]] float parameter) {
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (std::is_invocable_v<Function, float>) {
        output[i] = Function{}(input[i]);
      } else {
        output[i] = Function{}(input[i], parameter);
      }
    }
  };
}

float gelu(float x, bool approximate) {
  constexpr float kRootTwo = std::numbers::sqrt2_v<float>;
  if (!approximate) return 0.5F * x * std::erfc(-x / kRootTwo);
  constexpr float kRootTwoOverPi = kRootTwo * std::numbers::inv_sqrtpi_v<float>;
  return 0.5F * x * (1 + std::tanh(kRootTwoOverPi * (x + 0.044715F * x * x * x)));
}

struct UnaryRow {
  Op op;
  MapFloats floats;
  int64_t (*integer)(int64_t) = nullptr;
};

constexpr auto kRows = std::to_array<UnaryRow>({
    {Op::ABS, map([](float x) { return std::abs(x); }),
     [](int64_t x) { return x < 0 ? wrapping_subtract(int64_t{0}, x) : x; }},
    {Op::NEG, map([](float x) { return -x; }),
     [](int64_t x) { return wrapping_subtract(int64_t{0}, x); }},
    {Op::SIGN,
     map([](float x) { return std::isnan(x) ? x : static_cast<float>((x > 0) - (x < 0)); }),
     [](int64_t x) { return int64_t{(x > 0) - (x < 0)}; }},
    {Op::SQUARE, map([](float x) { return x * x; })},
    {Op::SQRT, map([](float x) { return std::sqrt(x); })},
    {Op::RSQRT, map([](float x) { return 1 / std::sqrt(x); })},
    {Op::EXP, map([](float x) { return std::exp(x); })},
    {Op::LOG, map([](float x) { return std::log(x); })},
    {Op::SIN, map([](float x) { return std::sin(x); })},
    {Op::COS, map([](float x) { return std::cos(x); })},
    {Op::FLOOR, map([](float x) { return std::floor(x); })},
    {Op::CEIL, map([](float x) { return std::ceil(x); })},
    {Op::ROUND, map([](float x) { return std::nearbyint(x); })},
    {Op::RELU, map([](float x) { return std::max(x, 0.0F); })},
    {Op::RELU6, map([](float x) {
       return Clamp{0, 6}(x);
     })},
    {Op::RELU_N1_TO_1, map([](float x) {
       return Clamp{-1, 1}(x);
     })},
    {Op::RELU_0_TO_1, map([](float x) {
       return Clamp{0, 1}(x);
     })},
    {Op::LEAKY_RELU, map([](float x, float slope) { return x > 0 ? x : x * slope; })},
    {Op::ELU, map([](float x) { return x < 0 ? std::expm1(x) : x; })},
    {Op::LOGISTIC, map([](float x) { return 1 / (1 + std::exp(-x)); })},
    {Op::TANH, map([](float x) { return std::tanh(x); })},
    {Op::HARD_SWISH, map([](float x) {
       return x * Clamp{0, 6}(x + 3) / 6;
     })},
    {Op::GELU, map([](float x, float approximate) { return gelu(x, approximate != 0); })},
});

const UnaryRow& row_of(Op op) { return *std::ranges::find(kRows, op, &UnaryRow::op); }

float parameter_of(const OpContext& context) {
  if (context.node->op == Op::GELU) return context.options<fb::GeluOptions>().approximate() ? 1 : 0;
  return context.options<fb::LeakyReluOptions>().alpha();
}

// Stock's 8-bit roots stop at a value below zero.
Kernel prepare_stored_root(const OpContext& context) {
  return dispatch<uint8_t, int8_t>(context.in().type, [&]<typename T>(T) -> Kernel {
    return [&x = context.in(), look_up = table_kernel(context, unary_table(context))] {
      require(std::ranges::min(std::span(x.as<T>(), x.size())) >= x.zero_point(),
              "stock LiteRT stops here: an 8-bit value is below zero");
      look_up();
    };
  });
}

Kernel prepare_unary(const OpContext& context) {
  const Value& x = context.in();
  const Value& y = context.out();
  const UnaryRow& row = row_of(context.node->op);
  if (is_8bit(x.type) && (row.op == Op::SQRT || row.op == Op::RSQRT))
    return prepare_stored_root(context);
  if (is_8bit(x.type)) return table_kernel(context, unary_table(context));
  if (is_index(x.type) && row.integer) {
    return [&] {
      for (int64_t i = 0, size = x.size(); i < size; ++i)
        set_index(y, i, row.integer(index_at(x, i)));
    };
  }
  require_type(x, DataType::kFloat32, "the input");
  return [&, parameter = parameter_of(context)] {
    row.floats(x.as<float>(), y.as<float>(), x.size(), parameter);
  };
}

Kernel prepare_not(const OpContext& context) {
  require_type(context.in(), DataType::kBool, "the input");
  return table_kernel(context, {1});
}

}  // namespace

bool is_unary(Op op) { return std::ranges::find(kRows, op, &UnaryRow::op) != kRows.end(); }

ByteTable unary_table(const OpContext& context) {
  const Value& x = context.in();
  const Value& y = context.out();
  const float parameter = parameter_of(context);
  const auto non_negative = [&](int32_t stored) {
    return x.scale() * static_cast<float>(std::max(stored - x.zero_point(), 0));
  };
  // Piecewise linear functions go through fixed point in TFLite, and the rest through float.
  switch (context.node->op) {
    case Op::RELU:
      return requantization_table(x, y, Activation::RELU);
    case Op::RELU6:
      return requantization_table(x, y, Activation::RELU6);
    case Op::RELU_N1_TO_1:
      return requantization_table(x, y, Activation::RELU_N1_TO_1);
    case Op::LEAKY_RELU: {
      const Multiplier positive = Multiplier::of(x.scale() / y.scale());
      Multiplier negative = Multiplier::of(x.scale() * std::abs(parameter) / y.scale());
      if (parameter < 0) negative.mantissa = -negative.mantissa;
      return make_table(x.type, y.type, [&](int32_t stored) {
        const int32_t steps = stored - x.zero_point();
        return int64_t{(steps < 0 ? negative : positive).apply(steps)} + y.zero_point();
      });
    }
    case Op::SQRT:
      return make_table(x.type, y.type, [&](int32_t stored) {
        const float steps = std::sqrt(non_negative(stored)) / y.scale();
        return static_cast<int64_t>(std::min(steps, 256.0F)) + y.zero_point();  // stock truncates
      });
    case Op::LOG:
      return make_table(x.type, y.type, [&](int32_t stored) {
        return quantize_value(std::log(non_negative(stored)), y.scale(), y.zero_point(),
                              range_of(y.type));
      });
    case Op::HARD_SWISH:
      require(x.scale() / 128 < y.scale(),
              "stock LiteRT refuses it: its output's scale is too fine for its input's");
      [[fallthrough]];
    default:
      return make_table(x.type, y.type, [&](int32_t stored) {
        float real = x.scale() * static_cast<float>(stored - x.zero_point());
        row_of(context.node->op).floats(&real, &real, 1, parameter);
        return quantize_value(real, y.scale(), y.zero_point(), range_of(y.type));
      });
  }
}

std::vector<OpDef> unary_ops() {
  std::vector<OpDef> ops = {{Op::LOGICAL_NOT, infer_like_input, prepare_not}};
  for (const UnaryRow& row : kRows) ops.push_back({row.op, infer_like_input, prepare_unary});
  return ops;
}

}  // namespace pare
