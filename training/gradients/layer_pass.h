#pragma once

#include "training/layer.h"

namespace pare {

// The forward and backward pass of a convolution or dense layer, over a batch of samples that lie
// one after another. Activations are left to the caller.
class LayerPass {
 public:
  explicit LayerPass(PatchLayer layer) : layer_(std::move(layer)) {}

  // In the order of the tensor. They must stay in place, and be set again when they change.
  void set_weights(const float* weights);

  // `bias` may be null.
  void forward(int samples, const float* x, const float* bias, float* y);

  // Each is added to, unless it is null.
  struct Results {
    float* input;
    float* weights;
    float* bias;
  };
  void backward(int samples, const float* x, const float* dy, const Results& gradients);

 private:
  PatchLayer batched(int samples) const;
  bool is_plain_depthwise() const;
  // Rows of the patch matrix, from `first` on: as many as are worth holding at once.
  MatrixView patch_rows(const PatchLayer& layer, const float* x, int64_t first);
  void backward_rows(const PatchLayer& layer, int64_t first, const MatrixView& patches,
                     const MatrixView& dy, const Results& gradients);

  PatchLayer layer_;
  const float* weights_ = nullptr;
  Matrix transposed_weights_;
  std::vector<float> patches_;
  std::vector<float> patch_gradients_;
};

}  // namespace pare
