#include "training/data/plain_text.h"

#include <unicode/normalizer2.h>
#include <unicode/ucnv.h>
#include <unicode/utf8.h>

#include "runtime/base/error.h"

namespace pare {
namespace {

std::string in_form(const icu::Normalizer2* (*get_form)(UErrorCode&), std::string_view name) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* form = get_form(status);
  if (U_FAILURE(status)) throw std::bad_alloc();
  std::string result;
  return form->normalize(icu::UnicodeString::fromUTF8(name), status).toUTF8String(result);
}

}  // namespace

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string decode_text(const Buffer& file) {
  const char* bytes = file.text().data();
  const auto size = static_cast<int32_t>(file.size());
  UErrorCode status = U_ZERO_ERROR;
  const char* marked = ucnv_detectUnicodeSignature(bytes, size, nullptr, &status);
  std::string text;
  icu::UnicodeString(bytes, size, marked != nullptr ? marked : "UTF-8").toUTF8String(text);
  require(text.find('\0') == std::string::npos,
          "this is not a text, .npy or IDX file. Save it as UTF-8 text");
  text = replaced(replaced(text, "\uFEFF", ""), "\u00A0", " ");
  return replaced(replaced(text, "\r\n", "\n"), "\r", "\n");
}

std::string normalized(std::string_view name) {
  return in_form(icu::Normalizer2::getNFKCCasefoldInstance, name);
}

std::string composed(std::string_view name) {
  return in_form(icu::Normalizer2::getNFCInstance, name);
}

std::string with_unknown_letters(std::string_view name) {
  std::string result;
  for (const char byte : name) {
    if (U8_IS_SINGLE(byte)) result += byte;
    if (U8_IS_LEAD(byte)) result += kUnknownLetter;
  }
  return result;
}

}  // namespace pare
