#pragma once

#include <map>
#include <string>

#include "runtime/model/model.h"

namespace pare {

// Prints how a model would run on a target, as text or as one JSON object, and returns whether all
// of it qualifies.
using TargetCheck = bool (*)(const Model& model, bool json);

bool inspect_xnnpack(const Model& model, bool json);
bool inspect_hexagon(const Model& model, bool json);
bool inspect_stock_hexagon(const Model& model, bool json);

// By the name that `pare inspect --target` takes.
inline const std::map<std::string, TargetCheck>& inspect_targets() {
  static const std::map<std::string, TargetCheck> kTargets = {
      {"xnnpack", inspect_xnnpack},
      {"hexagon", inspect_hexagon},
      {"stock-hexagon", inspect_stock_hexagon}};
  return kTargets;
}

}  // namespace pare
