// The list of a zip file's members, which minizip reads.
#include <minizip/unzip.h>

#include "runtime/base/archive.h"
#include "runtime/base/error.h"

namespace pare {
namespace {

// Lets minizip read a buffer as it would a file.
struct Cursor {
  Buffer file;
  size_t position = 0;

  static Cursor& of(void* stream) { return *static_cast<Cursor*>(stream); }

  static uLong read(void* /*opaque*/, void* stream, void* target, uLong wanted) {
    Cursor& cursor = of(stream);
    const size_t size = std::min<size_t>(wanted, cursor.file.size() - cursor.position);
    copy_bytes(target, cursor.file.data() + cursor.position, size);
    cursor.position += size;
    return size;
  }

  static long seek(void* /*opaque*/, void* stream, ZPOS64_T offset, int origin) {
    Cursor& cursor = of(stream);
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += cursor.position;
    if (origin == ZLIB_FILEFUNC_SEEK_END) offset += cursor.file.size();
    if (offset > cursor.file.size()) return -1;
    cursor.position = offset;
    return 0;
  }

  zlib_filefunc64_def functions() {
    return {.zopen64_file = [](void* opaque, const void*, int) { return opaque; },
            .zread_file = read,
            .ztell64_file = [](void*, void* stream) -> ZPOS64_T { return of(stream).position; },
            .zseek64_file = seek,
            .zclose_file = [](void*, void*) { return 0; },
            .zerror_file = [](void*, void*) { return 1; },
            .opaque = this};
  }
};

void require_sound(bool is_sound) {
  require(is_sound, "this zip archive is damaged or cut short. Copy or save the file again");
}

ZipMember current_member(unzFile zip, const Buffer& file) {
  constexpr uLong kEncrypted = 1;
  unz_file_info64 entry{};
  require_sound(unzGetCurrentFileInfo64(zip, &entry, nullptr, 0, nullptr, 0, nullptr, 0) == UNZ_OK);
  std::string name(entry.size_filename, 0);
  unzGetCurrentFileInfo64(zip, nullptr, name.data(), name.size(), nullptr, 0, nullptr, 0);
  const bool deflated = entry.compression_method == Z_DEFLATED;
  require((entry.flag & kEncrypted) == 0 && (deflated || entry.compression_method == 0),
          "'{}' is encrypted or packed in an unusual way. Unpack the archive first", name);
  require_sound(unzOpenCurrentFile2(zip, nullptr, nullptr, /*raw=*/1) == UNZ_OK);
  return {name, file.slice(unzGetCurrentFileZStreamPos64(zip), entry.compressed_size), deflated,
          static_cast<uint32_t>(entry.crc)};
}

}  // namespace

bool is_zip(const Buffer& file) {
  return file.text().starts_with("PK\x03\x04") || file.text().starts_with("PK\x05\x06");
}

std::vector<ZipMember> list_zip(const Buffer& file) {
  Cursor cursor{file};
  zlib_filefunc64_def functions = cursor.functions();
  const std::unique_ptr<void, int (*)(unzFile)> zip(unzOpen2_64("", &functions), unzClose);
  unz_global_info64 directory{};
  require_sound(zip != nullptr && unzGetGlobalInfo64(zip.get(), &directory) == UNZ_OK);
  std::vector<ZipMember> members;
  for (ZPOS64_T i = 0; i < directory.number_entry; ++i) {
    require_sound((i == 0 ? unzGoToFirstFile(zip.get()) : unzGoToNextFile(zip.get())) == UNZ_OK);
    members.push_back(current_member(zip.get(), file));
  }
  return members;
}

}  // namespace pare
