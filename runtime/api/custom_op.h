#pragma once

#include <string>

#include "runtime/api/boundary.h"

namespace pare {

// An op that a program registered through the C API.
struct CustomOp {
  std::string name;
  PareNodeFunction infer;
  PareNodeFunction run;
  void* user_data;

  // It refers to this.
  OpDef definition() const;
};

}  // namespace pare
