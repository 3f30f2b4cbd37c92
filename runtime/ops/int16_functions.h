#pragma once

#include <array>
#include <functional>
#include <span>

#include "runtime/ops/arithmetic.h"

// How stock computes curves on int16 values, which are too many for a table of all results.
namespace pare {

// A function at 513 even places of its input's range, with straight lines between them.
class InterpolatedTable {
 public:
  // The input is x = `scale` * (stored - `zero_point`), and the output has no zero point.
  // `Real` is the type that stock makes the table in.
  template <typename Real>
  static InterpolatedTable of(const std::function<Real(Real)>& function, Real scale,
                              int32_t zero_point, Real output_scale);
  int16_t operator()(int16_t stored) const;

 private:
  static constexpr int kSegments = 512;
  std::array<int16_t, kSegments + 1> knots_{};
};

// LOGISTIC and TANH, which share one table. The output counts in steps of 2^-15.
class Int16Sigmoid {
 public:
  // Fails for other scales and zero points than stock takes.
  explicit Int16Sigmoid(const OpContext& context);
  int16_t operator()(int16_t stored) const;

 private:
  bool is_tanh_;
  // They take a stored value to steps of 1 / (3 * 2^12).
  int32_t multiplier_ = 0;
  int shift_ = 0;
};

class Int16Softmax {
 public:
  // Fails for other scales and zero points than stock takes.
  explicit Int16Softmax(const OpContext& context);
  void operator()(std::span<const int16_t> x, int16_t* y) const;

 private:
  Multiplier to_table_steps_;
};

}  // namespace pare
