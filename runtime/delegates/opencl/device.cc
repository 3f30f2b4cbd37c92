#include "runtime/delegates/opencl/device.h"

#include "runtime/base/error.h"
#include "runtime/base/text.h"
#include "runtime/delegates/opencl/kernels/parameters.h"

namespace pare::opencl {

Device& Device::get() {
  // Never destroyed: at exit, the driver may be gone already.
  static Device* const kDevice = new Device;
  return *kDevice;
}

Device::Device() : facts_(choose_device()) {
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(facts_.platform), 0};
  context_ =
      create("open the device", cl().clCreateContext, properties, 1, &facts_.id, nullptr, nullptr);
}

Owned<cl_mem> Device::allocate(size_t bytes) const {
  return Owned<cl_mem>(create("allocate a tensor", cl().clCreateBuffer, context_, CL_MEM_READ_WRITE,
                              bytes, nullptr));
}

Owned<cl_mem> Device::upload(const Buffer& contents) const {
  return Owned<cl_mem>(create("allocate a constant", cl().clCreateBuffer, context_,
                              CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, contents.size(),
                              const_cast<std::byte*>(contents.data())));
}

Owned<cl_program> Device::build(bool on_bytes) const {
  constexpr size_t kMostLogLines = 10;
  const char* source = kernel_source();
  Owned<cl_program> program(
      create("take the kernels", cl().clCreateProgramWithSource, context_, 1, &source, nullptr));
  const std::string options =
      fmt::format("-cl-std=CL1.2 -w -DBYTES={:d}{}", on_bytes,
                  facts_.divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  const cl_int status =
      cl().clBuildProgram(program.get(), 1, &facts_.id, options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    const std::string log =
        text_from(cl().clGetProgramBuildInfo, program.get(), facts_.id, CL_PROGRAM_BUILD_LOG);
    fail(
        "the OpenCL driver of the {} cannot compile the kernels. Update the driver, or choose "
        "another backend. Its log:\n  {}",
        facts_.description, join(split(trim(log), '\n'), "\n  ", kMostLogLines));
  }
  check(status, "compile the kernels");
  return program;
}

Owned<cl_kernel> Device::make_kernel(const char* name, bool on_bytes,
                                     std::span<const cl_mem> arguments) {
  const std::lock_guard lock(building_);
  Owned<cl_program>& program = programs_[on_bytes];
  if (!program) program = build(on_bytes);
  Owned<cl_kernel> kernel(create("make a kernel", cl().clCreateKernel, program.get(), name));
  for (cl_uint i = 0; i < arguments.size(); ++i)
    check(cl().clSetKernelArg(kernel.get(), i, sizeof(cl_mem), &arguments[i]), "set up a kernel");
  return kernel;
}

Queue::Queue(const Device& device)
    : queue_(create("make a queue", cl().clCreateCommandQueue, device.context_, device.facts_.id,
                    0)) {}

void Queue::write(cl_mem buffer, const void* data, size_t bytes) const {
  check(
      cl().clEnqueueWriteBuffer(queue_.get(), buffer, CL_TRUE, 0, bytes, data, 0, nullptr, nullptr),
      "take an input");
}

void Queue::read(cl_mem buffer, void* data, size_t bytes) const {
  check(
      cl().clEnqueueReadBuffer(queue_.get(), buffer, CL_TRUE, 0, bytes, data, 0, nullptr, nullptr),
      "hand back a result");
}

void Queue::start(cl_kernel kernel, size_t groups) const {
  // PoCL compiles a kernel a second time for a grid with a side of 65,535 items or more.
  constexpr size_t kMostGroupsInRow = 65'534 / kGroupSize;
  const size_t rows = (groups + kMostGroupsInRow - 1) / kMostGroupsInRow;
  const size_t grid[] = {(groups + rows - 1) / rows * kGroupSize, rows};
  const size_t group[] = {kGroupSize, 1};
  check(cl().clEnqueueNDRangeKernel(queue_.get(), kernel, 2, nullptr, grid, group, 0, nullptr,
                                    nullptr),
        "start a kernel");
}

void Queue::wait() const { check(cl().clFinish(queue_.get()), "finish its work"); }

}  // namespace pare::opencl
