#pragma once

#include <cstdint>

// The curves of the integer LSTM, in 16-bit fixed point. They are a few steps from the true ones,
// and a cell keeps such errors, so they round at the very places where stock's do.
namespace pare {

// Each takes a value with `integer_bits` bits before its point, from 0 to 6. The result has none.
int16_t fixed_point_logistic(int16_t x, int integer_bits);
int16_t fixed_point_tanh(int16_t x, int integer_bits);

// x / 2^bits, with ties away from zero.
int32_t rounding_shift(int32_t x, int bits);

}  // namespace pare
