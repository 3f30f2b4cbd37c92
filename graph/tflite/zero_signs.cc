#include "graph/tflite/zero_signs.h"

#include <algorithm>

#include "runtime/base/fingerprint.h"

namespace pare {
namespace {

// Per tensor: an EntryHeader, then one bit per zero in row-major order, the lowest bit first.
constexpr const char* kMetadataName = "pare.zero_signs.v1";
constexpr char kSignBit = '\x80';

struct EntryHeader {
  uint64_t fingerprint;
  uint64_t bytes;
};

// Calls visit(byte) for each zero, with the byte of `bytes` that holds its sign.
template <typename Visit>
void for_each_zero(const Array& values, std::string& bytes, const Visit& visit) {
  const std::vector<uint8_t> nonzero = find_nonzeros(values, false);
  const size_t size = size_of(values.type);
  for (size_t i = 0; i < nonzero.size(); ++i) {
    if (nonzero[i] == 0) visit(bytes[(i + 1) * size - 1]);
  }
}

std::string without_signs(const Array& values) {
  std::string bytes(values.data.text());
  for_each_zero(values, bytes, [](char& sign) { sign = 0; });
  return bytes;
}

}  // namespace

std::vector<uint8_t> find_nonzeros(const Array& values, bool by_bits) {
  const size_t size = size_of(values.type);
  const char last_bits = is_float(values.type) && !by_bits ? '\x7F' : '\xFF';
  const char* element = values.data.text().data();
  std::vector<uint8_t> result(values.size());
  for (uint8_t& nonzero : result) {
    int bits = element[size - 1] & last_bits;
    for (size_t i = 0; i + 1 < size; ++i) bits |= element[i];
    nonzero = bits != 0;
    element += size;
  }
  return result;
}

ZeroSigns ZeroSigns::take_from(Model& model) {
  ZeroSigns result;
  const Buffer* record = model.find_metadata(kMetadataName);
  for (std::string_view rest = record ? record->text() : ""; !rest.empty();) {
    EntryHeader header{};
    copy_bytes(&header, rest.data(), std::min(sizeof header, rest.size()));
    require(rest.size() >= sizeof header && header.bytes <= rest.size() - sizeof header,
            "the metadata '{}' is cut short. Make the file again from its source", kMetadataName);
    result.entries_.push_back(
        {header.fingerprint, std::string(rest.substr(sizeof header, header.bytes))});
    rest.remove_prefix(sizeof header + header.bytes);
  }
  std::erase_if(model.metadata, [](const Metadata& entry) { return entry.name == kMetadataName; });
  return result;
}

void ZeroSigns::store_in(Model& model) const {
  if (entries_.empty()) return;
  std::string record;
  for (const Entry& entry : entries_) {
    const EntryHeader header{entry.fingerprint, entry.bits.size()};
    record.append(reinterpret_cast<const char*>(&header), sizeof header).append(entry.bits);
  }
  model.set_metadata(kMetadataName, Buffer::adopt(std::move(record)));
}

size_t ZeroSigns::bytes_for(size_t zeros) {
  constexpr size_t kMetadataTables = 96;
  return kMetadataTables + sizeof(EntryHeader) + (zeros + 7) / 8;
}

void ZeroSigns::add(const Array& values) {
  std::string bytes(values.data.text());
  std::string bits;
  size_t count = 0;
  for_each_zero(values, bytes, [&](char sign) {
    if (count % 8 == 0) bits.push_back(0);
    if (sign != 0) bits.back() = static_cast<char>(bits.back() | 1 << count % 8);
    ++count;
  });
  entries_.push_back({fingerprint(without_signs(values)), std::move(bits)});
}

Array ZeroSigns::restore(const Array& values) {
  if (entries_.empty() || !is_float(values.type)) return values;
  std::string bytes = without_signs(values);
  const uint64_t print = fingerprint(bytes);
  const auto entry = std::ranges::find(entries_, print, &Entry::fingerprint);
  if (entry == entries_.end()) return values;
  size_t count = 0;
  for_each_zero(values, bytes, [&](char& sign) {
    if (count / 8 < entry->bits.size() && (entry->bits[count / 8] >> count % 8 & 1) != 0)
      sign = kSignBit;
    ++count;
  });
  // Tensors that differ only in these signs have an entry each, and equal ones share the last.
  if (std::ranges::count(entries_, print, &Entry::fingerprint) > 1) entries_.erase(entry);
  return {values.type, values.shape, Buffer::copy_of(bytes.data(), bytes.size())};
}

}  // namespace pare
