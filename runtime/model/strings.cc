#include "runtime/model/strings.h"

namespace pare {

Array unpack_strings(const Buffer& stored, const Shape& shape) {
  const auto word = [&](int64_t index) {
    int32_t value = 0;
    copy_bytes(&value, stored.slice(index * sizeof value, sizeof value).data(), sizeof value);
    return value;
  };
  const int32_t count = word(0);
  require(count == element_count(shape), "a tensor of shape {} holds {} strings", to_string(shape),
          count);
  std::vector<std::string_view> texts;
  for (int64_t i = 1; i <= count; ++i) {
    require(word(i) >= 0 && word(i) <= word(i + 1), "a tensor's strings are out of order");
    texts.push_back(stored.slice(word(i), word(i + 1) - word(i)).text());
  }
  return Array::of_strings(shape, texts);
}

Buffer pack_strings(std::span<const std::string_view> texts) {
  std::vector<int32_t> header = {to_dimension(std::ssize(texts))};
  int64_t offset = (std::ssize(texts) + 2) * int64_t{sizeof(int32_t)};
  header.push_back(to_dimension(offset));
  for (const std::string_view text : texts)
    header.push_back(to_dimension(offset += std::ssize(text)));
  std::string stored(Buffer::adopt(std::move(header)).text());
  for (const std::string_view text : texts) stored += text;
  return Buffer::adopt(std::move(stored));
}

}  // namespace pare
