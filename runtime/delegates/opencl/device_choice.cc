#include "runtime/delegates/opencl/device_choice.h"

#include <cstdlib>
#include <vector>

#include "runtime/base/error.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "runtime/delegates/opencl/kernels/parameters.h"

namespace pare::opencl {
namespace {

constexpr const char* kDeviceVariable = "PARE_OPENCL_DEVICE";
// What the loader says if no driver is installed. It is CL_PLATFORM_NOT_FOUND_KHR.
constexpr cl_int kNoPlatform = -1001;

struct Kind {
  cl_device_type type;
  const char* name;
};
// Best first.
constexpr Kind kKinds[] = {{CL_DEVICE_TYPE_GPU, "GPU"},
                           {CL_DEVICE_TYPE_ACCELERATOR, "accelerator"},
                           {CL_DEVICE_TYPE_CPU, "CPU"}};

// Asks one of the clGet*IDs functions for its list.
template <typename Id, typename Function, typename... Arguments>
std::vector<Id> list_from(Function function, Arguments... arguments) {
  cl_uint count = 0;
  const cl_int status = function(arguments..., 0, nullptr, &count);
  if (status == kNoPlatform || status == CL_DEVICE_NOT_FOUND) return {};
  check(status, "list its devices");
  std::vector<Id> ids(count);
  if (count > 0) check(function(arguments..., count, ids.data(), nullptr), "list its devices");
  return ids;
}

template <typename T>
T number_of(cl_device_id device, cl_device_info property) {
  T value{};
  check(cl().clGetDeviceInfo(device, property, sizeof value, &value, nullptr), "answer a query");
  return value;
}

std::string text_of(cl_device_id device, cl_device_info property) {
  return std::string(trim(text_from(cl().clGetDeviceInfo, device, property)));
}

// What the kernels need and the device lacks, or null.
const char* lack_of(cl_device_id device) {
  constexpr cl_device_fp_config kOrdinaryFloats = CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
  if (!number_of<cl_bool>(device, CL_DEVICE_AVAILABLE)) return "is not available";
  if (!number_of<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE)) return "has no compiler";
  if (text_of(device, CL_DEVICE_OPENCL_C_VERSION) < "OpenCL C 1.2") return "lacks OpenCL C 1.2";
  if (!number_of<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE)) return "is big-endian";
  if (number_of<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) < kGroupSize)
    return "has too small work groups";
  if (~number_of<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & kOrdinaryFloats)
    return "lacks infinities, or rounding to the nearest";
  if (text_of(device, CL_DEVICE_PROFILE) != "FULL_PROFILE" &&
      !is_one_of("cles_khr_int64", text_of(device, CL_DEVICE_EXTENSIONS)))
    return "lacks 64-bit integers";
  return nullptr;
}

DeviceFacts facts_of(cl_platform_id platform, cl_device_id device, const Kind& kind) {
  const auto largest = number_of<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  const auto floats = number_of<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  return {platform, device,
          fmt::format("{} {} ({})", kind.name, text_of(device, CL_DEVICE_NAME),
                      text_from(cl().clGetPlatformInfo, platform, CL_PLATFORM_NAME)),
          static_cast<size_t>(std::min<cl_ulong>(largest, SIZE_MAX)),
          (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0};
}

}  // namespace

DeviceFacts choose_device() {
  const char* variable = std::getenv(kDeviceVariable);
  const std::string wanted = variable ? variable : "";
  const std::vector<cl_platform_id> platforms = list_from<cl_platform_id>(cl().clGetPlatformIDs);
  std::vector<std::string> unwanted;
  std::vector<std::string> unfit;
  for (const Kind& kind : kKinds) {
    for (const cl_platform_id platform : platforms) {
      // One broken driver must not hide the devices of the others.
      try {
        for (const auto id : list_from<cl_device_id>(cl().clGetDeviceIDs, platform, kind.type)) {
          DeviceFacts facts = facts_of(platform, id, kind);
          if (lowercase(facts.description).find(lowercase(wanted)) == std::string::npos) {
            unwanted.push_back(facts.description);
          } else if (const char* lack = lack_of(id)) {
            unfit.push_back(fmt::format("the {} {}", facts.description, lack));
          } else {
            if (!unfit.empty()) log_warning("opencl passes over a device: {}", join(unfit, "; "));
            return facts;
          }
        }
      } catch (const Error& failure) {
        if (unfit.empty() || unfit.back() != failure.what()) unfit.emplace_back(failure.what());
      }
    }
  }
  require(unfit.empty(), "no OpenCL device can run its kernels, so choose another backend: {}",
          join(unfit, "; "));
  require(unwanted.empty(), "{} is '{}', which is part of none of these: {}", kDeviceVariable,
          wanted, join(unwanted, "; "));
  fail("{} finds no OpenCL device. Install the GPU's OpenCL driver, or choose another backend",
       cl().name());
}

}  // namespace pare::opencl
