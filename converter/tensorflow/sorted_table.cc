#include "converter/tensorflow/sorted_table.h"

#include <google/protobuf/io/coded_stream.h>
#include <isa-l/crc.h>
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
    constexpr size_t kLongestVarint = 10;
    const std::span rest = bytes_.as<uint8_t>().subspan(position_);
    google::protobuf::io::CodedInputStream stream(
        rest.data(), static_cast<int>(std::min(rest.size(), kLongestVarint)));
    uint64_t value = 0;
    require(stream.ReadVarint64(&value), "a number in the table has no end");
    position_ += stream.CurrentPosition();
    return value;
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
  // The library counts bytes in an int.
  constexpr size_t kMostAtOnce = 1 << 30;
  uint32_t state = ~0U;
  for (size_t done = 0; done < bytes.size(); done += kMostAtOnce) {
    state = crc32_iscsi(const_cast<uint8_t*>(bytes.as<uint8_t>().data()) + done,
                        static_cast<int>(std::min(bytes.size() - done, kMostAtOnce)), state);
  }
  return std::rotr(~state, 15) + kMaskOffset == stored;
}

}  // namespace pare
