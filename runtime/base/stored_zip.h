#pragma once

#include <map>
#include <string>

namespace pare {

// As `make_zip`, but the members are not compressed.
std::string make_stored_zip(const std::map<std::string, std::string>& members);

}  // namespace pare
