#include "graph/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "runtime/ops/audio.h"

namespace pare {
namespace {

// The two matrices of this length take 64 MiB.
constexpr int32_t kLongestByMatrix = 4096;

int32_t bins_of(int32_t length) {
  require(length > 0 && length <= kLongestTransform,
          "a Fourier transform cannot have the length {}", length);
  return length / 2 + 1;
}

// TensorFlow's Python pads, so where the size is not known it is at least `length`.
Wire with_length(Wire x, int32_t length) {
  if (x.dim(-1) == kDynamic) return gather(x, ints(x, sequence(length)), x.rank() - 1);
  Ints amounts(size_t{2} * x.rank());
  amounts.back() = std::max(length - x.dim(-1), 0);
  return pad(slice(x, -1, 0, length), amounts);
}

ComplexParts transform_by_matrices(Wire x, int32_t length) {
  require(
      length <= kLongestByMatrix,
      "a Fourier transform of length {} would need too large a matrix. Use a power of two, or a "
      "length up to {}",
      length, kLongestByMatrix);
  const int32_t bins = bins_of(length);
  // Padding would only meet further columns.
  const int32_t columns = x.dim(-1) > 0 ? std::min(x.dim(-1), length) : length;
  std::vector<float> cosines;
  std::vector<float> sines;
  for (int32_t bin = 0; bin < bins; ++bin) {
    for (int32_t i = 0; i < columns; ++i) {
      const int32_t turn = bin * i % length;
      const double angle = -2 * std::numbers::pi * turn / length;
      cosines.push_back(static_cast<float>(std::cos(angle)));
      // An exact zero, since the sign of what is left of one would flip a bin's phase.
      sines.push_back(2 * turn % length == 0 ? 0 : static_cast<float>(std::sin(angle)));
    }
  }
  x = with_length(x, columns);
  return {fully_connected(x, constant(x, Array::of({bins, columns}, std::move(cosines)))),
          fully_connected(x, constant(x, Array::of({bins, columns}, std::move(sines))))};
}

// The bins of real values repeat backwards, as conjugates. This appends those of `mirrored` that do
// to `first`.
Wire with_upper_bins(Wire first, Wire mirrored, int32_t length) {
  const int32_t count = length - bins_of(length);
  if (count == 0) return first;
  return concat({first, slice(mirrored, -1, count, 0, -1)}, -1);
}

ComplexParts all_bins(Wire x, int32_t length) {
  const ComplexParts lower = ComplexParts::of(real_fourier_transform(x, length));
  const Wire imaginary = lower.imaginary_or_zeros();
  return {with_upper_bins(lower.real, lower.real, length),
          with_upper_bins(imaginary, -imaginary, length)};
}

// The Hartley transform, which is each bin's real part less its imaginary part.
Wire hartley_of(Wire real, Wire imaginary, int32_t length) {
  return with_upper_bins(real - imaginary, real + imaginary, length);
}

}  // namespace

Wire real_fourier_transform(Wire x, int32_t length) {
  if (length < 2 || !std::has_single_bit(static_cast<uint32_t>(length)))
    return transform_by_matrices(x, length).joined();
  return squeeze(emit(Op::RFFT2D, {expand_dims(x, -2), ints(x, {1, length})}), -2);
}

// The Hartley transform is its own inverse, but for a factor. So this takes one forward transform.
Wire inverse_real_fourier_transform(const ComplexParts& bins, int32_t length) {
  const int32_t count = bins_of(length);
  const ComplexParts fitted = bins.map([&](Wire part) { return with_length(part, count); });
  // A bin that is its own mirror image can only be real.
  std::vector<float> counts(count, 1);
  counts.front() = 0;
  if (length % 2 == 0) counts.back() = 0;
  const Wire imaginary = fitted.imaginary_or_zeros() * constant(bins.real, Array::vector(counts));
  const ComplexParts again =
      ComplexParts::of(real_fourier_transform(hartley_of(fitted.real, imaginary, length), length));
  return hartley_of(again.real, again.imaginary_or_zeros(), length) * (1.0 / length);
}

ComplexParts fourier_transform(const ComplexParts& z, int32_t length) {
  const ComplexParts of_real = all_bins(z.real, length);
  if (!z.imaginary) return of_real;
  const ComplexParts of_imaginary = all_bins(z.imaginary, length);
  return {of_real.real - of_imaginary.imaginary, of_real.imaginary + of_imaginary.real};
}

ComplexParts inverse_fourier_transform(const ComplexParts& bins, int32_t length) {
  const ComplexParts sums = fourier_transform(bins.conjugate(), length);
  return {sums.real * (1.0 / length), sums.imaginary * (-1.0 / length)};
}

}  // namespace pare
