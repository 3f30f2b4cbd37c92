#pragma once

#include "runtime/model/model.h"

namespace pare {

// Each reader lays a weight out for itself, so one that is read twice, as a tied embedding table
// is, ends up as two constants. This stores it once again. Call before any rewrite changes the
// values.
void share_weights(Model& model);

}  // namespace pare
