#pragma once

#include <sys/types.h>

#include <array>
#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "runtime/delegates/hexagon/emulator/descriptor.h"

namespace pare::hexagon {

// A child process that ends when this object does, or when this process does, however that happens.
class ChildProcess {
 public:
  // Each of `descriptors` gets its index as its number in the child.
  using Descriptors = std::array<int, channel::kHeapDescriptor + 1>;
  ChildProcess(const std::vector<std::string>& command, const Descriptors& descriptors);
  ~ChildProcess() { stop(); }

  // Kills it and whatever it started, and returns its wait status.
  int stop();

 private:
  pid_t id_ = -1;
  int status_ = 0;
  // Linux kills the child when the thread that forked it ends, so that must be a thread of its own.
  std::thread parent_;
  std::promise<void> stopped_;
};

// The launcher under qemu-hexagon, with one skel loaded. Once it has died or hung, every call
// fails.
class GuestProcess {
 public:
  GuestProcess(const std::string& launcher, const std::string& skel, const std::string& entry,
               int heap_descriptor);

  channel::Reply call(const channel::Call& call);

 private:
  channel::Reply receive(double seconds);
  [[noreturn]] void give_up(const std::string& cause);

  double timeout_;
  Descriptor log_;
  std::optional<Descriptor> socket_;
  std::optional<ChildProcess> child_;
  std::string failure_;
  std::mutex mutex_;
};

}  // namespace pare::hexagon
