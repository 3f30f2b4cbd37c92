#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace pare {

// The harm done to the model's output by pruning one layer alone, at rising sparsities.
struct Sensitivity {
  std::vector<double> sparsities;
  std::vector<double> losses;

  // Interpolates, from no loss at no zeros.
  double at(double sparsity) const;
};

struct LayerBudget {
  int64_t weights;
  // What each weight counts towards the total: 1, or its multiplies.
  double unit = 1;
  std::optional<double> pinned;
  // Layers without a curve get the same sparsity: the mean of all that are not pinned.
  Sensitivity sensitivity;
  // The zeros that it has already, which stay.
  int64_t zeros = 0;
};

// The least and the most that all layers together can have, given those that are pinned.
std::pair<double, double> sparsity_range(const std::vector<LayerBudget>& layers);

// The zeros of each layer, such that all together have `sparsity`, to the nearest weight, and the
// summed loss is least. It is more if they have more already. Fails if the pinned layers leave no
// way to get there.
std::vector<int64_t> allocate_zeros(const std::vector<LayerBudget>& layers, double sparsity);

}  // namespace pare
