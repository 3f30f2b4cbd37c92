#include <fnmatch.h>

#include "runtime/base/text.h"

namespace pare {

bool matches_pattern(const std::string& name, const std::string& pattern) {
  if (pattern.find_first_of("*?") == std::string::npos) {
    return name.find(pattern) != std::string::npos;
  }
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace pare
