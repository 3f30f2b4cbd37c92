#pragma once

#include "runtime/delegates/simd/dense_product.h"

namespace pare::simd {

// A dense float 3x3 convolution at stride 1 by Winograd's F(2x2, 3x3), which takes 16 products for
// four outputs where the direct way takes 36.
class Winograd {
 public:
  // Each of the 16 terms is a matrix of outputs by inputs.
  struct Weights {
    AlignedBytes terms;
    // `filter` is [output][3][3][input].
    static Weights of(std::span<const float> filter, int32_t inputs, int32_t outputs);
  };

  static bool suits(const Sweep& sweep, int32_t inputs, int32_t outputs);

  Winograd(const Kernels& kernels, const Sweep& sweep, int32_t inputs, int32_t outputs);

  double cycles() const;
  int64_t scratch_cells() const;
  // The job's rows start at an even one.
  void run(const Job& job, const Weights& weights, const std::vector<float>& bias) const;

 private:
  const Kernels& kernels_;
  DenseProduct product_;
  // Slides over the input from tile to tile.
  Sweep tiles_;
  int32_t inputs_;
  int32_t outputs_;
  // Tiles are transformed this many rows at a time, into planes of this stride.
  int32_t band_rows_ = 1;
  ptrdiff_t stride_;
};

}  // namespace pare::simd
