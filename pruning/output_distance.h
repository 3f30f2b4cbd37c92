#pragma once

#include <optional>
#include <vector>

#include "pruning/views.h"
#include "training/loss.h"

namespace pare {

// Compares models with the dense one on the last few views, which little else is fitted to.
class OutputDistance {
 public:
  // It takes up to this many.
  static constexpr size_t kMostViews = 96;

  OutputDistance(const Model& dense, const Views& views, int threads);

  // The model must have the dense one's tensor ids.
  double of(const Model& model) const;

 private:
  std::vector<std::vector<Array>> run(const Model& model) const;

  std::vector<Head> heads_;
  int threads_;
  std::vector<std::vector<Array>> inputs_;
  std::vector<std::vector<Array>> expected_;
  std::optional<Distillation> loss_;
};

}  // namespace pare
