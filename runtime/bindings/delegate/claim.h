#pragma once

#include <map>
#include <string>

#include "runtime/bindings/delegate/survey.h"
#include "runtime/interpreter/executor.h"

namespace pare::plugin {

// The nodes to take from stock, each with the name of its backend, or "load" if it runs only once.
// `backend` is the user's choice, and `options` has its delegates. A named backend gets all that it
// can run. `auto` gets what is expected to run faster than in stock.
std::map<NodeId, std::string> claim(const Survey& survey, const std::string& backend,
                                    const InterpreterOptions& options);

}  // namespace pare::plugin
