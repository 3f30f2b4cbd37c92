#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pare {

// Changes only ASCII letters.
std::string lowercase(std::string_view text);

// Keeps empty pieces, except that empty text gives none.
std::vector<std::string> split(std::string_view text, char separator);
// Whether `name` is among the words of `list`, which has spaces between them.
bool is_one_of(std::string_view name, std::string_view list);
std::string_view trim(std::string_view text);
// Joins at most `most` items, and says how many more there are.
std::string join(const std::vector<std::string>& items, std::string_view separator = ", ",
                 size_t most = std::string::npos);

// Whether `pattern` occurs in `name`. With * or ? in it, it must match the whole name.
bool matches_pattern(const std::string& name, const std::string& pattern);

// " Did you mean a, b?" for the candidates nearest to `typed`, or nothing if none is near.
std::string suggest(std::string_view typed, const std::vector<std::string>& candidates);

}  // namespace pare
