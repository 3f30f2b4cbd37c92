#pragma once

#include <string>

#include "runtime/base/buffer.h"

namespace pare {

// A text file as UTF-8 with \n line ends. UTF-16 needs its byte order mark; what is not valid
// UTF-8 is taken as Windows-1252. No-break spaces become spaces. Fails for a binary file.
std::string decode_text(const Buffer& file);

// Of ASCII letters only.
std::string lower_case(std::string text);
// Lower case, with Latin letters bare of accents. macOS stores those apart from their letters, and
// other systems do not, so the same name can differ in its bytes.
std::string folded(std::string_view text);

}  // namespace pare
