#include "tools/commands/inspect_targets.h"

namespace pare {

bool inspect_xnnpack(const Model&, bool) { fail("this target is not built yet"); }

}  // namespace pare
