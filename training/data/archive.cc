#include "training/data/archive.h"

#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#include <cstdlib>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "training/data/bytes.h"

namespace pare {
namespace {

constexpr size_t kChunkBytes = 1 << 20;
constexpr std::string_view kGzipMagic = "\x1F\x8B";

class TemporaryFile {
 public:
  TemporaryFile() {
    const char* folder = std::getenv("TMPDIR");
    folder_ = folder != nullptr && *folder != 0 ? folder : "/tmp";
    std::string path = folder_ + "/pare-XXXXXX";
    descriptor_ = mkstemp(path.data());
    check(descriptor_ >= 0);
    unlink(path.c_str());
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { close(descriptor_); }

  void append(std::span<const Bytef> bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      check(written > 0);
      bytes = bytes.subspan(written);
    }
  }
  Buffer map() const { return map_file(fmt::format("/proc/self/fd/{}", descriptor_)); }

 private:
  void check(bool done) const {
    require(done, "cannot unpack it in {}: {}. Set TMPDIR to a folder with room", folder_,
            std::strerror(errno));
  }

  std::string folder_;
  int descriptor_;
};

// `window_bits` selects the framing, as for inflateInit2.
Buffer inflated(const Buffer& packed, Backing backing, int window_bits) {
  z_stream stream{};
  if (inflateInit2(&stream, window_bits) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  const TemporaryFile file;
  std::vector<Bytef> chunk(kChunkBytes);
  for (size_t at = 0;;) {
    const Buffer piece = packed.slice(at, std::min(packed.size() - at, kChunkBytes));
    stream.next_in = piece.as<Bytef>().data();
    stream.avail_in = piece.size();
    stream.next_out = chunk.data();
    stream.avail_out = chunk.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    require(status == Z_OK || status == Z_STREAM_END,
            "its compressed data is damaged or cut short. Copy or save the file again");
    file.append({chunk.data(), stream.next_out});
    at += piece.size() - stream.avail_in;
    if (backing == Backing::kMappedFile) release_pages(packed);
    if (status != Z_STREAM_END) continue;
    // Parallel compressors write several gzip streams, one after the other.
    if (!packed.text().substr(at).starts_with(kGzipMagic)) return file.map();
    inflateReset(&stream);
  }
}

// A 32-bit field of all ones stands for the next 64-bit value in the entry's zip64 record.
void widen_fields(const Buffer& extra, std::initializer_list<uint64_t*> fields) {
  constexpr uint16_t kZip64Record = 1;
  for (size_t at = 0; at + 4 <= extra.size(); at += 4 + read_field<uint16_t>(extra, at + 2)) {
    if (read_field<uint16_t>(extra, at) != kZip64Record) continue;
    size_t next = at + 4;
    for (uint64_t* field : fields) {
      if (*field == UINT32_MAX) *field = read_field<uint64_t>(extra, std::exchange(next, next + 8));
    }
  }
}

size_t directory_start(const Buffer& file) {
  constexpr size_t kLongestTail = 22 + UINT16_MAX;
  constexpr size_t kLocatorBytes = 20;
  const size_t earliest = file.size() - std::min(file.size(), kLongestTail);
  const size_t found = file.text().substr(earliest).rfind("PK\x05\x06");
  require(found != std::string_view::npos,
          "this archive is cut short. Copy or save the file again");
  const size_t end = earliest + found;
  if (end >= kLocatorBytes && file.slice(end - kLocatorBytes, 4).text() == "PK\x06\x07")
    return read_field<uint64_t>(file, read_field<uint64_t>(file, end - kLocatorBytes + 8) + 48);
  return read_field<uint32_t>(file, end + 16);
}

}  // namespace

Buffer gunzip(const Buffer& file, Backing backing) {
  constexpr int kGzipFraming = 16;
  return file.text().starts_with(kGzipMagic) ? inflated(file, backing, MAX_WBITS + kGzipFraming)
                                             : file;
}

Buffer ZipMember::contents(Backing backing) const {
  Buffer plain = deflated ? inflated(stored, backing, -MAX_WBITS) : stored;
  uLong sum = 0;
  for (size_t at = 0; at < plain.size(); at += kChunkBytes) {
    sum = crc32_z(sum, &plain.as<Bytef>()[at], std::min(plain.size() - at, kChunkBytes));
    if (deflated || backing == Backing::kMappedFile) release_pages(plain);
  }
  require(sum == checksum, "its checksum is wrong. Copy or save the file again");
  return plain;
}

bool is_zip(const Buffer& file) { return file.text().starts_with("PK"); }

std::vector<ZipMember> list_zip(const Buffer& file) {
  constexpr size_t kEntryBytes = 46;
  constexpr size_t kLocalHeaderBytes = 30;
  const auto short_at = [&](size_t at) -> size_t { return read_field<uint16_t>(file, at); };
  std::vector<ZipMember> members;
  for (size_t entry = directory_start(file); file.slice(entry, 4).text() == "PK\x01\x02";) {
    const size_t method = short_at(entry + 10);
    const Buffer name = file.slice(entry + kEntryBytes, short_at(entry + 28));
    const Buffer extra = file.slice(entry + kEntryBytes + name.size(), short_at(entry + 30));
    const bool encrypted = (short_at(entry + 8) & 1) != 0;
    require(!encrypted && (method == 0 || method == Z_DEFLATED),
            "'{}' is encrypted or packed in an unusual way. Save the file with numpy.savez",
            name.text());
    uint64_t stored_size = read_field<uint32_t>(file, entry + 20);
    uint64_t plain_size = read_field<uint32_t>(file, entry + 24);
    uint64_t header = read_field<uint32_t>(file, entry + 42);
    widen_fields(extra, {&plain_size, &stored_size, &header});
    const size_t start = header + kLocalHeaderBytes + short_at(header + 26) + short_at(header + 28);
    members.push_back({std::string(name.text()), file.slice(start, stored_size),
                       method == Z_DEFLATED, read_field<uint32_t>(file, entry + 16)});
    entry += kEntryBytes + name.size() + extra.size() + short_at(entry + 32);
  }
  return members;
}

}  // namespace pare
