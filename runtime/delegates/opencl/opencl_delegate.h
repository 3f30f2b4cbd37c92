#pragma once

#include <memory>

#include "runtime/interpreter/delegate.h"

namespace pare {

// Fails, saying what is missing, if there is no OpenCL library or no device that fits.
std::shared_ptr<Delegate> make_opencl_delegate();

}  // namespace pare
