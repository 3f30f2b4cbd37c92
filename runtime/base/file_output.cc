#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <atomic>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <optional>

#include "runtime/base/descriptor.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"

namespace pare {
namespace {

namespace fs = std::filesystem;
using Parts = std::initializer_list<std::string_view>;

constexpr mode_t kOwnerOnly = 0600;
constexpr mode_t kAsUmaskAllows = 0666;

std::atomic<bool> standard_output_taken = false;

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

[[noreturn]] void fail_to_write(const std::string& path, const std::string& cause) {
  fail("{}: cannot write: {}. Choose a path in a writable folder with free space", path, cause);
}

bool write_parts(int descriptor, Parts parts) {
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const ssize_t written = write(descriptor, rest.data(), rest.size());
      if (written >= 0) {
        rest.remove_prefix(written);
      } else if (errno == EAGAIN) {  // a full pipe that its owner made non-blocking
        pollfd pipe{descriptor, POLLOUT};
        poll(&pipe, 1, -1);
      } else if (errno != EINTR) {
        return false;
      }
    }
  }
  return true;
}

// Where the bytes for a path go.
struct Destination {
  // At the end of all links. It need not exist.
  fs::path file;
  // Set if this process has it open already. Writing there keeps what a log holds.
  std::optional<int> descriptor;
  std::optional<struct stat> existing;

  bool is_open_as(int number) const {
    struct stat status {};
    return existing && fstat(number, &status) == 0 && status.st_dev == existing->st_dev &&
           status.st_ino == existing->st_ino;
  }
  bool is_folder() const { return existing && S_ISDIR(existing->st_mode); }
  bool is_stream() const {
    return descriptor || (existing && !S_ISREG(existing->st_mode) && !is_folder());
  }
};

// The N of /dev/fd/N and /proc/self/fd/N.
std::optional<int> descriptor_named(const fs::path& path) {
  std::error_code ignored;
  const std::string name = path.filename();
  int number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error != std::errc() || end != name.data() + name.size()) return std::nullopt;
  const fs::path folder = fs::canonical(path.parent_path(), ignored);
  if (folder.empty() || folder != fs::canonical("/proc/self/fd", ignored)) return std::nullopt;
  return number;
}

Destination destination_of(const std::string& path) {
  require(!path.empty(), "the output path is empty. Name a file");
  std::error_code ignored;
  Destination destination{fs::absolute(path, ignored)};
  // This also refuses a circle of links, and a link that the system does not let us follow.
  if (struct stat status{}; stat(path.c_str(), &status) == 0) {
    destination.existing = status;
  } else if (errno != ENOENT) {
    fail_to_write(path, last_error());
  }
  fs::path& file = destination.file;
  while (!descriptor_named(file) && fs::is_symlink(file, ignored))
    file = file.parent_path() / fs::read_symlink(file, ignored);
  destination.descriptor = descriptor_named(file);
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
    if (!destination.descriptor && destination.is_open_as(number)) destination.descriptor = number;
  }
  return destination;
}

Destination writable_destination(const std::string& path) {
  Destination destination = destination_of(path);
  if (destination.is_folder()) fail_to_write(path, "it is a folder");
  if (destination.descriptor) {
    const int flags = fcntl(*destination.descriptor, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
      fail_to_write(path, "it is not open for writing");
  }
  if (!destination.is_stream() && access(destination.file.parent_path().c_str(), W_OK) != 0)
    fail_to_write(path, last_error());
  // A terminal or /dev/null keeps nothing that other text could spoil.
  if (destination.is_open_as(STDOUT_FILENO) && !S_ISCHR(destination.existing->st_mode))
    standard_output_taken = true;
  return destination;
}

// Gives an open file the owner, mode and access control list of the one that it replaces.
bool copy_permissions(const fs::path& from, const struct stat& old, int file) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  constexpr size_t kLongestList = 1 << 16;
  const bool keeps_group =
      fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, -1, old.st_gid) == 0;
  fremovexattr(file, kAccessList);  // what it inherited from the folder
  // What the old group was allowed is not for ours.
  if (!keeps_group) return fchmod(file, old.st_mode & (S_IRWXU | S_IRWXO)) == 0;
  std::string list(kLongestList, 0);
  const ssize_t size = getxattr(from.c_str(), kAccessList, list.data(), list.size());
  if (size > 0 && fsetxattr(file, kAccessList, list.data(), size, 0) != 0) return false;
  // FAT and some network file systems have no modes, and refuse to set one.
  return fchmod(file, old.st_mode & ALLPERMS) == 0 || errno == EPERM || errno == ENOTSUP;
}

void replace_file(const std::string& path, const Destination& destination, Parts parts,
                  mode_t new_mode) {
  const DeferredSignals deferred;
  const fs::path temporary = destination.file.parent_path() / fmt::format(".pare-{}.tmp", gettid());
  unlink(temporary.c_str());  // of a process that was killed
  const std::optional<struct stat>& old = destination.existing;
  const Descriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                             old ? kOwnerOnly & old->st_mode : new_mode));
  // Without fsync, a power cut could leave an empty file in place of the old one.
  const bool is_written = file.number() >= 0 && write_parts(file.number(), parts) &&
                          (!old || copy_permissions(destination.file, *old, file.number())) &&
                          (!old || fsync(file.number()) == 0 || errno == EINVAL) &&
                          rename(temporary.c_str(), destination.file.c_str()) == 0;
  if (is_written) return;
  const std::string cause = last_error();
  unlink(temporary.c_str());
  require_inputs_unchanged();  // the parts may lie in a file that was cut short
  fail_to_write(path, cause);
}

void write_to(const std::string& path, Parts parts, mode_t new_mode) {
  require_inputs_unchanged();
  const Destination destination = writable_destination(path);
  if (!destination.is_stream()) return replace_file(path, destination, parts, new_mode);
  const Descriptor stream(destination.descriptor ? dup(*destination.descriptor)
                                                 : open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (stream.number() < 0 || !write_parts(stream.number(), parts))
    fail_to_write(path, last_error());
}

}  // namespace

void write_file(const std::string& path, Parts parts) { write_to(path, parts, kAsUmaskAllows); }

void write_private_file(const std::string& path, Parts parts) { write_to(path, parts, kOwnerOnly); }

bool is_stream(const std::string& path) { return destination_of(path).is_stream(); }

void make_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail_to_write(path, error.message());
}

void require_writable(const std::string& path) { writable_destination(path); }

bool is_standard_output_taken() { return standard_output_taken; }

}  // namespace pare
