#include "training/data/plain_text.h"

#include <iconv.h>

#include <optional>

#include "runtime/base/error.h"

namespace pare {
namespace {

std::optional<std::string> to_utf8(std::string source, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(source.size() * 3, 0);
  char* from = source.data();
  char* to = text.data();
  size_t unread = source.size();
  size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return unread == 0 ? std::optional(text) : std::nullopt;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

}  // namespace

std::string decode_text(const Buffer& file) {
  const std::string raw(file.text());
  const bool wide = raw.starts_with("\xFF\xFE") || raw.starts_with("\xFE\xFF");
  std::optional<std::string> text = to_utf8(raw, wide ? "UTF-16" : "UTF-8");
  if (!text && !wide) text = to_utf8(raw, "WINDOWS-1252");
  if (!text || text->find('\0') != std::string::npos)
    fail("this is not a text, .npy or IDX file. Save it as UTF-8 text");
  const std::string unmarked = replaced(replaced(*text, "\xEF\xBB\xBF", ""), "\xC2\xA0", " ");
  return replaced(replaced(unmarked, "\r\n", "\n"), "\r", "\n");
}

std::string lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return text;
}

std::string folded(std::string_view text) {
  // The base letters of U+00C0 to U+017F, with a dot for those that have none.
  constexpr std::string_view kBases =
      "aaaaaa.ceeeeiiii.nooooo..uuuuy..aaaaaa.ceeeeiiii.nooooo..uuuuy.y"
      "aaaaaaccccccccdd..eeeeeeeeeegggggggghh..iiiiiiiii...jjkk.llllll."
      "...nnnnnn...oooooo..rrrrrrsssssssstttt..uuuuuuuuuuuuwwyyyzzzzzz.";
  constexpr unsigned kFirstAccented = 0xC0;
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto lead = static_cast<uint8_t>(text[i]);
    const bool is_pair = (lead & 0xE0) == 0xC0 && i + 1 < text.size();
    const unsigned code = is_pair ? (lead & 0x1FU) << 6 | (text[i + 1] & 0x3FU) : 0;
    const size_t index = code - kFirstAccented;
    if (code >= 0x300 && code < 0x370) {  // a combining accent
      ++i;
    } else if (index < kBases.size() && kBases[index] != '.') {
      result += kBases[index];
      ++i;
    } else {
      result += text[i];
    }
  }
  return lower_case(result);
}

}  // namespace pare
