#pragma once

#include <span>
#include <vector>

#include "runtime/model/model.h"

namespace pare {

// Where a loss is measured for one of a graph's outputs.
struct Head {
  TensorId tensor;
  // Whether each row holds the logits of classes. If so, the model's softmax scales them by `beta`.
  bool has_classes = false;
  float beta = 1;
};

// Looks back through softmax, argmax and detection post-processing, whose gradients vanish or do
// not exist. With `labelled`, the first head has classes even if no softmax says so.
std::vector<Head> find_heads(const Subgraph& graph, bool labelled);
std::vector<TensorId> tensors_of(const std::vector<Head>& heads);

// The softmax of `scale` times the logits.
std::vector<float> probabilities(std::span<const float> logits, float scale);

// Each of these returns `weight` times a loss, and adds its gradient unless `gradient` is empty.
// A row of one logit has two classes, and the logit is that of class 1.

// The cross-entropy of one row.
double label_loss(std::span<const float> logits, float beta, int32_t label, float weight,
                  std::span<float> gradient);
// The mean over rows of `classes` logits of the KL divergence from the teacher, both softened by
// `temperature`, times its square.
double class_divergence(std::span<const float> logits, std::span<const float> teacher,
                        size_t classes, float beta, float temperature, float weight,
                        std::span<float> gradient);
// The mean squared difference.
double squared_error(std::span<const float> values, std::span<const float> teacher, float weight,
                     std::span<float> gradient);

// How far a model's heads are from a teacher's.
class Distillation {
 public:
  // `examples` are the teacher's heads on a few samples. They put squared errors on a scale of 1.
  Distillation(std::vector<Head> heads, const std::vector<std::vector<Array>>& examples,
               float temperature);

  // As above, for one head.
  double loss(size_t head, std::span<const float> values, const Array& teacher, float weight,
              std::span<float> gradient) const;
  // Writes a random gradient whose covariance is the curvature of `loss` at the teacher's values.
  void sample_curvature(size_t head, const Array& teacher, uint64_t seed,
                        std::span<float> gradient) const;

 private:
  std::vector<Head> heads_;
  std::vector<float> inverse_variances_;
  float temperature_;
};

}  // namespace pare
