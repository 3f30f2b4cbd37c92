#include "runtime/ops/custom_options.h"

#include <flatbuffers/flexbuffers.h>

#include <cmath>

namespace pare {

CustomOptions::CustomOptions(const Node& node) {
  // A copy, since the reader needs an alignment that the file does not promise.
  const Buffer copy = Buffer::copy_of(node.custom_options.data(), node.custom_options.size());
  const std::span bytes = copy.as<uint8_t>();
  std::vector<uint8_t> visited;
  require(!bytes.empty() && flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited),
          "its options are not a valid flexbuffer");
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes.data(), bytes.size()).AsMap();
  require(map.Keys().size() == map.Values().size(), "its options are not a valid map");
  for (size_t i = 0; i < map.size(); ++i) {
    const flexbuffers::Reference value = map.Values()[i];
    // The verifier does not check that keys end inside the buffer.
    const char* key = map.Keys()[i].AsKey();
    const std::string_view rest =
        copy.text().substr(std::min<size_t>(key - copy.text().data(), copy.size()));
    if (value.IsNumeric() || value.IsBool())
      numbers_[std::string(rest.substr(0, rest.find('\0')))] = value.AsDouble();
  }
}

float CustomOptions::real(const std::string& key) const {
  const auto found = numbers_.find(key);
  require(found != numbers_.end() && std::abs(found->second) <= INT32_MAX,
          "its option '{}' is missing or out of range", key);
  return static_cast<float>(found->second);
}

int32_t CustomOptions::integer(const std::string& key, std::optional<int32_t> fallback) const {
  if (fallback && !numbers_.contains(key)) return *fallback;
  real(key);
  return static_cast<int32_t>(numbers_.at(key));
}

}  // namespace pare
