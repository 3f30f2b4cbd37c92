#pragma once

#include <span>
#include <vector>

#include "runtime/base/data_type.h"
#include "training/moments.h"

namespace pare {

// GPTQ, then coordinate descent: chooses weights by the error that they cause in a layer's output,
// which is a quadratic form in the covariance of its inputs. The inputs' means play no part: the
// bias makes up for those.
class Rounder {
 public:
  // x is the layer's input in the quantized model, and y the float model's input minus x.
  // `half` holds the rows of every other sample, which shows how much of a fit is chance.
  Rounder(const Moments& moments, const Moments& half);

  // Changes `weights` so that they give on x what they gave on the float input, as far as the
  // samples can tell.
  void refit(std::span<float> weights) const;

  // Whole steps within `limits` that act most like `target`, which is in steps too. They are zero
  // wherever `original` is.
  std::vector<float> round(std::span<const float> target, std::span<const float> original,
                           IntegerRange limits) const;

  // Of one input, with damping.
  float variance(int64_t input) const { return variances_[input]; }

 private:
  int64_t size_;
  std::vector<float> variances_;
  // Inputs by rising variance. The matrices are column-major, and in this order.
  std::vector<int> order_;
  std::vector<float> covariance_;
  std::vector<float> cross_covariance_;
  // How far that of the half is from it.
  std::vector<float> cross_noise_;
  // Lower triangular; times its transpose it gives the covariance.
  std::vector<float> factor_;
};

}  // namespace pare
