#include "training/gradients/gradient.h"

namespace pare {

const std::vector<GradientRule>& gradient_rules() {
  static const std::vector<GradientRule> rules = [] {
    std::vector<GradientRule> all;
    for (const auto family :
         {elementwise_gradients, movement_gradients, reduction_gradients, spatial_gradients}) {
      for (const GradientRule& rule : family()) all.push_back(rule);
    }
    return all;
  }();
  return rules;
}

}  // namespace pare
