#pragma once

#include <string>

#include "runtime/base/buffer.h"

namespace pare {

// A text file as UTF-8 with \n line ends. UTF-16 needs its byte order mark; what is not valid
// UTF-8 is taken as Windows-1252. No-break spaces become spaces. Fails for a binary file.
std::string decode_text(const Buffer& file);

// Of ASCII letters only.
std::string lower_case(std::string text);

}  // namespace pare
