#pragma once

#include <string>
#include <vector>

#include "runtime/model/model.h"

namespace pare {

// A delegate for the Hexagon DSP, and what it asks of a quantized model.
struct HexagonTarget {
  // The side of the largest window that the stock delegate's MAX_POOL_2D takes with SAME padding.
  static constexpr int32_t kLargestPaddedStockPool = 12;

  // TFLite's own delegate, and not Pare's.
  bool is_stock = false;

  // As `--target` spells them.
  static std::vector<std::string> names() { return {"hexagon", "stock-hexagon"}; }
  static HexagonTarget named(const std::string& name);
  std::string name() const { return names()[is_stock ? 1 : 0]; }

  // Gives a float model's nodes equivalent forms that the delegate takes. Tensor ids change.
  void rewrite(Model& model) const;

  // Pare's delegate would take per-channel dense layers, but then the file would suit it alone.
  static constexpr bool per_channel_dense() { return false; }
  // The stock delegate raises smaller per-channel scales to this share of a layer's largest.
  float least_scale_share() const { return is_stock ? 1.0F / 1024 : 0; }
  // The stock delegate needs plain constants, where Pare's unpacks weights as it loads them.
  bool takes_sparse_weights() const { return !is_stock; }
};

}  // namespace pare
