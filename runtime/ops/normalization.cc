// Ops that normalize each row along the last axis.
#include "runtime/ops/normalization.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/int16_functions.h"
#include "runtime/ops/normalized_steps.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

void infer_rows(const OpContext& context) {
  require(context.in().rank() > 0, "its input cannot be a scalar");
  infer_like_input(context);
}

// Calls function(input row as a span, output row) for each row.
template <typename T, typename Out = T, typename Function>
Kernel map_rows(const OpContext& context, Function function) {
  require_type(context.in(), type_of<T>(), "the input");
  return [&x = context.in(), &y = context.out(), function]() mutable {
    for (int64_t start = 0, size = x.size(), depth = x.dim(-1); start < size; start += depth) {
      function(std::span<const T>(x.as<T>() + start, depth), y.as<Out>() + start);
    }
  };
}

// SOFTMAX alone may give more bits than it takes.
bool widens(const OpContext& context) {
  return is_8bit(context.in().type) && context.out().type == DataType::kInt16;
}

void infer_softmax(const OpContext& context) {
  const DataType type = widens(context) ? DataType::kInt16 : context.in().type;
  infer_rows(context);
  context.out().type = type;
}

Kernel prepare_widening_softmax(const OpContext& context) {
  const float step = context.in().scale() * context.options<fb::SoftmaxOptions>().beta();
  return dispatch<uint8_t, int8_t>(context.in().type, [&]<typename T>(T) {
    return map_rows<T, int16_t>(
        context, [step, scale = context.out().scale(), zero = context.out().zero_point()](
                     std::span<const T> x, int16_t* y) {
          const auto exponential = [&, most = std::ranges::max(x)](T value) {
            return std::exp(step * static_cast<float>(value - most));
          };
          float sum = 0;
          for (const T value : x) sum += exponential(value);
          for (const T value : x) {
            *y++ = static_cast<int16_t>(
                quantize_value(exponential(value) / sum, scale, zero, range_of(DataType::kInt16)));
          }
        });
  });
}

Kernel prepare_softmax(const OpContext& context) {
  if (widens(context)) return prepare_widening_softmax(context);
  if (context.in().type == DataType::kInt16)
    return map_rows<int16_t>(context, Int16Softmax(context));
  if (!is_8bit(context.in().type)) {
    const float beta = context.options<fb::SoftmaxOptions>().beta();
    return map_rows<float>(context, [=](std::span<const float> x, float* y) {
      const float most = std::ranges::max(x);
      double sum = 0;
      for (size_t i = 0; i < x.size(); ++i) sum += y[i] = std::exp((x[i] - most) * beta);
      for (size_t i = 0; i < x.size(); ++i) y[i] /= static_cast<float>(sum);
    });
  }
  return dispatch<uint8_t, int8_t>(context.in().type, [&]<typename T>(T) {
    return map_rows<T>(context, [table = IntegerSoftmax::of(context),
                                 zero = context.out().zero_point()](std::span<const T> x, T* y) {
      const T most = std::ranges::max(x);
      int64_t sum = 0;
      for (const T value : x) sum += table.exps[most - value];
      for (const T value : x) {
        *y++ =
            saturate<T>((int64_t{table.exps[most - value]} * table.steps + sum / 2) / sum + zero);
      }
    });
  });
}

void log_softmax(std::span<const float> x, float* y) {
  const float most = std::ranges::max(x);
  double sum = 0;
  for (const float value : x) sum += std::exp(value - most);
  for (const float value : x) *y++ = value - most - static_cast<float>(std::log(sum));
}

Kernel prepare_log_softmax(const OpContext& context) {
  if (!is_8bit(context.in().type)) return map_rows<float>(context, log_softmax);
  const Value& input = context.in();
  const Value& output = context.out();
  return dispatch<uint8_t, int8_t>(input.type, [&]<typename T>(T) {
    return map_rows<T>(
        context, [&output, scale = input.scale(), real = std::vector<float>(input.dim(-1))](
                     std::span<const T> x, T* y) mutable {
          std::ranges::transform(x, real.begin(), [&](T value) { return scale * value; });
          log_softmax(real, real.data());
          for (const float value : real) {
            *y++ = static_cast<T>(
                quantize_value(value, output.scale(), output.zero_point(), range_of(output.type)));
          }
        });
  });
}

Kernel prepare_l2_normalization(const OpContext& context) {
  require(context.node->activation() == Activation::NONE, "it cannot have a fused activation");
  if (!is_8bit(context.in().type)) {
    return map_rows<float>(context, [](std::span<const float> x, float* y) {
      constexpr float kSmallestNorm = 1e-6F;
      float sum = 0;
      for (const float value : x) sum += value * value;
      for (const float value : x) *y++ = value / std::max(std::sqrt(sum), kSmallestNorm);
    });
  }
  require(context.out().scale() == 1.0F / 128, "its output's scale must be 1/128");
  return dispatch<uint8_t, int8_t>(context.in().type, [&]<typename T>(T) {
    return map_rows<T>(context,
                       [zero = context.in().zero_point(), out_zero = context.out().zero_point()](
                           std::span<const T> x, T* y) {
                         uint64_t sum = 0;
                         for (const T value : x)
                           sum += static_cast<uint64_t>((value - zero) * (value - zero));
                         for (const T value : x)
                           *y++ = saturate<T>(normalized_steps(value - zero, sum) + out_zero);
                       });
  });
}

Kernel prepare_local_response(const OpContext& context) {
  const auto& o = context.options<fb::LocalResponseOptions>();
  require(o.radius() >= 0, "its radius is negative");
  return map_rows<float>(context, [&o](std::span<const float> x, float* y) {
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const int64_t end = std::min<int64_t>(std::ssize(x), i + o.radius() + 1);
      float sum = 0;
      for (int64_t j = std::max<int64_t>(i - o.radius(), 0); j < end; ++j) sum += x[j] * x[j];
      y[i] = x[i] * std::pow(o.bias() + o.alpha() * sum, -o.beta());
    }
  });
}

}  // namespace

IntegerSoftmax IntegerSoftmax::of(const OpContext& context) {
  constexpr double kOne = 1 << 20;
  const double step =
      static_cast<double>(context.options<fb::SoftmaxOptions>().beta()) * context.in().scale();
  const float steps = std::round(1 / context.out().scale());
  require(step >= 0 && std::isfinite(step) && steps >= 255 && steps <= 256,
          "it needs a positive beta and an output scale of 1/256");
  IntegerSoftmax table{{}, static_cast<uint32_t>(steps)};
  for (size_t i = 0; i < table.exps.size(); ++i) {
    table.exps[i] =
        static_cast<uint32_t>(std::lround(kOne * std::exp(-step * static_cast<double>(i))));
  }
  return table;
}

std::vector<OpDef> normalization_ops() {
  return {
      {Op::SOFTMAX, infer_softmax, prepare_softmax},
      {Op::LOG_SOFTMAX, infer_rows, prepare_log_softmax},
      {Op::L2_NORMALIZATION, infer_rows, prepare_l2_normalization},
      {Op::LOCAL_RESPONSE_NORMALIZATION, infer_rows, prepare_local_response},
  };
}

}  // namespace pare
