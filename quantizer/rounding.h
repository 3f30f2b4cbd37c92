#pragma once

#include <span>
#include <vector>

#include "runtime/base/data_type.h"
#include "training/moments.h"

namespace pare {

// GPTQ, then coordinate descent: chooses weights by the error that they cause in a layer's output,
// which is a quadratic form in the covariance of its inputs. The inputs' means play no part: the
// bias makes up for those. Weights have a row for each output. All rows are solved at once, so
// nearly all of the work is in matrix products.
class Rounder {
 public:
  Rounder() = default;
  // x is the layer's input in the quantized model, and y the float model's input minus x.
  // `half` holds the rows of every other sample, which shows how much of a fit is chance.
  Rounder(const Moments& moments, const Moments& half);

  // Weights that give on x what `weights` gave on the float input, as far as the samples can tell.
  Matrix refit(const MatrixView& weights) const;

  // The weights that act most like `target`, of those that are whole multiples of their `steps`,
  // within the `limits` of their row. They are zero wherever `original` is.
  Matrix round(const MatrixView& target, const MatrixView& original, const MatrixView& steps,
               std::span<const IntegerRange> limits) const;

  // Of one input, with damping.
  float variance(int64_t input) const { return variances_[input]; }

 private:
  // Transposed, and with the inputs in `order_`; and back.
  Matrix sorted(const MatrixView& weights) const;
  Matrix unsorted(const Matrix& columns) const;

  std::vector<float> variances_;
  // Inputs by rising variance. The matrices are in this order.
  std::vector<int> order_;
  Matrix covariance_;
  Matrix cross_covariance_;
  // How far that of the half is from it.
  Matrix cross_noise_;
  // The Cholesky factor U, for which U'U is the covariance. Left of its diagonal it means nothing.
  Matrix factor_;
};

}  // namespace pare
