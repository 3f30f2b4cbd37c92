#include "runtime/delegates/hexagon/dsp_files.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "runtime/base/error.h"
#include "runtime/base/text.h"
#include "runtime/delegates/hexagon/fastrpc.h"

namespace pare::hexagon {
namespace {

namespace fs = std::filesystem;

fs::path folder_of_this_code() {
  Dl_info own{};
  Dl_info program{};
  dladdr(reinterpret_cast<void*>(&folder_of_this_code), &own);
  dladdr(reinterpret_cast<void*>(getauxval(AT_PHDR)), &program);
  // For the executable, dladdr gives only the name that it was started by.
  const bool is_library = own.dli_fname && own.dli_fbase != program.dli_fbase;
  std::error_code ignored;
  return fs::canonical(is_library ? own.dli_fname : "/proc/self/exe", ignored).parent_path();
}

}  // namespace

std::string find_dsp_files() {
  std::error_code ignored;
  if (const char* named = std::getenv("PARE_HEXAGON_DIR"); named && *named) {
    require(fs::is_directory(named, ignored),
            "PARE_HEXAGON_DIR is '{}', which is no folder. Set it to the folder of the skels",
            named);
    return fs::absolute(named, ignored);
  }
  const fs::path here = folder_of_this_code();
  // From the top of the build tree and one level down, an installed library and an installed tool.
  for (const char* libraries : {"lib", "../lib", ".", PARE_BIN_TO_LIB}) {
    const fs::path folder = (here / libraries / "pare/hexagon").lexically_normal();
    if (fs::is_directory(folder, ignored)) return folder;
  }
  if (!PARE_HAS_SKELS) {
    fail(
        "this Pare was built without its DSP library, which needs clang and lld. Install clang, "
        "lld and qemu-user, then configure and build again");
  }
  fail("the DSP library's folder, pare/hexagon, is not near {}. Set PARE_HEXAGON_DIR to it",
       here.string());
}

void add_to_search_path(const std::string& folder) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (const char* older = std::getenv(fastrpc::kOlderSearchPath))
    setenv(fastrpc::kSearchPath, older, /*replace=*/0);
  for (const char* variable : {fastrpc::kSearchPath, fastrpc::kOlderSearchPath}) {
    const char* given = std::getenv(variable);
    std::vector<std::string> folders = split(given ? given : "", ';');
    if (std::ranges::count(folders, folder) > 0) continue;
    folders.push_back(folder);
    setenv(variable, join(folders, ";").c_str(), 1);
  }
}

}  // namespace pare::hexagon
