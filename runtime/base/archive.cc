#include "runtime/base/archive.h"

#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#include <cstdlib>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"

namespace pare {
namespace {

constexpr size_t kPieceBytes = 1 << 20;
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

  void require_room(size_t bytes) const {
    // Other programs need the disk too.
    constexpr double kUsableShare = 0.9;
    struct statvfs disk {};
    rlimit file_size{};
    check(fstatvfs(descriptor_, &disk) == 0 && getrlimit(RLIMIT_FSIZE, &file_size) == 0);
    const auto free = static_cast<double>(disk.f_bavail) * static_cast<double>(disk.f_frsize);
    const size_t room =
        std::min<size_t>(static_cast<size_t>(kUsableShare * free), file_size.rlim_cur);
    require(
        bytes <= room,
        "it would unpack to {} bytes, and {} has room for {}. Unpack it yourself, or set TMPDIR "
        "to a folder with more room",
        bytes, folder_, room);
  }
  void append(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      check(written > 0);
      bytes.remove_prefix(written);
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

}  // namespace

class Unpacker::Inflater {
 public:
  // `window_bits` selects the framing, as for inflateInit2.
  explicit Inflater(int window_bits) {
    if (inflateInit2(&stream_, window_bits) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  // Reads `packed` from `position` on, and moves that.
  Buffer next_piece(const Buffer& packed, size_t& position) {
    if (has_ended_) return {};
    AlignedBytes piece(kPieceBytes);
    stream_.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream_.avail_out = kPieceBytes;
    while (!has_ended_ && stream_.avail_out > 0) {
      const Buffer part = packed.slice(position, std::min(packed.size() - position, kPieceBytes));
      stream_.next_in = part.as<Bytef>().data();
      stream_.avail_in = part.size();
      const int status = inflate(&stream_, Z_NO_FLUSH);
      require(status == Z_OK || status == Z_STREAM_END,
              "its compressed data is damaged or cut short. Copy or save the file again");
      position += part.size() - stream_.avail_in;
      if (status != Z_STREAM_END) continue;
      // Parallel compressors write several gzip streams, one after the other.
      has_ended_ = !packed.text().substr(position).starts_with(kGzipMagic);
      inflateReset(&stream_);
    }
    return std::move(piece).freeze().slice(0, kPieceBytes - stream_.avail_out);
  }

 private:
  z_stream stream_{};
  bool has_ended_ = false;
};

Unpacker::Unpacker(Buffer packed, std::shared_ptr<Inflater> inflater,
                   std::optional<uint32_t> checksum)
    : packed_(std::move(packed)), inflater_(std::move(inflater)), checksum_(checksum) {
  advance();
}

Unpacker Unpacker::of_gzip(const Buffer& file) {
  constexpr int kGzipFraming = 16;
  return {file, std::make_shared<Inflater>(MAX_WBITS + kGzipFraming), std::nullopt};
}

Unpacker Unpacker::of(const ZipMember& member) {
  return {member.stored, member.deflated ? std::make_shared<Inflater>(-MAX_WBITS) : nullptr,
          member.checksum};
}

void Unpacker::advance() {
  release_pages(packed_);
  if (inflater_) {
    piece_ = inflater_->next_piece(packed_, position_);
  } else {
    piece_ = packed_.slice(position_, std::min(packed_.size() - position_, kPieceBytes));
    position_ += piece_.size();
  }
  if (!checksum_) return;
  if (piece_.empty()) {
    require(sum_so_far_ == checksum_, "its checksum is wrong. Copy or save the file again");
  } else {
    sum_so_far_ = crc32_z(sum_so_far_, piece_.as<Bytef>().data(), piece_.size());
  }
}

Buffer Unpacker::to_memory(size_t most_bytes) && {
  std::string all;
  for (; !piece_.empty(); advance()) {
    require(piece_.size() <= most_bytes - all.size(),
            "it unpacks to more than {} bytes, which is too large", most_bytes);
    all += piece_.text();
  }
  return Buffer::adopt(std::move(all));
}

Buffer Unpacker::to_disk(size_t bytes) && {
  if (!inflater_) {
    while (!piece_.empty()) advance();
    return packed_;
  }
  const TemporaryFile file;
  file.require_room(bytes);
  for (size_t written = 0; !piece_.empty(); advance()) {
    written += piece_.size();
    require(written <= bytes,
            "it unpacks to more than the {} bytes that its header gives. Save the file again",
            bytes);
    file.append(piece_.text());
  }
  return file.map();
}

Buffer ZipMember::contents() const { return Unpacker::of(*this).to_memory(limits::kTensorBytes); }

bool is_gzip(const Buffer& file) { return file.text().starts_with(kGzipMagic); }

}  // namespace pare
