#include "runtime/base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace pare {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (letter != b[j])});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

}  // namespace

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    pieces.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

bool is_one_of(std::string_view name, std::string_view list) {
  for (size_t at = list.find(name); !name.empty() && at != std::string_view::npos;
       at = list.find(name, at + 1)) {
    const size_t end = at + name.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' '))
      return name.find(' ') == std::string_view::npos;
  }
  return false;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t start = text.find_first_not_of(kSpace);
  if (start == std::string_view::npos) return {};
  return text.substr(start, text.find_last_not_of(kSpace) - start + 1);
}

std::string join(const std::vector<std::string>& items, std::string_view separator, size_t most) {
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), most); ++i) {
    if (i > 0) text += separator;
    text += items[i];
  }
  if (items.size() > most) text += fmt::format(" and {} more", items.size() - most);
  return text;
}

std::string suggest(std::string_view typed, const std::vector<std::string>& candidates) {
  constexpr size_t kMostSuggestions = 3;
  constexpr size_t kLongestCompared = 256;
  const std::string wanted = lowercase(typed.substr(0, kLongestCompared));
  const size_t tolerance = 1 + wanted.size() / 3;
  std::vector<std::pair<size_t, const std::string*>> near;
  for (const std::string& candidate : candidates) {
    const std::string name = lowercase(std::string_view(candidate).substr(0, kLongestCompared));
    // People often type only the last part of a scoped name.
    const std::string_view last = std::string_view(name).substr(name.rfind('/') + 1);
    size_t distance = std::min(edit_distance(wanted, name), edit_distance(wanted, last) + 1);
    if (name.find(wanted) != std::string::npos) distance = std::min(distance, tolerance);
    if (distance <= tolerance) near.emplace_back(distance, &candidate);
  }
  std::ranges::stable_sort(near, {}, [](const auto& match) { return match.first; });
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(near.size(), kMostSuggestions); ++i) {
    names.push_back(fmt::format("'{}'", *near[i].second));
  }
  return names.empty() ? "" : fmt::format(" Did you mean {}?", join(names, " or "));
}

}  // namespace pare
