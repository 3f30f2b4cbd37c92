#include "runtime/delegates/hexagon/device_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "runtime/base/error.h"
#include "runtime/base/text.h"

namespace pare::hexagon {
namespace {

// Android has the first. A Linux distribution has only the second, short of a development package.
constexpr const char* kNames[] = {kDeviceLibrary, "libcdsprpc.so.1"};

// Only the text of dlopen's error tells a missing library from one that fails.
bool says_missing(const std::string& error, const std::string& name) {
  const bool is_glibc_or_musl = error.find(name + ": ") != std::string::npos &&
                                error.ends_with(std::generic_category().message(ENOENT));
  return is_glibc_or_musl || error.ends_with(fmt::format("library \"{}\" not found", name));
}

// glibc also reports a broken link, or a file for another CPU, as missing.
bool is_on_library_path(const std::string& name) {
  const char* folders = std::getenv("LD_LIBRARY_PATH");
  return std::ranges::any_of(split(folders ? folders : "", ':'), [&](const std::string& folder) {
    std::error_code ignored;
    return exists(symlink_status(std::filesystem::path(folder) / name, ignored));
  });
}

}  // namespace

void* load_device_library() {
  std::vector<std::string> failures;
  for (const char* name : kNames) {
    if (void* library = dlopen(name, RTLD_NOW)) return library;
    const std::string error = dlerror();
    if (!says_missing(error, name)) {
      failures.push_back(error);
    } else if (is_on_library_path(name)) {
      failures.push_back(fmt::format("{} in LD_LIBRARY_PATH is no library for this CPU", name));
    }
  }
  require(failures.empty(),
          "this machine has {}, but it does not load: {}. Repair FastRPC's installation, or remove "
          "it to use the emulator",
          kDeviceLibrary, join(failures, "; "));
  return nullptr;
}

}  // namespace pare::hexagon
