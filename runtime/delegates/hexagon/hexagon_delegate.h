#pragma once

#include <memory>

#include "runtime/interpreter/delegate.h"

namespace pare {

// Fails, saying what is missing, if there is neither a DSP nor an emulator.
std::shared_ptr<Delegate> make_hexagon_delegate();

}  // namespace pare
