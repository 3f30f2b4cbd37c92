// Functions that are built on the exponential. NaN passes through each.

// Horner's rule on the even and the odd powers, which halves the chain of dependent steps.
template <int kCount>
HWY_INLINE Vector polynomial(Vector x, const float (&coefficients)[kCount]) {
  const Vector square = x * x;
  Vector even = splat(coefficients[(kCount - 1) / 2 * 2]);
  Vector odd = splat(coefficients[kCount / 2 * 2 - 1]);
  PARE_UNROLL for (int i = kCount - 3; i >= 0; --i) {
    if (i % 2 == 0) even = hn::MulAdd(even, square, splat(coefficients[i]));
    if (i % 2 == 1) odd = hn::MulAdd(odd, square, splat(coefficients[i]));
  }
  return hn::MulAdd(odd, x, even);
}

// For x up to 127. It is zero from -127 down.
HWY_INLINE Vector power_of_two(Vector x) {
  // A minimax fit from -1/2 to 1/2, with a relative error of 1e-7.
  constexpr float kFit[] = {
      1, 0.693146978F, 0.24022242F, 0.0555073376F, 0.00967151798F, 0.00132647423F};
  // Adding this leaves the nearest whole number, plus the exponent's bias, in the lowest bits.
  const Vector shift = splat(0x1.8p23F + 127);
  const Vector bounded = at_least(x, splat(-127));
  const Vector shifted = bounded + shift;
  const Vector whole_power = as_cells(hn::ShiftLeft<23>(hn::BitCast(Ints(), shifted)));
  return polynomial(bounded - (shifted - shift), kFit) * whole_power;
}

// x / (1 + exp(-y))
HWY_INLINE Vector times_logistic(Vector x, Vector y) {
  const Vector exponent = at_most(y * splat(-std::numbers::log2e_v<float>), splat(126));
  return hn::IfThenZeroElse(exponent == splat(126),
                            splat(1) / (splat(1) + power_of_two(exponent))) *
         x;
}

HWY_INLINE Vector gelu(Vector x) {
  // A minimax fit to log2 of the normal distribution's tail, which puts the result within 1e-7.
  // It keeps falling beyond 6.5, where the fit ends, and the tail is zero by 16.
  constexpr float kFit[] = {-1,
                            -1.15110669F,
                            -0.459190743F,
                            -0.0525615625F,
                            0.00717368915F,
                            -0.000231938638F,
                            -0.000142982389F,
                            2.95602005e-05F,
                            -1.96053533e-06F};
  const Vector tail = power_of_two(polynomial(at_most(hn::Abs(x), splat(16)), kFit));
  return x * hn::IfThenElse(x > splat(0), splat(1) - tail, tail);
}

// Half of 1 + tanh(u) is the logistic function of 2u.
HWY_INLINE Vector approximate_gelu(Vector x) {
  constexpr float kLinear = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  constexpr float kCubic = 0.044715F * kLinear;
  return times_logistic(x, x * hn::MulAdd(x * x, splat(kCubic), splat(kLinear)));
}
