// Zip files, which minizip writes.
#include <minizip/zip.h>

#include "runtime/base/archive.h"
#include "runtime/base/error.h"

namespace pare {
namespace {

// Lets minizip write a string as it would a file.
struct Sink {
  std::string file;
  size_t position = 0;

  static Sink& of(void* stream) { return *static_cast<Sink*>(stream); }

  static uLong write(void* /*opaque*/, void* stream, const void* bytes, uLong size) {
    Sink& sink = of(stream);
    sink.file.replace(sink.position, size, static_cast<const char*>(bytes), size);
    sink.position += size;
    return size;
  }

  static long seek(void* /*opaque*/, void* stream, ZPOS64_T offset, int origin) {
    of(stream).position = offset;
    return origin == ZLIB_FILEFUNC_SEEK_SET ? 0 : -1;
  }

  zlib_filefunc64_def functions() {
    return {.zopen64_file = [](void* opaque, const void*, int) { return opaque; },
            .zwrite_file = write,
            .ztell64_file = [](void*, void* stream) -> ZPOS64_T { return of(stream).position; },
            .zseek64_file = seek,
            .zclose_file = [](void*, void*) { return 0; },
            .zerror_file = [](void*, void*) { return 0; },
            .opaque = this};
  }
};

std::string pack(const std::map<std::string, std::string>& members, bool compresses) {
  constexpr uLong kNamesInUtf8 = 1 << 11;
  constexpr int kMemoryLevel = 8;
  Sink sink;
  zlib_filefunc64_def functions = sink.functions();
  zipFile zip = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions);
  bool is_sound = zip != nullptr;
  for (const auto& [name, bytes] : members) {
    const zip_fileinfo date{.tmz_date = {.tm_mday = 1}};
    is_sound =
        is_sound &&
        zipOpenNewFileInZip4(zip, name.c_str(), &date, nullptr, 0, nullptr, 0, nullptr,
                             compresses ? Z_DEFLATED : 0, compresses ? Z_BEST_SPEED : 0, 0,
                             -MAX_WBITS, kMemoryLevel, Z_DEFAULT_STRATEGY, nullptr, 0, 0,
                             kNamesInUtf8) == ZIP_OK &&
        zipWriteInFileInZip(zip, bytes.data(), static_cast<unsigned>(bytes.size())) == ZIP_OK;
  }
  is_sound = zipClose(zip, nullptr) == ZIP_OK && is_sound;
  require(is_sound, "cannot pack a zip file");
  return std::move(sink.file);
}

}  // namespace

std::string make_zip(const std::map<std::string, std::string>& members) {
  return pack(members, true);
}

std::string make_stored_zip(const std::map<std::string, std::string>& members) {
  return pack(members, false);
}

}  // namespace pare
