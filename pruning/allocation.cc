#include "pruning/allocation.h"

#include <algorithm>
#include <cmath>

#include "runtime/base/error.h"

namespace pare {
namespace {

// A price is the logarithm of the loss that one more unit of sparsity may cost.
constexpr double kPriceLimit = 100;
constexpr double kSmallestLoss = 1e-30;
constexpr int kBisections = 100;

// The sparsity that a layer takes at each price: a rising, continuous curve from 0 to 1.
class Supply {
 public:
  explicit Supply(const LayerBudget& layer) : points_{{-kPriceLimit, layer.pinned.value_or(0)}} {
    const auto& [sparsities, losses] = layer.sensitivity;
    for (size_t i = 0; i < losses.size() && !layer.pinned; ++i) {
      const double before = i > 0 ? sparsities[i - 1] : 0;
      const double loss = std::max(losses[i] - (i > 0 ? losses[i - 1] : 0), kSmallestLoss);
      const double units =
          (sparsities[i] - before) * static_cast<double>(layer.weights) * layer.unit;
      points_.push_back({std::clamp(std::log(loss / std::max(units, 1.0)),
                                    points_.back().price + 1e-6, kPriceLimit - 1),
                         (before + sparsities[i]) / 2});
    }
    points_.push_back({kPriceLimit, layer.pinned.value_or(1)});
  }

  double at(double price) const {
    size_t i = 1;
    while (i + 1 < points_.size() && points_[i].price < price) ++i;
    const Point& low = points_[i - 1];
    const Point& high = points_[i];
    return std::lerp(low.sparsity, high.sparsity, (price - low.price) / (high.price - low.price));
  }

 private:
  struct Point {
    double price;
    double sparsity;
  };
  std::vector<Point> points_;
};

}  // namespace

std::vector<int64_t> allocate_zeros(const std::vector<LayerBudget>& layers, double sparsity) {
  const std::vector<Supply> supplies(layers.begin(), layers.end());
  const auto overall = [&](double price) {
    double dropped = 0;
    double total = 0;
    for (size_t i = 0; i < layers.size(); ++i) {
      const double units = static_cast<double>(layers[i].weights) * layers[i].unit;
      dropped += units * supplies[i].at(price);
      total += units;
    }
    return total > 0 ? dropped / total : sparsity;
  };
  double low = -kPriceLimit;
  double high = kPriceLimit;
  require(overall(low) <= sparsity + 1e-9 && sparsity <= overall(high) + 1e-9,
          "with the sparsities given for single layers, the total can only be from {:.4f} to "
          "{:.4f}. Change --sparsity, or leave it out to prune those layers alone",
          overall(low), overall(high));
  for (int i = 0; i < kBisections; ++i) {
    const double middle = (low + high) / 2;
    (overall(middle) < sparsity ? low : high) = middle;
  }
  std::vector<int64_t> zeros;
  double carried = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    const double exact = supplies[i].at(high) * static_cast<double>(layers[i].weights);
    const double owed = layers[i].pinned ? exact : exact + carried;
    zeros.push_back(std::clamp<int64_t>(std::llround(owed), 0, layers[i].weights));
    if (!layers[i].pinned) carried = owed - static_cast<double>(zeros.back());
  }
  return zeros;
}

}  // namespace pare
