#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/base/error.h"
#include "runtime/delegates/hexagon/emulator/channel.h"

namespace pare::hexagon {

// Owns a file descriptor, and keeps it clear of the numbers that the launcher inherits.
class Descriptor {
 public:
  // `opened` is the result of the system call that was to `purpose`.
  Descriptor(int opened, std::string_view purpose)
      : number_(opened < 0 ? opened
                           : fcntl(opened, F_DUPFD_CLOEXEC, channel::kHeapDescriptor + 1)) {
    const int cause = errno;
    if (opened >= 0) close(opened);
    require(number_ >= 0, "the emulator cannot {}: {}", purpose, std::strerror(cause));
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  int number() const { return number_; }

 private:
  int number_;
};

}  // namespace pare::hexagon
