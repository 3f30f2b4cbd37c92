#include "runtime/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>

#include "runtime/base/error.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  int number() const { return number_; }

 private:
  int number_;
};

// Holds back Ctrl-C and its like, so that they cannot strand a temporary file.
class DeferredSignals {
 public:
  DeferredSignals() {
    sigset_t deferred;
    sigemptyset(&deferred);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&deferred, signal);
    pthread_sigmask(SIG_BLOCK, &deferred, &before_);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

std::string last_error() { return std::generic_category().message(errno); }

[[noreturn]] void fail_to_write(const std::string& path, const std::string& cause) {
  fail("{}: cannot write: {}. Choose a path in a writable folder with free space", path, cause);
}

bool write_parts(int descriptor, std::initializer_list<std::string_view> parts) {
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const ssize_t written = write(descriptor, rest.data(), rest.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) rest.remove_prefix(written);
    }
  }
  return true;
}

// Follows links, so that renaming replaces the file and not the link.
fs::path destination_of(const std::string& path) {
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? fs::path(path) : resolved;
}

}  // namespace

Buffer map_file(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (file.number() < 0 || fstat(file.number(), &status) != 0) {
    fail("cannot open: {}. Check the path", last_error());
  }
  require(!S_ISDIR(status.st_mode), "this is a folder. Name a file");
  require(S_ISREG(status.st_mode), "this is not a regular file. Save the data to a file first");
  const auto size = static_cast<size_t>(status.st_size);
  require(size > 0, "the file is empty. Export or download it again");
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (address == MAP_FAILED) fail("cannot map {} bytes: {}", size, last_error());
  return {std::shared_ptr<void>(address, [size](void* start) { munmap(start, size); }), address,
          size};
}

void release_pages(const Buffer& mapped) {
  const size_t lead = reinterpret_cast<uintptr_t>(mapped.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(mapped.data()) - lead, mapped.size() + lead, MADV_DONTNEED);
}

void make_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail_to_write(path, error.message());
}

void require_writable(const std::string& path) {
  std::error_code ignored;
  const fs::path destination = destination_of(path);
  if (path.empty()) fail("the output path is empty. Name a file");
  if (fs::is_directory(destination, ignored)) fail_to_write(path, "it is a folder");
  if (fs::is_other(destination, ignored)) return;
  if (access(destination.parent_path().c_str(), W_OK) != 0) fail_to_write(path, last_error());
}

void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  require_writable(path);
  const fs::path destination = destination_of(path);
  if (std::error_code ignored; fs::is_other(path, ignored)) {  // /dev/null must not be replaced
    const Descriptor device(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!write_parts(device.number(), parts)) fail_to_write(path, last_error());
    return;
  }
  const DeferredSignals deferred;
  const fs::path temporary = destination.parent_path() / fmt::format(".pare-{}.tmp", gettid());
  const Descriptor file(
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (file.number() < 0 || !write_parts(file.number(), parts) ||
      rename(temporary.c_str(), destination.c_str()) != 0) {
    const std::string cause = last_error();
    unlink(temporary.c_str());
    fail_to_write(path, cause);
  }
}

}  // namespace pare
