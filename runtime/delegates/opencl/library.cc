#include "runtime/delegates/opencl/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#include "runtime/base/error.h"
#include "runtime/base/text.h"

namespace pare::opencl {
namespace {

constexpr const char* kLibraryVariable = "PARE_OPENCL_LIBRARY";

// The loader of Linux, then what Android's vendors ship.
std::vector<std::string> library_names() {
  const char* chosen = std::getenv(kLibraryVariable);
  if (chosen && *chosen) return {chosen};
  return {"libOpenCL.so.1",  "libOpenCL.so", "libOpenCL-pixel.so", "libOpenCL-car.so",
          "libGLES_mali.so", "libmali.so",   "libPVROCL.so"};
}

// The libraries of older Pixel phones and of cars must be switched on, and then hand out functions.
auto switched_on(void* file) {
  const auto enable = reinterpret_cast<void (*)()>(dlsym(file, "enableOpenCL"));
  if (enable) enable();
  return reinterpret_cast<void* (*)(const char*)>(enable ? dlsym(file, "loadOpenCLPointer")
                                                         : nullptr);
}

}  // namespace

Library::Library(std::string name, void* file)
    : name_(std::move(name)), file_(file), look_up_(switched_on(file)) {}

void* Library::address_of(const char* function) const {
  void* address = look_up_ ? look_up_(function) : dlsym(file_, function);
  require(address != nullptr, "{} lacks {}", name_, function);
  return address;
}

const Library& Library::get() {
  static const Library* const kLoaded = [] {
    std::vector<std::string> failures;
    for (const std::string& name : library_names()) {
      try {
        void* file = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
        if (file) return new Library(name, file);
        failures.emplace_back(dlerror());
      } catch (const Error& lack) {
        failures.emplace_back(lack.what());
      }
    }
    fail(
        "no OpenCL library can be loaded. Install the GPU's OpenCL driver, set {} to its library, "
        "or choose another backend:\n  {}",
        kLibraryVariable, join(failures, "\n  "));
  }();
  return *kLoaded;
}

void check(cl_int status, const char* action) {
  if (status == CL_SUCCESS) return;
  const bool lacks_memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                            status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY ||
                            status == CL_INVALID_BUFFER_SIZE;
  fail("the OpenCL driver cannot {}: error {}{}, or choose another backend", action, status,
       lacks_memory ? ", out of memory or resources. Use smaller inputs" : ". Update the driver");
}

}  // namespace pare::opencl
