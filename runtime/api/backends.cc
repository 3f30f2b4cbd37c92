#include "runtime/api/backends.h"

#include "runtime/base/text.h"
#include "runtime/delegates/hexagon/hexagon_delegate.h"
#include "runtime/delegates/xnnpack/xnnpack_delegate.h"

namespace pare {

std::vector<std::string> backend_names() { return {"auto", "reference", "xnnpack", "hexagon"}; }

InterpreterOptions options_for(const BackendChoice& backend) {
  const auto pool = std::make_shared<ThreadPool>(backend.threads);
  if (backend.name == "reference") return {};
  if (backend.name == "auto" || backend.name == "xnnpack") return {{make_xnnpack_delegate(pool)}};
  if (backend.name == "hexagon") return {{make_hexagon_delegate(), make_xnnpack_delegate(pool)}};
  fail("there is no backend '{}'. Choose from {}", backend.name, join(backend_names()));
}

Interpreter make_interpreter(const Model& model, const BackendChoice& backend,
                             const std::vector<Shape>& input_shapes) {
  return Interpreter(std::make_shared<Model>(model), options_for(backend), input_shapes);
}

}  // namespace pare
