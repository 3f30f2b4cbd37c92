#pragma once

#include <memory>

#include "runtime/interpreter/delegate.h"
#include "runtime/interpreter/thread_pool.h"

namespace pare {

// Fails if XNNPACK cannot start on this CPU.
std::shared_ptr<Delegate> make_xnnpack_delegate(std::shared_ptr<ThreadPool> pool);

}  // namespace pare
