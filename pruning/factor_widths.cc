#include "pruning/factor_widths.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "pruning/layer_rows.h"

namespace pare {
namespace {

// A narrower layer holds few of a model's weights, and a node more would slow it.
constexpr int64_t kNarrowestLayer = 128;
// Factors that are wider than this gain little more.
constexpr double kMostGrowth = 1.5;
// Kernels take channels in tiles.
constexpr int64_t kWidthStep = 8;
// With fewer zeros, sparse storage saves nothing, so more weights would make the file larger.
constexpr double kLeastSparsityToFactor = 1.0 / 3;

// The weights of factors, over those of the layer.
double growth_at(const PatchLayer& layer, int64_t width) {
  return static_cast<double>(width * (layer.outputs() + layer.fan_in())) /
         static_cast<double>(layer.outputs() * layer.fan_in());
}

bool can_be_factored(const Model& model, const PrunableLayer& layer) {
  const Tensor& output = layer.graph_in(model).tensors[layer.first_node(model).outputs[0]];
  return !output.shape.empty() && !layer.is_in_body() && layer.nodes.size() == 1 &&
         LayerRows::suits(model, layer) &&
         std::min(layer.layer.outputs(), layer.layer.fan_in()) >= kNarrowestLayer &&
         !layer.is_pruned(model);
}

int64_t width_at(const PatchLayer& layer, double growth) {
  const int64_t width = std::min(
      {static_cast<int64_t>(growth / growth_at(layer, 1) + 1e-6), layer.outputs(), layer.fan_in()});
  return width / kWidthStep * kWidthStep;
}

// The share of the layer's rank that the factors give up. That alone costs about as much as this
// share of zeros costs the whole layer.
double lost_rank(const PatchLayer& layer, int64_t width) {
  return 1 - static_cast<double>(width) /
                 static_cast<double>(std::min(layer.outputs(), layer.fan_in()));
}

// Apart from the lost rank: the factors' loss over the whole layer's. The constants are fitted to
// three layers of MobileNet, from 40% to 90% zeros. More weights help less as fewer are kept.
double share_of_loss(double growth, double sparsity) {
  constexpr double kShareWithoutGrowth = 0.62;
  constexpr double kMostPowerOfGrowth = 1.2;
  constexpr double kPowerPerDensity = 3;
  const double power = std::min(kPowerPerDensity * (1 - sparsity), kMostPowerOfGrowth);
  return kShareWithoutGrowth / std::pow(growth, power);
}

}  // namespace

// The extra multiplies go first to the layers that run at the fewest positions.
std::vector<int64_t> factor_widths(const Model& model, const std::vector<PrunableLayer>& layers,
                                   double extra_multiplies) {
  double extra = 0;
  for (const PrunableLayer& layer : all_layers(model))
    extra += extra_multiplies * static_cast<double>(layer.multiplies);
  std::map<int64_t, std::vector<size_t>> by_positions;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (can_be_factored(model, layers[i])) by_positions[layers[i].layer.positions()].push_back(i);
  }
  std::vector<int64_t> widths(layers.size());
  for (const auto& [positions, group] : by_positions) {
    double multiplies = 0;
    for (const size_t i : group) multiplies += static_cast<double>(layers[i].multiplies);
    const double growth =
        std::min(1 + std::max(extra, 0.0) / std::max(multiplies, 1.0), kMostGrowth);
    for (const size_t i : group) widths[i] = width_at(layers[i].layer, growth);
    extra -= (growth - 1) * multiplies;
  }
  return widths;
}

bool may_gain_by_factors(const PatchLayer& layer, int64_t width, double sparsity) {
  return width > 0 && sparsity >= std::max(lost_rank(layer, width), kLeastSparsityToFactor);
}

Sensitivity with_factors(Sensitivity whole, const PatchLayer& layer, int64_t width) {
  const double least = whole.at(lost_rank(layer, width));
  for (size_t i = 0; i < whole.losses.size(); ++i) {
    const double sparsity = whole.sparsities[i];
    if (!may_gain_by_factors(layer, width, sparsity)) continue;
    double& loss = whole.losses[i];
    loss =
        std::min(loss, std::hypot(least, share_of_loss(growth_at(layer, width), sparsity) * loss));
  }
  return whole;
}

}  // namespace pare
