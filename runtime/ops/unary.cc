#include "runtime/ops/unary.h"

#include <cmath>
#include <numbers>

#include "runtime/ops/hard_swish.h"
#include "runtime/ops/int16_functions.h"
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

// Maps a stored input value to a stored output value, which may be out of range.
using StoredFunction = std::function<int64_t(int32_t)>;

StoredFunction rescaling(const OpContext& context, Activation activation) {
  const Value& x = context.in();
  const Value& y = context.out();
  return [zero = x.zero_point(),
          requantize = Requantizer::of(Multiplier::of(static_cast<double>(x.scale()) / y.scale()),
                                       y, activation)](int32_t stored) {
    return requantize(stored - zero);
  };
}

// Computes in float, and rounds once.
StoredFunction in_float(const OpContext& context) {
  return [&x = context.in(), &y = context.out(), &row = row_of(context.node->op),
          parameter = parameter_of(context)](int32_t stored) {
    float real = x.scale() * static_cast<float>(stored - x.zero_point());
    if (row.op == Op::LOG) real = std::max(real, 0.0F);
    row.floats(&real, &real, 1, parameter);
    return quantize_value(real, y.scale(), y.zero_point(), range_of(y.type));
  };
}

// Piecewise polynomials go through fixed point in TFLite, and the rest through float.
StoredFunction stored_function(const OpContext& context) {
  const Value& x = context.in();
  const Value& y = context.out();
  switch (context.node->op) {
    case Op::RELU:
      return rescaling(context, Activation::RELU);
    case Op::RELU6:
      return rescaling(context, Activation::RELU6);
    case Op::RELU_N1_TO_1:
      return rescaling(context, Activation::RELU_N1_TO_1);
    case Op::LEAKY_RELU: {
      const float slope = parameter_of(context);
      const Multiplier positive = Multiplier::of(x.scale() / y.scale());
      Multiplier negative = Multiplier::of(x.scale() * std::abs(slope) / y.scale());
      if (slope < 0) negative.mantissa = -negative.mantissa;
      return [=, &x, &y](int32_t stored) {
        const int32_t steps = stored - x.zero_point();
        return int64_t{(steps < 0 ? negative : positive).apply(steps)} + y.zero_point();
      };
    }
    case Op::SQRT:
      return [&](int32_t stored) {
        constexpr float kBeyondAnyRange = 0x1p16F;
        const float real = x.scale() * static_cast<float>(std::max(stored - x.zero_point(), 0));
        const float steps = std::min(std::sqrt(real) / y.scale(), kBeyondAnyRange);
        return static_cast<int64_t>(steps) + y.zero_point();  // stock truncates
      };
    case Op::HARD_SWISH:
      return [&, function = FixedHardSwish(x.scale(), y.scale())](int32_t stored) {
        return int64_t{function(stored - x.zero_point())} + y.zero_point();
      };
    default:
      return in_float(context);
  }
}

StoredFunction interpolated(const OpContext& context) {
  const Value& y = context.out();
  const UnaryRow& row = row_of(context.node->op);
  require(y.zero_point() == 0, "in 16 bits its output cannot have a zero point");
  const auto function = [&](float x) {
    if (x <= 0 && row.op == Op::RSQRT) return y.scale() * INT16_MAX;
    if (x <= 0 && row.op == Op::LOG) return y.scale() * INT16_MIN;
    row.floats(&x, &x, 1, parameter_of(context));
    return x;
  };
  return InterpolatedTable::of<float>(function, context.in().scale(), context.in().zero_point(),
                                      y.scale());
}

StoredFunction int16_function(const OpContext& context) {
  switch (context.node->op) {
    case Op::LOGISTIC:
    case Op::TANH:
      return Int16Sigmoid(context);
    case Op::EXP:
    case Op::GELU:
    case Op::LOG:
    case Op::RSQRT:
      return interpolated(context);
    default:
      return stored_function(context);
  }
}

Kernel prepare_stored(const OpContext& context) {
  if (is_8bit(context.in().type)) return table_kernel(context, unary_table(context));
  return [&x = context.in(), &y = context.out(), function = int16_function(context)] {
    std::transform(x.as<int16_t>(), x.as<int16_t>() + x.size(), y.as<int16_t>(),
                   [&](int16_t stored) { return saturate<int16_t>(function(stored)); });
  };
}

// Stock's quantized roots stop at a value below zero.
Kernel prepare_stored_root(const OpContext& context) {
  return dispatch<uint8_t, int8_t, int16_t>(context.in().type, [&]<typename T>(T) -> Kernel {
    return [&x = context.in(), compute = prepare_stored(context)] {
      require(std::ranges::min(std::span(x.as<T>(), x.size())) >= x.zero_point(),
              "stock LiteRT stops here: {} value is below zero",
              is_8bit(x.type) ? "an 8-bit" : "a 16-bit");
      compute();
    };
  });
}

Kernel prepare_unary(const OpContext& context) {
  const Value& x = context.in();
  const Value& y = context.out();
  const UnaryRow& row = row_of(context.node->op);
  const bool is_root = row.op == Op::SQRT || row.op == Op::RSQRT;
  if (is_8bit(x.type) || x.has_scale())
    return is_root ? prepare_stored_root(context) : prepare_stored(context);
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

std::optional<Clamp> rectifier_bounds(Op op) {
  if (op == Op::RELU) return Clamp::of(Activation::RELU);
  if (op == Op::RELU6) return Clamp::of(Activation::RELU6);
  if (op == Op::RELU_N1_TO_1) return Clamp::of(Activation::RELU_N1_TO_1);
  if (op == Op::RELU_0_TO_1) return Clamp{0, 1};
  return std::nullopt;
}

ByteTable unary_table(const OpContext& context) {
  return make_table(context.in().type, context.out().type, stored_function(context));
}

std::vector<OpDef> unary_ops() {
  std::vector<OpDef> ops = {{Op::LOGICAL_NOT, infer_like_input, prepare_not}};
  for (const UnaryRow& row : kRows) ops.push_back({row.op, infer_like_input, prepare_unary});
  return ops;
}

}  // namespace pare
