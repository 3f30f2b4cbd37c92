#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>

namespace pare::opencl {

// The OpenCL library, which is loaded at run time so that Pare starts without it.
class Library {
 public:
  // Loads it on the first call, and never unloads it, since drivers have threads of their own.
  // Fails, saying what was tried, if there is none.
  static const Library& get();

  const std::string& name() const { return name_; }

 private:
  Library(std::string name, void* file);
  // Fails if the library lacks it.
  void* address_of(const char* function) const;

  std::string name_;
  void* file_;
  // Where a library does not export its functions, but hands them out.
  void* (*look_up_)(const char*);

 public:
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name that is declared
#define PARE_OPENCL_FUNCTION(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(address_of(#name))
  // NOLINTEND(bugprone-macro-parentheses)
  PARE_OPENCL_FUNCTION(clGetPlatformIDs);
  PARE_OPENCL_FUNCTION(clGetPlatformInfo);
  PARE_OPENCL_FUNCTION(clGetDeviceIDs);
  PARE_OPENCL_FUNCTION(clGetDeviceInfo);
  PARE_OPENCL_FUNCTION(clCreateContext);
  PARE_OPENCL_FUNCTION(clCreateProgramWithSource);
  PARE_OPENCL_FUNCTION(clBuildProgram);
  PARE_OPENCL_FUNCTION(clGetProgramBuildInfo);
  PARE_OPENCL_FUNCTION(clReleaseProgram);
  PARE_OPENCL_FUNCTION(clCreateKernel);
  PARE_OPENCL_FUNCTION(clSetKernelArg);
  PARE_OPENCL_FUNCTION(clReleaseKernel);
  PARE_OPENCL_FUNCTION(clCreateBuffer);
  PARE_OPENCL_FUNCTION(clReleaseMemObject);
  PARE_OPENCL_FUNCTION(clCreateCommandQueue);
  PARE_OPENCL_FUNCTION(clEnqueueWriteBuffer);
  PARE_OPENCL_FUNCTION(clEnqueueNDRangeKernel);
  PARE_OPENCL_FUNCTION(clEnqueueReadBuffer);
  PARE_OPENCL_FUNCTION(clFinish);
  PARE_OPENCL_FUNCTION(clReleaseCommandQueue);
#undef PARE_OPENCL_FUNCTION
};

inline const Library& cl() { return Library::get(); }

// Fails, with the remedy, unless the driver's answer is success. `action` follows "cannot".
void check(cl_int status, const char* action);

struct Release {
  void operator()(cl_mem buffer) const { cl().clReleaseMemObject(buffer); }
  void operator()(cl_kernel kernel) const { cl().clReleaseKernel(kernel); }
  void operator()(cl_program program) const { cl().clReleaseProgram(program); }
  // After a failure, work may still be under way.
  void operator()(cl_command_queue queue) const {
    cl().clFinish(queue);
    cl().clReleaseCommandQueue(queue);
  }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

// Calls a function whose last argument takes its status, and checks that.
template <typename Function, typename... Arguments>
auto create(const char* action, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto handle = function(arguments..., &status);
  check(status, action);
  return handle;
}

// Asks one of the clGet*Info functions for text. `arguments` go up to the name of the property.
template <typename Function, typename... Arguments>
std::string text_from(Function function, Arguments... arguments) {
  size_t size = 0;
  check(function(arguments..., 0, nullptr, &size), "answer a query");
  std::string text(size, '\0');
  check(function(arguments..., size, text.data(), nullptr), "answer a query");
  return text.substr(0, text.find('\0'));
}

}  // namespace pare::opencl
