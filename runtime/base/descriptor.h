#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace pare {

// Closes a file descriptor. The number is negative if opening it failed.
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

// What errno says.
inline std::string last_error() { return std::generic_category().message(errno); }

}  // namespace pare
