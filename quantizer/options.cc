#include "quantizer/options.h"

namespace pare {

NodeRecipe QuantizeOptions::usual_recipe() const {
  switch (scheme) {
    case Scheme::kUInt8:
      return {DataType::kUInt8, false, bits, block};
    case Scheme::kInt8:
      return {DataType::kInt8, false, bits, block};
    case Scheme::kInt16x8:
      return {DataType::kInt16, false, bits, block};
    case Scheme::kDynamic:
      return {DataType::kFloat32, true, bits, block};
    default:
      return {.bits = 16};
  }
}

bool QuantizeOptions::has_integer_nodes() const {
  return quantizes_activations() || std::ranges::any_of(node_rules, [](const RecipeRule& rule) {
           return rule.kind && rule.kind->is_integer();
         });
}

bool QuantizeOptions::has_4_bit_nodes() const {
  return bits == 4 || std::ranges::any_of(node_rules, [](const RecipeRule& rule) {
           return rule.bits == 4 || rule.block > 0;
         });
}

}  // namespace pare
