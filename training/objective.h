#pragma once

#include <optional>
#include <vector>

#include "training/loss.h"
#include "training/network.h"
#include "training/probe.h"
#include "training/sample_stream.h"

namespace pare {

// What training makes small: the distance of a student's outputs from a teacher's, from labels and
// from regression targets, and that of its features from the teacher's.
//
// A classifier's features before the pooling say far more about each sample than its class scores
// do, so few samples go further (MiR: Wang et al., 2022).
class Objective {
 public:
  struct Options {
    // The share of the loss that follows the teacher, on samples that have answers of their own.
    float distilled;
    float temperature;
    bool has_labels;
    bool mimics_features;
    // The distance of the class scores would then teach the samples' classes at the cost of the
    // others. So the features and some layers before them count in its place, if they can.
    bool lacks_classes;
  };

  // `examples` put the losses on a scale. They also show whether the teacher's features mean the
  // same as the student's.
  Objective(const Model& student, const Model& teacher,
            const std::vector<std::vector<Array>>& examples, const Options& options, int workers);

  // The student's tensors that the loss reads.
  std::vector<TensorId> results() const { return tensors_of(heads_); }
  // Stands for the teacher.
  uint64_t fingerprint() const { return fingerprint_; }

  // The teacher's values, if the example needs them. Each worker must keep to one thread at a time.
  std::vector<Array> teach(int worker, const Example& example);
  // `weight` times the loss of one sample of the network. Adds to the gradients of its results.
  double learn(Network& network, int sample, const Example& example,
               const std::vector<Array>& taught, float weight) const;
  // The loss of the outputs alone, which is what users will see.
  double judge(const Network& network, const Example& example,
               const std::vector<Array>& taught) const;

 private:
  float taught_share(const Example& example) const;
  double answer_loss(std::span<const float> values, const Example& example, float weight,
                     std::span<float> gradient) const;

  Options options_;
  // Those of the outputs, and then perhaps the features and earlier layers.
  std::vector<Head> heads_;
  size_t output_heads_;
  // In training, for each head's distance from the teacher.
  std::vector<float> head_weights_;
  std::optional<Probe> teacher_;
  std::optional<Distillation> distillation_;
  uint64_t fingerprint_ = 0;
};

}  // namespace pare
