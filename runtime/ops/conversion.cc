// Ops that change how values are represented.
#include "runtime/ops/conversion.h"

#include <complex>

#include "runtime/ops/registry.h"

namespace pare {
namespace {

void infer_declared_type(const OpContext& context) {
  require(size_of(context.out().type) > 0, "its output type is not supported");
  context.set_output(context.out().type, context.in().shape);
}

void infer_float(const OpContext& context) {
  context.set_output(DataType::kFloat32, context.in().shape);
}

Kernel prepare_complex_cast(const OpContext& context) {
  require_type(context.in(), DataType::kFloat32, "what is cast to complex64");
  return [&x = context.in(), &y = context.out()] {
    std::copy_n(x.as<float>(), x.size(), y.as<std::complex<float>>());
  };
}

// Shapes are inferred anew, so a declared axis of quantization has to be checked again.
Kernel prepare_cast(const OpContext& context) {
  if (context.out().type == DataType::kComplex64) return prepare_complex_cast(context);
  return [&x = context.in(), &y = context.out()] {
    convert_values(x.type, x.data, y.type, y.data, x.size());
  };
}

// The last axis holds the narrow values that make up a wide one.
void infer_bitcast(const OpContext& context) {
  const DataType type = context.out().type;
  const auto from = static_cast<int32_t>(size_of(context.in().type));
  const auto to = static_cast<int32_t>(size_of(type));
  require(to > 0 && type != DataType::kBool, "its output type is not supported");
  Shape shape = context.in().shape;
  if (from > to) shape.push_back(from / to);
  if (from < to) {
    merge_dimensions(context.in().dim(-1), to / from);
    shape.pop_back();
  }
  context.set_output(type, shape);
}

// From one grid to another, where either has more than 8 bits.
Kernel prepare_requantize(const OpContext& context) {
  const Value& x = context.in();
  const Value& y = context.out();
  const Requantizer requantize =
      Requantizer::of(Multiplier::of(static_cast<double>(x.scale()) / y.scale()), y);
  return dispatch<uint8_t, int8_t, int16_t, int32_t>(x.type, [&]<typename From>(From) {
    return dispatch<uint8_t, int8_t, int16_t, int32_t>(y.type, [&]<typename To>(To) -> Kernel {
      return [&x, &y, requantize, zero = x.zero_point()] {
        std::transform(x.as<From>(), x.as<From>() + x.size(), y.as<To>(), [&](int32_t stored) {
          return static_cast<To>(requantize(wrapping_subtract(stored, zero)));
        });
      };
    });
  });
}

Kernel prepare_quantize(const OpContext& context) {
  const Value& x = context.in();
  const Value& y = context.out();
  if (is_8bit(x.type) && is_8bit(y.type)) return table_kernel(context, requantization_table(x, y));
  if (x.type != DataType::kFloat32) return prepare_requantize(context);
  require_scales(y);
  return [&] { quantize_values(x.as<float>(), x.shape, *y.quantization, y.type, y.data); };
}

Kernel prepare_dequantize(const OpContext& context) {
  const Value& x = context.in();
  if (x.type == DataType::kFloat16) return prepare_cast(context);
  require_scales(x);
  return [&x, &y = context.out()] {
    dequantize_values(x.data, x.shape, *x.quantization, x.type, y.as<float>());
  };
}

Kernel prepare_fake_quant(const OpContext& context) {
  require_type(context.in(), DataType::kFloat32, "the input");
  const auto& o = context.options<fb::FakeQuantOptions>();
  return [&x = context.in(), &y = context.out(),
          grid = FakeQuantGrid::of(o.min(), o.max(), o.bits(), o.narrow_range())] {
    std::transform(x.as<float>(), x.as<float>() + x.size(), y.as<float>(), grid);
  };
}

Kernel prepare_complex_part(const OpContext& context) {
  require_type(context.in(), DataType::kComplex64, "the input");
  return [&x = context.in(), &y = context.out(), op = context.node->op] {
    const auto* values = x.as<std::complex<float>>();
    std::transform(values, values + x.size(), y.as<float>(), [&](std::complex<float> z) {
      return op == Op::REAL ? z.real() : op == Op::IMAG ? z.imag() : std::abs(z);
    });
  };
}

}  // namespace

FakeQuantGrid FakeQuantGrid::of(float min, float max, int bits, bool narrow_range) {
  require(bits >= 2 && bits <= 16, "FakeQuant cannot have {} bits", bits);
  require(min <= max && std::isfinite(max - min), "FakeQuant has the invalid range [{}, {}]", min,
          max);
  const float lowest = narrow_range ? 1 : 0;
  const auto highest = static_cast<float>((1 << bits) - 1);
  const float scale = (max - min) / (highest - lowest);
  if (scale == 0) return {0, 0, 0, 0};
  const float zero_point = std::round(std::clamp(lowest - min / scale, lowest, highest));
  return {(lowest - zero_point) * scale, (highest - zero_point) * scale, scale,
          static_cast<int32_t>(zero_point)};
}

std::vector<OpDef> conversion_ops() {
  return {
      {Op::CAST, infer_declared_type, prepare_cast},
      {Op::BITCAST, infer_bitcast, prepare_copy},
      {Op::QUANTIZE, infer_declared_type, prepare_quantize},
      {Op::DEQUANTIZE, infer_float, prepare_dequantize},
      // Kernels only ever see dense values, so nothing is left for this one to do.
      {Op::DENSIFY, infer_like_input, prepare_copy},
      {Op::FAKE_QUANT, infer_like_input, prepare_fake_quant},
      {Op::REAL, infer_float, prepare_complex_part},
      {Op::IMAG, infer_float, prepare_complex_part},
      {Op::COMPLEX_ABS, infer_float, prepare_complex_part},
  };
}

}  // namespace pare
