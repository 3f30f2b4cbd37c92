#include "tools/commands/inspect_targets.h"
#include "tools/report/hexagon_placement.h"

namespace pare {
namespace {

bool inspect(const Model& model, HexagonTarget target, bool json) {
  const HexagonPlacement placement(model, target);
  json ? print_json(placement.to_json()) : placement.print();
  return placement.qualifies();
}

}  // namespace

bool inspect_hexagon(const Model& model, bool json) {
  return inspect(model, {.is_stock = false}, json);
}

bool inspect_stock_hexagon(const Model& model, bool json) {
  return inspect(model, {.is_stock = true}, json);
}

}  // namespace pare
