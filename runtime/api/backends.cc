#include "runtime/api/backends.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/base/text.h"
#include "runtime/delegates/hexagon/hexagon_delegate.h"
#include "runtime/delegates/simd/simd_delegate.h"
#include "runtime/delegates/xnnpack/xnnpack_delegate.h"

namespace pare {

std::vector<std::string> backend_names() {
  return {"auto", "reference", "xnnpack", "simd", "hexagon"};
}

void require_backend(const std::string& name) {
  if (std::ranges::count(backend_names(), name) == 0)
    fail("there is no backend '{}'. Choose from {}", name, join(backend_names()));
}

InterpreterOptions options_for(const BackendChoice& backend) {
  require_backend(backend.name);
  const auto pool = std::make_shared<ThreadPool>(backend.threads);
  if (backend.name == "reference") return {};
  const std::shared_ptr<Delegate> xnnpack = make_xnnpack_delegate(pool);
  const char* forced = std::getenv("PARE_INSTRUCTION_SET");
  const std::string instruction_set = forced ? forced : "";
  if (backend.name == "xnnpack" || (backend.name == "auto" && simd_instruction_sets().empty()))
    return {{xnnpack}};
  if (backend.name == "auto")
    return {{make_simd_delegate(pool, {instruction_set, xnnpack}), xnnpack}};
  if (backend.name == "simd") return {{make_simd_delegate(pool, {instruction_set}), xnnpack}};
  return {{make_hexagon_delegate(), xnnpack}};
}

Interpreter make_interpreter(const Model& model, const BackendChoice& backend,
                             const std::vector<Shape>& input_shapes) {
  return Interpreter(std::make_shared<Model>(model), options_for(backend), input_shapes);
}

}  // namespace pare
