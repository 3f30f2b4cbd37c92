#pragma once

#include <cstdint>
#include <vector>

namespace pare {

enum class OptimizerKind { kAdam, kSgd };
// What the rate does after a short warm-up.
enum class RateSchedule { kCosine, kLinear, kConstant };

// The share of the peak rate at `step`, which counts from 1 to `steps`.
double rate_share(RateSchedule schedule, int step, int steps);

// A tensor in training. All vectors are in the order of the tensor.
struct TrainedValues {
  std::vector<float> master;
  // The change in each value that moves the layer's output by its typical size. Steps are taken in
  // these units, which makes one rate suit all layers, however batch norm was folded into them.
  std::vector<float> units;
  // How many values add up to one output. Adam moves each by its root less.
  int64_t fan_in = 1;
  // 1 where a weight is kept. At first that is wherever it is not zero.
  std::vector<uint8_t> mask;
  std::vector<float> gradient;
  // Running means of the gradient and of its square, both in `units`.
  std::vector<float> first_moment;
  std::vector<float> second_moment;
};

struct Optimizer {
  OptimizerKind kind = OptimizerKind::kAdam;
  // For Adam, the decay of the first moment.
  double momentum = 0.9;

  // `step` counts from 1. Masked weights also decay by the rate, so that only those which are
  // pulled one way for many steps grow enough to return (SR-STE: Zhou et al., 2021).
  void update(const std::vector<TrainedValues*>& tensors, int step, double rate, int threads) const;
};

}  // namespace pare
