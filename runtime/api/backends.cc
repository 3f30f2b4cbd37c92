#include "runtime/api/backends.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/base/text.h"
#include "runtime/delegates/hexagon/hexagon_delegate.h"
#include "runtime/delegates/opencl/opencl_delegate.h"
#include "runtime/delegates/simd/simd_delegate.h"
#include "runtime/delegates/xnnpack/xnnpack_delegate.h"

namespace pare {
namespace {

// Best first. XNNPACK takes what the others leave, if this build has it.
std::vector<std::shared_ptr<Delegate>> delegates_for(const std::string& backend,
                                                     const std::shared_ptr<ThreadPool>& pool) {
  std::vector<std::shared_ptr<Delegate>> delegates;
  std::shared_ptr<Delegate> xnnpack;
#if PARE_HAS_XNNPACK
  xnnpack = make_xnnpack_delegate(pool);
#endif
#if PARE_HAS_HEXAGON
  if (backend == "hexagon") delegates.push_back(make_hexagon_delegate());
#endif
#if PARE_HAS_OPENCL
  // Never for "auto": starting a driver and compiling kernels takes longer than most runs do.
  if (backend == "opencl") delegates.push_back(make_opencl_delegate());
#endif
  const char* forced = std::getenv("PARE_INSTRUCTION_SET");
  const std::string instruction_set = forced ? forced : "";
  if (backend == "simd") delegates.push_back(make_simd_delegate(pool, {instruction_set}));
  if (backend == "auto" && !simd_instruction_sets().empty())
    delegates.push_back(make_simd_delegate(pool, {instruction_set, xnnpack}));
  if (xnnpack) delegates.push_back(xnnpack);
  return delegates;
}

}  // namespace

std::vector<std::string> backend_names() {
  std::vector<std::string> names = {"auto", "reference", "xnnpack", "simd", "hexagon", "opencl"};
  if (!PARE_HAS_XNNPACK) std::erase(names, "xnnpack");
  if (!PARE_HAS_HEXAGON) std::erase(names, "hexagon");
  if (!PARE_HAS_OPENCL) std::erase(names, "opencl");
  return names;
}

void require_backend(const std::string& name) {
  if (std::ranges::count(backend_names(), name) == 0)
    fail("there is no backend '{}'. Choose from {}", name, join(backend_names()));
}

InterpreterOptions options_for(const BackendChoice& backend) {
  require_backend(backend.name);
  const auto pool = std::make_shared<ThreadPool>(backend.threads);
  if (backend.name == "reference") return {};
  return {delegates_for(backend.name, pool)};
}

Interpreter make_interpreter(const Model& model, const BackendChoice& backend,
                             const std::vector<Shape>& input_shapes) {
  return Interpreter(std::make_shared<Model>(model), options_for(backend), input_shapes);
}

}  // namespace pare
