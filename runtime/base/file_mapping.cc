#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <list>
#include <mutex>

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"

namespace pare {
namespace {

FileStamp stamp_of(const struct stat& status) {
  return {status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
}

struct Mapping {
  std::string path;
  FileStamp stamp;
  std::string complaint;
  const void* start;

  bool holds(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start) <
           static_cast<uintptr_t>(stamp.size);
  }
  // If another file has taken the name, the mapped one lives on as it was.
  bool has_changed() const {
    const FileStamp now = FileStamp::of(path);
    return now.device == stamp.device && now.inode == stamp.inode && now != stamp;
  }
};

struct Mappings {
  // No mapped byte is read while it is held, so the handler of SIGBUS may take it too.
  std::mutex mutex;
  std::list<Mapping> open;
  // About a file that had changed when its mapping ended.
  std::string complaint;
};

// Never destroyed, since static buffers may be released after it would be.
Mappings& mappings() {
  static auto* const all = new Mappings;
  return *all;
}

const Mapping* mapping_at(const void* address) {
  const std::scoped_lock lock(mappings().mutex);
  for (const Mapping& mapping : mappings().open) {
    if (mapping.holds(address)) return &mapping;
  }
  return nullptr;
}

}  // namespace

FileStamp FileStamp::of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? stamp_of(status) : FileStamp();
}

Buffer map_file(const std::string& path) {
  size_of_input(path);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (file.number() < 0 || fstat(file.number(), &status) != 0)
    fail("cannot open: {}. Check the path", last_error());
  const FileStamp stamp = stamp_of(status);
  const auto size = static_cast<size_t>(stamp.size);
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (address == MAP_FAILED) fail("cannot map {} bytes: {}", size, last_error());
  Mappings& all = mappings();
  std::unique_lock lock(all.mutex);
  all.open.push_front({path, stamp, fmt::format("{}: {}", path, kFileChanged), address});
  const auto unmap = [&all, size, mapping = all.open.begin()](void* start) {
    const std::scoped_lock unmapping(all.mutex);
    if (mapping->has_changed()) all.complaint = std::move(mapping->complaint);
    all.open.erase(mapping);
    munmap(start, size);
  };
  lock.unlock();
  return {std::shared_ptr<void>(address, unmap), address, size};
}

void require_inputs_unchanged() {
  Mappings& all = mappings();
  const std::scoped_lock lock(all.mutex);
  require(all.complaint.empty(), "{}", all.complaint);
  for (const Mapping& mapping : all.open) require(!mapping.has_changed(), "{}", mapping.complaint);
}

const char* explain_bus_error(const void* address) {
  const Mapping* mapping = mapping_at(address);
  return mapping != nullptr ? mapping->complaint.c_str() : nullptr;
}

void release_pages(const Buffer& mapped) {
  if (mapping_at(mapped.data()) == nullptr) return;
  const size_t lead = reinterpret_cast<uintptr_t>(mapped.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(mapped.data()) - lead, mapped.size() + lead, MADV_DONTNEED);
}

}  // namespace pare
