#pragma once

#include <string>

#include "runtime/base/buffer.h"

namespace pare {

// U+FFFD, which stands for each byte that could not be decoded.
inline constexpr std::string_view kUnknownLetter = "\uFFFD";

// With `to` for each occurrence of `from`, which must not be empty.
std::string replaced(std::string_view text, std::string_view from, std::string_view to);

// A text file as UTF-8 with \n line ends, and with spaces for no-break spaces. The file is UTF-8
// unless its byte order mark says otherwise. Fails for a binary file.
std::string decode_text(const Buffer& file);

// The one spelling of all names that look the same but for case: Unicode's NFKC_Casefold. macOS
// stores accents apart from their letters and other systems do not, so the bytes may differ.
std::string normalized(std::string_view name);
// Only joins accents to their letters, and keeps the case: Unicode's NFC.
std::string composed(std::string_view name);

// The name as `decode_text` gives it from a file in a one-byte code page, such as Windows-1252:
// with kUnknownLetter for each letter outside ASCII.
std::string with_unknown_letters(std::string_view name);

}  // namespace pare
