#pragma once

#include <string_view>

namespace pare {

// Orders bytes so that equal ones meet, reading no further than their first difference.
struct ByContent {
  bool operator()(std::string_view a, std::string_view b) const {
    if (a.size() != b.size()) return a.size() < b.size();
    return a.data() != b.data() && a < b;
  }
};

}  // namespace pare
