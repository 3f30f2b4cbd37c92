#pragma once

#include <array>
#include <mutex>
#include <span>

#include "runtime/base/buffer.h"
#include "runtime/delegates/opencl/device_choice.h"

namespace pare::opencl {

// The text of the files in `kernels`. The build makes this function.
const char* kernel_source();

// The chosen device, with its context and its compiled kernels. Any thread may use it.
class Device {
 public:
  // It starts on the first call and lasts as long as the process, so that all interpreters share
  // one compilation.
  static Device& get();

  const DeviceFacts& facts() const { return facts_; }

  Owned<cl_mem> allocate(size_t bytes) const;
  // A buffer that kernels only read.
  Owned<cl_mem> upload(const Buffer& contents) const;
  // The first kernel of each kind, for floats or for bytes, compiles all of that kind.
  Owned<cl_kernel> make_kernel(const char* name, bool on_bytes, std::span<const cl_mem> arguments);

 private:
  friend class Queue;

  Device();
  Owned<cl_program> build(bool on_bytes) const;

  DeviceFacts facts_;
  cl_context context_;
  std::mutex building_;
  std::array<Owned<cl_program>, 2> programs_;
};

// Runs commands in order, for one thread at a time.
class Queue {
 public:
  explicit Queue(const Device& device);

  // These two return once the host's memory has been read or written.
  void write(cl_mem buffer, const void* data, size_t bytes) const;
  void read(cl_mem buffer, void* data, size_t bytes) const;
  // With at least that many work groups.
  void start(cl_kernel kernel, size_t groups) const;
  void wait() const;

 private:
  Owned<cl_command_queue> queue_;
};

}  // namespace pare::opencl
