// Elementwise ops on two or more tensors, with broadcasting.
#include <array>
#include <cmath>
#include <complex>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/registry.h"
#include "runtime/ops/strided_loop.h"

namespace pare {
namespace {

StridedLoop broadcast_loop(const OpContext& context) {
  const Shape& shape = context.out().shape;
  std::vector<Strides> strides = {strides_of(shape)};
  for (const Value* input : context.inputs)
    strides.push_back(broadcast_strides(input->shape, shape));
  return {shape, strides};
}

// A row and one value, as when a layer's weights are scaled. Runs of a fixed length become vector
// code. Gives the number of values that are done.
template <typename Second, typename Function>
int64_t apply_in_runs(const float* a, Second b, float* y, int64_t length, Function function) {
  constexpr int64_t kRun = 4;
  int64_t done = 0;
  for (; done + kRun <= length; done += kRun) {
    std::array<float, kRun> run{};
    for (int64_t i = 0; i < kRun; ++i) run[i] = static_cast<float>(function(a[done + i], b));
    std::ranges::copy(run, y + done);
  }
  return done;
}

template <typename In, typename Out, typename Second = In, typename Function>
Kernel broadcast(const OpContext& context, Function function) {
  return [&context, function, loop = broadcast_loop(context)] {
    const In* a = context.in(0).as<In>();
    const Second* b = context.in(1).as<Second>();
    Out* y = context.out().as<Out>();
    const auto& step = loop.row_steps();
    loop.for_each_row([&](const StridedLoop::Offsets& at) {
      int64_t i = 0;
      if constexpr (std::is_same_v<In, float> && std::is_same_v<Out, float>) {
        if (step[1] == 1 && step[2] == 0)
          i = apply_in_runs(a + at[1], b[at[2]], y + at[0], loop.row_length(), function);
      }
      for (; i < loop.row_length(); ++i) {
        y[at[0] + i] = static_cast<Out>(function(a[at[1] + i * step[1]], b[at[2] + i * step[2]]));
      }
    });
  };
}

// Whether an op on it takes its quantized form.
bool holds_steps(const Value& value) { return is_8bit(value.type) || value.has_scale(); }

// `function` sees stored values of 8 or 16 bits as int32. It gives a stored value, or a bool.
template <typename Function>
Kernel broadcast_stored(const OpContext& context, Function function) {
  constexpr bool kCompares = std::is_same_v<decltype(function(0, 0)), bool>;
  if (context.in().type == DataType::kInt16)
    return broadcast<int16_t, std::conditional_t<kCompares, bool, int16_t>>(context, function);
  const bool is_signed = context.in().type == DataType::kInt8;
  return broadcast<uint8_t, std::conditional_t<kCompares, bool, uint8_t>>(context, [=](uint8_t a,
                                                                                       uint8_t b) {
    return is_signed ? function(static_cast<int8_t>(a), static_cast<int8_t>(b)) : function(a, b);
  });
}

float real_of(int32_t stored, const Quantization& quantization) {
  if (quantization.empty()) return static_cast<float>(stored);
  return quantization.scale() * static_cast<float>(stored - quantization.zero_point());
}

void infer_binary(const OpContext& context) {
  require(context.inputs.size() == 2, "it needs two operands");
  require_type(context.in(1), context.in(0).type, "the second operand");
  context.set_output(context.in().type, broadcast_shapes(context.in(0).shape, context.in(1).shape));
}

void infer_comparison(const OpContext& context) {
  infer_binary(context);
  context.out().type = DataType::kBool;
}

// In 16 bits, the slopes are weights, and have 8.
bool has_narrow_slopes(const OpContext& context) {
  return context.in(0).type == DataType::kInt16 && context.in(1).type == DataType::kInt8;
}

void infer_prelu(const OpContext& context) {
  if (!has_narrow_slopes(context)) return infer_binary(context);
  require(context.inputs.size() == 2, "it needs two operands");
  context.set_output(DataType::kInt16, broadcast_shapes(context.in(0).shape, context.in(1).shape));
}

// The float and plain integer forms of an op, followed by its fused activation.
template <typename Function>
Kernel arithmetic(const OpContext& context, Function function) {
  const Clamp clamp = Clamp::of(context.node->activation());
  return dispatch<float, int32_t, int64_t>(context.in().type, [&]<typename T>(T) {
    return broadcast<T, T>(context, [=](T a, T b) {
      const T y = function(a, b);
      const auto real = static_cast<float>(y);
      return real < clamp.min   ? static_cast<T>(clamp.min)
             : real > clamp.max ? static_cast<T>(clamp.max)
                                : y;
    });
  });
}

template <typename Function>
Kernel at_common_scale(const OpContext& context, Function function) {
  if (!holds_steps(context.in())) return arithmetic(context, function);
  return broadcast_stored(context,
                          [function, scale = CommonScale::of(context)](int32_t a, int32_t b) {
                            return scale.output(function(scale.a(a), scale.b(b)));
                          });
}

Kernel prepare_add(const OpContext& context) { return at_common_scale(context, wrapping_add); }
Kernel prepare_sub(const OpContext& context) { return at_common_scale(context, wrapping_subtract); }

Kernel prepare_squared_difference(const OpContext& context) {
  return at_common_scale(context, [](auto a, auto b) {
    return wrapping_multiply(wrapping_subtract(a, b), wrapping_subtract(a, b));
  });
}

Kernel prepare_mul(const OpContext& context) {
  using Complex = std::complex<float>;
  if (context.in().type == DataType::kComplex64)
    return broadcast<Complex, Complex>(context, std::multiplies<>());
  if (!holds_steps(context.in())) return arithmetic(context, wrapping_multiply);
  return broadcast_stored(
      context, [requantize = product_requantizer(context), a_zero = context.in(0).zero_point(),
                b_zero = context.in(1).zero_point()](int32_t a, int32_t b) {
        return requantize(wrapping_multiply(a - a_zero, b - b_zero));
      });
}

Kernel prepare_prelu(const OpContext& context) {
  if (!holds_steps(context.in())) {
    require_type(context.in(), DataType::kFloat32, "the input");
    return broadcast<float, float>(context,
                                   [](float x, float slope) { return x >= 0 ? x : x * slope; });
  }
  const auto prelu = [to = PreluRequantizers::of(context), zero = context.in(0).zero_point(),
                      slope_zero = context.in(1).zero_point()](int32_t x, int32_t slope) {
    return x >= zero ? to.positive(x - zero)
                     : to.negative(wrapping_multiply(x - zero, slope - slope_zero));
  };
  return has_narrow_slopes(context) ? broadcast<int16_t, int16_t, int8_t>(context, prelu)
                                    : broadcast_stored(context, prelu);
}

template <typename T>
T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    require(b != 0, "an integer is divided by zero");
    if (b == -1) return wrapping_subtract(T{0}, a);
  }
  return a / b;
}

