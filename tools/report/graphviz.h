#pragma once

#include <string>

#include "runtime/model/model.h"

namespace pare {

// The model in Graphviz's dot language: a box per node, and an edge per tensor that is not
// constant.
std::string to_graphviz(const Model& model);

}  // namespace pare
