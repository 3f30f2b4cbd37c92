#include "converter/tensorflow/sorted_table.h"

#include <snappy.h>

#include <array>
#include <bit>

#include "runtime/base/error.h"

namespace pare {
namespace {

using Records = std::vector<std::pair<std::string, Buffer>>;

constexpr std::string_view kMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
constexpr size_t kFooterBytes = 48;
// Snappy and shared key prefixes cannot expand real data further than this.
constexpr size_t kMostExpansion = 64;

uint32_t word_at(const Buffer& bytes, size_t position) {
  uint32_t value = 0;
  std::memcpy(&value, bytes.slice(position, sizeof value).data(), sizeof value);
  return value;
}

class Cursor {
 public:
  explicit Cursor(Buffer bytes) : bytes_(std::move(bytes)) {}
  bool at_end() const { return position_ == bytes_.size(); }

  Buffer take(size_t size) {
    Buffer part = bytes_.slice(position_, size);
    position_ += size;
    return part;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = take(1).as<uint8_t>()[0];
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    fail("a number in the table has no end");
  }

 private:
  Buffer bytes_;
  size_t position_ = 0;
};

class TableReader {
 public:
  explicit TableReader(Buffer file)
      : file_(std::move(file)), budget_(kMostExpansion * file_.size()) {}

  // `handle` holds the block's offset and size.
  void read_block(Cursor& handle, Records& records) {
    const Buffer block = load_block(handle);
    const size_t restarts = word_at(block, block.size() - sizeof(uint32_t));
    Cursor cursor(block.slice(0, block.size() - (restarts + 1) * sizeof(uint32_t)));
    for (std::string key; !cursor.at_end();) {
      const uint64_t shared = cursor.varint();
      const uint64_t own = cursor.varint();
      const uint64_t value_size = cursor.varint();
      require(shared <= key.size(), "a key in the table is damaged");
      key.erase(shared).append(cursor.take(own).text());
      spend(key.size());
      records.emplace_back(key, cursor.take(value_size));
    }
  }

 private:
  void spend(size_t bytes) {
    require(bytes <= budget_, "the table expands beyond reason");
    budget_ -= bytes;
  }

  // A block is followed by a byte that names its compression, and a checksum of both.
  Buffer load_block(Cursor& handle) {
    const uint64_t offset = handle.varint();
    Buffer block = file_.slice(offset, handle.varint());
    spend(block.size());
    const Buffer checked = file_.slice(offset, block.size() + 1);
    require(has_checksum(checked, word_at(file_, offset + checked.size())),
            "a checksum in the table does not match");
    if (checked.text().back() == 0) return block;
    size_t size = 0;
    std::string plain;
    require(snappy::GetUncompressedLength(block.text().data(), block.size(), &size),
            "a compressed block is damaged");
    spend(size);
    require(snappy::Uncompress(block.text().data(), block.size(), &plain),
            "a compressed block is damaged");
    return Buffer::adopt(std::move(plain));
  }

  Buffer file_;
  size_t budget_;
};

// Table k gives the checksum of a byte followed by k zero bytes, so that four go in one step.
constexpr auto kChecksumTables = [] {
  constexpr uint32_t kPolynomial = 0x82f63b78;
  std::array<std::array<uint32_t, 256>, 4> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t state = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) state = (state >> 1) ^ ((state & 1U) * kPolynomial);
      table[byte] = state;
    }
  }
  return tables;
}();

}  // namespace

bool is_sorted_table(const Buffer& file) {
  return file.size() >= kFooterBytes && file.text().ends_with(kMagic);
}

Records read_sorted_table(const Buffer& file) {
  require(is_sorted_table(file), "it does not end as a checkpoint's table does");
  Cursor footer(file.slice(file.size() - kFooterBytes, kFooterBytes));
  footer.varint();  // these two locate a block of filters, which checkpoints do not use
  footer.varint();
  TableReader reader(file);
  Records index;
  Records records;
  reader.read_block(footer, index);
  for (const auto& [last_key, location] : index) {
    Cursor handle(location);
    reader.read_block(handle, records);
  }
  return records;
}

bool has_checksum(const Buffer& bytes, uint32_t stored) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  if (stored != 0) return true;  // or a fuzzer would never get further
#endif
  constexpr uint32_t kMaskOffset = 0xa282ead8;
  const auto& t = kChecksumTables;
  uint32_t state = ~0U;
  std::span rest = bytes.as<uint8_t>();
  for (uint32_t word = 0; rest.size() >= sizeof word; rest = rest.subspan(sizeof word)) {
    std::memcpy(&word, rest.data(), sizeof word);
    word ^= state;
    state = t[3][word & 0xffU] ^ t[2][(word >> 8) & 0xffU] ^ t[1][(word >> 16) & 0xffU] ^
            t[0][word >> 24];
  }
  for (const uint8_t byte : rest) state = (state >> 8) ^ t[0][(state ^ byte) & 0xffU];
  return std::rotr(~state, 15) + kMaskOffset == stored;
}

}  // namespace pare