// The remainder with the divisor's sign.
template <typename T>
T floor_mod(T a, T b) {
  T rest{};
  if constexpr (std::is_integral_v<T>) {
    rest = wrapping_subtract(a, wrapping_multiply(divide(a, b), b));
  } else {
    rest = std::fmod(a, b);
  }
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Kernel prepare_div(const OpContext& context) {
  if (!holds_steps(context.in()))
    return arithmetic(context, [](auto a, auto b) { return divide(a, b); });
  const Value& y = context.out();
  return broadcast_stored(
      context, [&context, scale = y.scale(), zero = y.zero_point(),
                range = stored_range(context.node->activation(), y)](int32_t a, int32_t b) {
        return quantize_value(
            real_of(a, *context.in(0).quantization) / real_of(b, *context.in(1).quantization),
            scale, zero, range);
      });
}

Kernel prepare_floor_div(const OpContext& context) {
  return arithmetic(context, []<typename T>(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(divide(a, b) - (floor_mod(a, b) != 0 && (a < 0) != (b < 0)));
    } else {
      // As in stock, which is why TensorFlow's FloorDiv of floats is another function.
      require(b != 0, "it divides by zero");
      return static_cast<T>(std::floor(static_cast<double>(a) / b));
    }
  });
}

Kernel prepare_floor_mod(const OpContext& context) {
  return arithmetic(context, [](auto a, auto b) { return floor_mod(a, b); });
}

