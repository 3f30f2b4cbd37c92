// libFuzzer's entry points. $PARE_FUZZ_TARGET names the parser, and its seeds are written to the
// folder $PARE_FUZZ_SEEDS. Without a target, it lists them.
#include <algorithm>
#include <cstdlib>

#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "tests/fuzz/targets.h"

namespace {

pare::fuzz::Target target;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("PARE_FUZZ_TARGET");
  for (const pare::fuzz::Target& known : pare::fuzz::all_targets()) {
    if (!name) fmt::print("{}\n", known.name);
    if (name && known.name == name) target = known;
  }
  if (!target.consume) std::exit(name ? 2 : 0);
  if (const char* folder = std::getenv("PARE_FUZZ_SEEDS")) {
    int number = 0;
    for (const std::string& seed : target.seeds())
      pare::write_file(fmt::format("{}/seed{}", folder, number++), {seed});
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    target.consume(pare::Buffer::copy_of(data, size));
  } catch (const pare::Error&) {
    return 0;
  } catch (const std::bad_alloc&) {
    return 0;  // commands refuse that too
  }
  return 0;
}
