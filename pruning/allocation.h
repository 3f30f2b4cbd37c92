#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace pare {

// The harm done to the model's output by pruning one layer alone, at rising sparsities.
struct Sensitivity {
  std::vector<double> sparsities;
  std::vector<double> losses;
};

struct LayerBudget {
  int64_t weights;
  // What each weight counts towards the total: 1, or its multiplies.
  double unit = 1;
  std::optional<double> pinned;
  // If empty in all layers, they get the same sparsity.
  Sensitivity sensitivity;
};

// The zeros of each layer, such that all together have `sparsity`, to the nearest weight, and the
// summed loss is least. Fails if the pinned layers leave no way to get there.
std::vector<int64_t> allocate_zeros(const std::vector<LayerBudget>& layers, double sparsity);

}  // namespace pare