Kernel prepare_pow(const OpContext& context) {
  return arithmetic(context, []<typename T>(T base, T exponent) {
    if constexpr (std::is_integral_v<T>) {
      require(exponent >= 0, "an integer is raised to a negative power");
      T result = 1;
      for (; exponent > 0; exponent /= 2, base = wrapping_multiply(base, base)) {
        if (exponent % 2 == 1) result = wrapping_multiply(result, base);
      }
      return result;
    } else {
      return std::pow(base, exponent);
    }
  });
}

template <bool kLargest>
Kernel prepare_extreme(const OpContext& context) {
  const auto pick = [](auto a, auto b) { return (kLargest ? a > b : a < b) ? a : b; };
  if (!holds_steps(context.in())) return arithmetic(context, pick);
  for (const Value* input : context.inputs) require_same_grid(*input, context.out());
  return broadcast_stored(context, [=](int32_t a, int32_t b) { return pick(a, b); });
}

Kernel prepare_atan2(const OpContext& context) {
  require_type(context.in(), DataType::kFloat32, "the input");
  return broadcast<float, float>(context, [](float y, float x) { return std::atan2(y, x); });
}

template <typename Compare>
Kernel prepare_comparison(const OpContext& context) {
  if (context.in().type == DataType::kString)
    return broadcast<std::string_view, bool>(context, Compare{});
  // In 16 bits, stock looks at the scales only to see whether values are equal.
  const bool seeks_equal = context.node->op == Op::EQUAL || context.node->op == Op::NOT_EQUAL;
  if (context.in().is_quantized() || (context.in().has_scale() && seeks_equal)) {
    return broadcast_stored(
        context,
        [left = ComparedOperand::of(context.in(0)), right = ComparedOperand::of(context.in(1))](
            int32_t a, int32_t b) { return Compare{}(left(a), right(b)); });
  }
  if (is_8bit(context.in().type) || context.in().type == DataType::kInt16) {
    return broadcast_stored(context, [](int32_t a, int32_t b) { return Compare{}(a, b); });
  }
  return dispatch<float, int32_t, int64_t, bool>(
      context.in().type, [&]<typename T>(T) { return broadcast<T, bool>(context, Compare{}); });
}

template <typename Combine>
Kernel prepare_logical(const OpContext& context) {
  require_type(context.in(), DataType::kBool, "the input");
  return broadcast<bool, bool>(context, Combine{});
}

Kernel prepare_bitwise(const OpContext& context) {
  const bool shifts = context.node->op == Op::RIGHT_SHIFT;
  return dispatch<int32_t, int16_t, int8_t, uint8_t>(context.in().type, [&]<typename T>(T) {
    return broadcast<T, T>(context, [=](T a, T b) {
      return shifts ? a >> std::clamp<int>(b, 0, 8 * sizeof(T) - 1) : a ^ b;
    });
  });
}

void infer_add_n(const OpContext& context) {
  for (size_t i = 1; i < context.inputs.size(); ++i) {
    require_type(context.in(i), context.in().type, "each operand");
    require(are_compatible(context.in(i).shape, context.in().shape),
            "its operands differ in shape");
  }
  infer_like_input(context);
}

Kernel prepare_add_n(const OpContext& context) {
  return dispatch<float, int32_t>(context.in().type, [&]<typename T>(T) -> Kernel {
    return [&context, &y = context.out()] {
      std::fill_n(y.as<T>(), y.size(), T{0});
      for (const Value* x : context.inputs) {
        std::transform(y.as<T>(), y.as<T>() + y.size(), x->as<T>(), y.as<T>(), wrapping_add);
      }
    };
  });
}

