// Stands before the system's OpenCL library, and hands out functions as a Pixel phone's does. It
// logs each call. These variables make it differ:
//   MOCK_LACKS  a function that it does not have
//   MOCK_FAILS  a function that gives the error in MOCK_STATUS
//   MOCK_GPU    if set, the last device is listed as a GPU too
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>

namespace {

void* library = nullptr;

bool is_named(const char* variable, const char* function) {
  const char* value = std::getenv(variable);
  return value && std::strcmp(value, function) == 0;
}

// `kPlace` only gives each function a copy of its own.
template <int kPlace, typename Result, typename... Arguments>
void* watched(const char* function, Result (*)(Arguments...)) {
  static const char* const kName = function;
  return reinterpret_cast<void*>(+[](Arguments... arguments) -> Result {
    std::fprintf(stderr, "mock: %s\n", kName);
    if (!is_named("MOCK_FAILS", kName))
      return reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, kName))(arguments...);
    const cl_int status = std::atoi(std::getenv("MOCK_STATUS"));
    if constexpr (std::is_pointer_v<Result>) {
      *std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...)) = status;
      return nullptr;
    } else {
      return status;
    }
  });
}

cl_int list_with_gpu(cl_platform_id platform, cl_device_type type, cl_uint room,
                     cl_device_id* devices, cl_uint* count) {
  const auto list = reinterpret_cast<decltype(&clGetDeviceIDs)>(dlsym(library, "clGetDeviceIDs"));
  if (type != CL_DEVICE_TYPE_GPU) return list(platform, type, room, devices, count);
  constexpr cl_uint kMostDevices = 16;
  cl_device_id all[kMostDevices];
  cl_uint found = 0;
  const cl_int status = list(platform, CL_DEVICE_TYPE_ALL, kMostDevices, all, &found);
  if (status != CL_SUCCESS) return status;
  if (devices) devices[0] = all[found - 1];
  if (count) *count = 1;
  return CL_SUCCESS;
}

}  // namespace

extern "C" void enableOpenCL() {
  std::fputs("mock: enableOpenCL\n", stderr);
  library = dlopen("libOpenCL.so.1", RTLD_NOW);
}

extern "C" void* loadOpenCLPointer(const char* name) {
  if (!library || is_named("MOCK_LACKS", name)) return nullptr;
  if (std::getenv("MOCK_GPU") && std::strcmp(name, "clGetDeviceIDs") == 0)
    return reinterpret_cast<void*>(list_with_gpu);
#define WATCH(function)                  \
  if (std::strcmp(name, #function) == 0) \
  return watched<__LINE__>(#function, decltype(&(function)){})
  WATCH(clGetPlatformIDs);
  WATCH(clGetDeviceIDs);
  WATCH(clGetDeviceInfo);
  WATCH(clCreateContext);
  WATCH(clCreateCommandQueue);
  WATCH(clCreateBuffer);
  WATCH(clCreateProgramWithSource);
  WATCH(clBuildProgram);
  WATCH(clCreateKernel);
  WATCH(clSetKernelArg);
  WATCH(clEnqueueWriteBuffer);
  WATCH(clEnqueueNDRangeKernel);
  WATCH(clFinish);
  WATCH(clEnqueueReadBuffer);
  return dlsym(library, name);
}
