#include "tools/commands/inspect_targets.h"

namespace pare {

bool inspect_hexagon(const Model&, bool) { fail("this target is not built yet"); }
bool inspect_stock_hexagon(const Model&, bool) { fail("this target is not built yet"); }

}  // namespace pare