// SELECT lets a vector choose whole rows, where SELECT_V2 broadcasts from the right.
Shape condition_shape(const OpContext& context) {
  Shape shape = context.in().shape;
  if (context.node->op == Op::SELECT && shape.size() == 1 && context.in(1).rank() > 1) {
    shape.resize(context.in(1).rank(), 1);
  }
  return shape;
}

void infer_select(const OpContext& context) {
  require_type(context.in(0), DataType::kBool, "the condition");
  require_type(context.in(2), context.in(1).type, "the third operand");
  context.set_output(context.in(1).type,
                     broadcast_shapes(condition_shape(context),
                                      broadcast_shapes(context.in(1).shape, context.in(2).shape)));
}

template <size_t kWidth>
Kernel select(const OpContext& context) {
  const Value& y = context.out();
  const StridedLoop loop(y.shape, {broadcast_strides(condition_shape(context), y.shape),
                                   broadcast_strides(context.in(1).shape, y.shape),
                                   broadcast_strides(context.in(2).shape, y.shape)});
  return [&context, &y, loop] {
    const StridedLoop::Offsets step = loop.row_steps();
    const int64_t length = loop.row_length();
    const uint8_t* conditions = context.in().as<uint8_t>();
    const std::array<const std::byte*, 3> sides = {nullptr, context.in(1).data, context.in(2).data};
    std::byte* target = y.data;
    loop.for_each_row([&](const StridedLoop::Offsets& at) {
      for (int64_t i = 0; i < length; ++i, target += kWidth) {
        const size_t side = 1 + (conditions[at[0] + i * step[0]] == 0);
        std::memcpy(target, sides[side] + (at[side] + i * step[side]) * kWidth, kWidth);
      }
    });
  };
}

Kernel prepare_select(const OpContext& context) {
  const size_t width = size_of(context.out().type);
  require(width <= 8, "its values are too wide");
  return (width == 1   ? select<1>
          : width == 2 ? select<2>
          : width == 4 ? select<4>
                       : select<8>)(context);
}

}  // namespace

std::vector<OpDef> binary_ops() {
  return {
      {Op::ADD, infer_binary, prepare_add},
      {Op::SUB, infer_binary, prepare_sub},
      {Op::MUL, infer_binary, prepare_mul},
      {Op::DIV, infer_binary, prepare_div},
      {Op::FLOOR_DIV, infer_binary, prepare_floor_div},
      {Op::FLOOR_MOD, infer_binary, prepare_floor_mod},
      {Op::POW, infer_binary, prepare_pow},
      {Op::MAXIMUM, infer_binary, prepare_extreme<true>},
      {Op::MINIMUM, infer_binary, prepare_extreme<false>},
      {Op::SQUARED_DIFFERENCE, infer_binary, prepare_squared_difference},
      {Op::PRELU, infer_prelu, prepare_prelu},
      {Op::ATAN2, infer_binary, prepare_atan2},
      {Op::BITWISE_XOR, infer_binary, prepare_bitwise},
      {Op::RIGHT_SHIFT, infer_binary, prepare_bitwise},
      {Op::LOGICAL_AND, infer_binary, prepare_logical<std::logical_and<>>},
      {Op::LOGICAL_OR, infer_binary, prepare_logical<std::logical_or<>>},
      {Op::EQUAL, infer_comparison, prepare_comparison<std::equal_to<>>},
      {Op::NOT_EQUAL, infer_comparison, prepare_comparison<std::not_equal_to<>>},
      {Op::LESS, infer_comparison, prepare_comparison<std::less<>>},
      {Op::LESS_EQUAL, infer_comparison, prepare_comparison<std::less_equal<>>},
      {Op::GREATER, infer_comparison, prepare_comparison<std::greater<>>},
      {Op::GREATER_EQUAL, infer_comparison, prepare_comparison<std::greater_equal<>>},
      {Op::ADD_N, infer_add_n, prepare_add_n},
      {Op::SELECT, infer_select, prepare_select},
      {Op::SELECT_V2, infer_select, prepare_select},
  };
}

}  // namespace pare
