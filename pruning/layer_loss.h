#pragma once

#include <vector>

#include "pruning/importance.h"
#include "pruning/layer_rows.h"

namespace pare {

// What a change D of a layer's weights costs at the model's output, as a quadratic:
//   trace(D' G D H) / 2 - trace(D' G R)
// G is the importance of the layer's channels, and H the covariance of its inputs (K-FAC: Martens
// and Grosse, 2015). R is the covariance of the inputs with what the layer's outputs lack, which
// the layers before it have caused. Weights are [outputs, fan_in], without the bias.
class LayerLoss {
 public:
  // `start` is as `rows.read` gives it. Rows without targets lack nothing. See `weight_of_means`
  // for `of_means`. The importance must outlive this.
  LayerLoss(const LayerRows& rows, const Matrix& start, const Importance& importance,
            float of_means, int threads);

  // The weights at which D is zero.
  const Matrix& start() const { return start_; }
  double at(const Matrix& weights) const;
  Matrix gradient(const Matrix& weights) const;

  // G * matrix, and matrix * H.
  Matrix weighed(const MatrixView& matrix) const;
  Matrix spread(const MatrixView& matrix) const;
  // G and H, in the form that steers a solver.
  const Curvature& outputs() const { return importance_.curvature; }
  const Curvature& inputs() const { return inputs_; }

 private:
  const Importance& importance_;
  int threads_;
  Matrix start_;
  // H is the first of these, or root' * root where that is smaller, and `prior` on the diagonal.
  Matrix covariance_;
  Matrix root_;
  std::vector<float> prior_;
  Matrix lacking_;
  Curvature inputs_;
};

}  // namespace pare
