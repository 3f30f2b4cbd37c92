#pragma once

#include <functional>

#include "converter/lowering/call.h"

namespace pare {

// Lowers a call of a function, minding that one marked `_implements` or `api_implements` stands for
// an op. It becomes that op if LiteRT has it as a custom op. Otherwise its body is taken, unless
// that is a dummy: then it becomes a custom op if those are allowed, and fails if not.
Symbols lower_marked_function(Program& program, Frame& frame, const tf::FunctionDef& function,
                              const Symbols& arguments, const std::function<Symbols()>& lower_body);

}  // namespace pare
