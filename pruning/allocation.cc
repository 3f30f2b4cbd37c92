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

double units_of(const LayerBudget& layer) {
  return static_cast<double>(layer.weights) * layer.unit;
}

// The convex hull from below, so that each further zero costs more than the one before. A curve
// bends the other way where factors start to gain.
Sensitivity lower_hull(const Sensitivity& curve) {
  Sensitivity hull;
  double sparsity = 0;
  double loss = 0;
  for (size_t next = 0; next < curve.losses.size(); ++next) {
    double slope = INFINITY;
    for (size_t i = next; i < curve.losses.size(); ++i)
      slope = std::min(slope, (curve.losses[i] - loss) / (curve.sparsities[i] - sparsity));
    loss += slope * (curve.sparsities[next] - sparsity);
    sparsity = curve.sparsities[next];
    hull.sparsities.push_back(sparsity);
    hull.losses.push_back(loss);
  }
  return hull;
}

// The sparsity that a layer takes at each price: a rising, continuous curve from 0 to 1.
class Supply {
 public:
  explicit Supply(const LayerBudget& layer) : points_{{-kPriceLimit, 0}} {
    const auto [sparsities, losses] = lower_hull(layer.sensitivity);
    for (size_t i = 0; i < losses.size(); ++i) {
      const double before = i > 0 ? sparsities[i - 1] : 0;
      const double loss = std::max(losses[i] - (i > 0 ? losses[i - 1] : 0), kSmallestLoss);
      const double units = std::max((sparsities[i] - before) * units_of(layer), 1.0);
      const double price = std::min(std::log(loss / units), kPriceLimit - 1);
      points_.push_back(
          {std::max(price, points_.back().price + 1e-6), (before + sparsities[i]) / 2});
    }
    points_.push_back({kPriceLimit, 1});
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

double present_share(const LayerBudget& layer) {
  return layer.weights > 0 ? static_cast<double>(layer.zeros) / static_cast<double>(layer.weights)
                           : 0;
}

// Of the layers that are not pinned and have a curve, those that take least harm get most. The
// others get `mean`, or less if that would be too much in all.
std::vector<double> share_out(const std::vector<LayerBudget>& layers, double mean) {
  const std::vector<Supply> supplies(layers.begin(), layers.end());
  std::vector<double> shares(layers.size());
  const auto has_surplus = [&](double price, double level) {
    double surplus = 0;
    for (size_t i = 0; i < layers.size(); ++i) {
      const bool has_curve = !layers[i].sensitivity.losses.empty();
      shares[i] = std::max(layers[i].pinned.value_or(has_curve ? supplies[i].at(price) : level),
                           present_share(layers[i]));
      if (!layers[i].pinned) surplus += (shares[i] - mean) * units_of(layers[i]);
    }
    return surplus > 0;
  };
  const bool lowers_level = has_surplus(-kPriceLimit, mean);
  double low = lowers_level ? 0 : -kPriceLimit;
  double high = lowers_level ? mean : kPriceLimit;
  for (int round = 0; round < kBisections; ++round) {
    const double middle = (low + high) / 2;
    if (lowers_level ? has_surplus(-kPriceLimit, middle) : has_surplus(middle, mean)) {
      high = middle;
    } else {
      low = middle;
    }
  }
  return shares;
}

}  // namespace

double Sensitivity::at(double sparsity) const {
  if (losses.empty()) return 0;
  size_t i = 0;
  while (i + 1 < losses.size() && sparsities[i] < sparsity) ++i;
  const double from = i > 0 ? sparsities[i - 1] : 0;
  return std::lerp(i > 0 ? losses[i - 1] : 0, losses[i],
                   (sparsity - from) / (sparsities[i] - from));
}

std::pair<double, double> sparsity_range(const std::vector<LayerBudget>& layers) {
  double least = 0;
  double most = 0;
  double total = 0;
  for (const LayerBudget& layer : layers) {
    least += layer.pinned.value_or(0) * units_of(layer);
    most += layer.pinned.value_or(1) * units_of(layer);
    total += units_of(layer);
  }
  return total > 0 ? std::pair(least / total, most / total) : std::pair(0.0, 1.0);
}

std::vector<int64_t> allocate_zeros(const std::vector<LayerBudget>& layers, double sparsity) {
  const auto [least, most] = sparsity_range(layers);
  require(least <= sparsity + 1e-9 && sparsity <= most + 1e-9,
          "with the sparsities given for single layers, the total can only be from {:.4f} to "
          "{:.4f}. Change --sparsity, or leave it out to prune those layers alone",
          least, most);
  const std::vector<double> shares =
      share_out(layers, least < most ? (sparsity - least) / (most - least) : 0);
  std::vector<int64_t> zeros;
  double carried = 0;
  for (size_t i = 0; i < layers.size(); ++i) {
    const double exact = shares[i] * static_cast<double>(layers[i].weights);
    const double owed = layers[i].pinned ? exact : exact + carried;
    zeros.push_back(std::clamp<int64_t>(std::llround(owed), layers[i].zeros, layers[i].weights));
    if (!layers[i].pinned) carried = owed - static_cast<double>(zeros.back());
  }
  return zeros;
}

}  // namespace pare
