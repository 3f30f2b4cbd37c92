#pragma once

#include <string>

#include "runtime/delegates/opencl/library.h"

namespace pare::opencl {

struct DeviceFacts {
  cl_platform_id platform;
  cl_device_id id;
  // Its kind, its name and its platform's, such as "GPU Mali-G78 (ARM Platform)".
  std::string description;
  size_t largest_buffer;
  // Whether it can round quotients and roots as a CPU does.
  bool divides_exactly;
};

// The first GPU that can run the kernels, or else another device. PARE_OPENCL_DEVICE limits the
// choice to those with that text in their description. Fails, listing the devices, if none is left.
DeviceFacts choose_device();

}  // namespace pare::opencl
