// The Fourier transforms of tf.signal, and the ops that make complex numbers and take them apart.
#include <bit>

#include "converter/lowering/call.h"
#include "graph/fourier.h"

namespace pare {
namespace {

// The ops' names end in "2D" or "3D" if they work on more than the last axis.
int axes_of(const Call& c) { return c.op().ends_with("3D") ? 3 : c.op().ends_with("2D") ? 2 : 1; }

Ints given_lengths(const Call& c) {
  const Ints lengths = ints_of(c[1]);
  require(std::ssize(lengths) == axes_of(c), "it needs one length for each axis");
  return lengths;
}

// Transforms the axes from `first` on, one for each length.
ComplexParts along_axes(ComplexParts z, int first, std::span<const int32_t> lengths, bool inverse) {
  for (int i = 0; i < std::ssize(lengths); ++i) {
    z = z.map([&](Wire part) { return move_axis(part, first + i, -1); });
    z = inverse ? inverse_fourier_transform(z, lengths[i]) : fourier_transform(z, lengths[i]);
    z = z.map([&](Wire part) { return move_axis(part, -1, first + i); });
  }
  return z;
}

Lowered lower_fft(const Call& c) {
  Ints lengths;
  for (int axis = -axes_of(c); axis < 0; ++axis) lengths.push_back(c[0].dim(axis));
  require(std::ranges::count(lengths, kDynamic) == 0,
          "the axes that it transforms need known sizes. Give the inputs' sizes with --input");
  return along_axes(ComplexParts::of(c[0]), -axes_of(c), lengths, c.op().starts_with('I')).joined();
}

Lowered lower_rfft(const Call& c) {
  const Ints lengths = given_lengths(c);
  const auto suits_stock = [](int32_t length) {
    return std::has_single_bit(static_cast<uint32_t>(length));
  };
  if (lengths.size() == 2 && std::ranges::all_of(lengths, suits_stock))
    return emit(Op::RFFT2D, {c[0], c.index(1)});
  const Wire bins = real_fourier_transform(c[0], lengths.back());
  if (lengths.size() == 1) return bins;
  const auto outer = std::span(lengths).first(lengths.size() - 1);
  return along_axes(ComplexParts::of(bins), -axes_of(c), outer, false).joined();
}

Lowered lower_irfft(const Call& c) {
  const Ints lengths = given_lengths(c);
  const auto outer = std::span(lengths).first(lengths.size() - 1);
  return inverse_real_fourier_transform(
      along_axes(ComplexParts::of(c[0]), -axes_of(c), outer, true), lengths.back());
}

Lowered lower_complex(const Call& c) {
  if (c[0].shape() == c[1].shape()) return ComplexParts{c[0], c[1]}.joined();
  return ComplexParts{c[0] + zeros_like(c[1]), c[1] + zeros_like(c[0])}.joined();
}

Lowered lower_magnitude(const Call& c) {
  if (!is_joined(c[0])) return unary(Op::COMPLEX_ABS, c[0]);
  const auto [real, imaginary] = ComplexParts::of(c[0]);
  return imaginary ? unary(Op::SQRT, real * real + imaginary * imaginary) : unary(Op::ABS, real);
}

Lowered lower_angle(const Call& c) {
  const ComplexParts z = ComplexParts::of(c[0]);
  return binary(Op::ATAN2, z.imaginary_or_zeros(), z.real);
}

Lowered lower_conjugate_transpose(const Call& c) {
  const auto transposed = [&](Wire x) { return transpose(x, ints_of(c[1])); };
  if (c[0].type() != DataType::kComplex64) return transposed(c[0]);
  return ComplexParts::of(c[0]).conjugate().map(transposed).joined();
}

}  // namespace

std::vector<Rule> signal_rules() {
  return {
      {"FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", lower_fft},
      {"RFFT RFFT2D RFFT3D", lower_rfft},
      {"IRFFT IRFFT2D IRFFT3D", lower_irfft},
      {"Complex", lower_complex},
      {"ComplexAbs", lower_magnitude},
      {"Real", [](const Call& c) -> Lowered { return ComplexParts::of(c[0]).real; }},
      {"Imag",
       [](const Call& c) -> Lowered { return ComplexParts::of(c[0]).imaginary_or_zeros(); }},
      {"Angle", lower_angle},
      {"Conj",
       [](const Call& c) -> Lowered { return ComplexParts::of(c[0]).conjugate().joined(); }},
      {"ConjugateTranspose", lower_conjugate_transpose},
  };
}

}  // namespace pare
