// Reading files. file_output.cc writes them.
#include "runtime/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <list>
#include <mutex>

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"

namespace pare {
namespace {

constexpr std::string_view kChanged =
    "the file was changed while it was being read. Run the command again once it is complete";

FileStamp stamp_of(const struct stat& status) {
  return {status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
          status.st_mtim.tv_nsec};
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
int open_input(const std::string& path) {
  return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

FileStamp require_regular(const Descriptor& file) {
  struct stat status {};
  if (file.number() < 0 || fstat(file.number(), &status) != 0)
    fail("cannot open: {}. Check the path", last_error());
  require(!S_ISDIR(status.st_mode), "this is a folder. Name a file");
  require(S_ISREG(status.st_mode), "this is not a regular file. Save the data to a file first");
  require(status.st_size > 0, "the file is empty. Export or download it again");
  return stamp_of(status);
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

Buffer read_file(const std::string& path, size_t most_bytes) {
  const Descriptor file(open_input(path));
  const FileStamp stamp = require_regular(file);
  require(std::cmp_less_equal(stamp.size, most_bytes), "it has {} bytes, and the limit is {}",
          stamp.size, most_bytes);
  AlignedBytes bytes(stamp.size);
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = read(file.number(), bytes.data() + done, bytes.size() - done);
    if (count < 0 && errno != EINTR) fail("cannot read: {}", last_error());
    require(count != 0, "{}", kChanged);
    if (count > 0) done += count;
  }
  require(require_regular(file) == stamp, "{}", kChanged);
  return std::move(bytes).freeze();
}

Buffer map_file(const std::string& path) {
  const Descriptor file(open_input(path));
  const FileStamp stamp = require_regular(file);
  const auto size = static_cast<size_t>(stamp.size);
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (address == MAP_FAILED) fail("cannot map {} bytes: {}", size, last_error());
  Mappings& all = mappings();
  std::unique_lock lock(all.mutex);
  all.open.push_front({path, stamp, fmt::format("{}: {}", path, kChanged), address});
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
