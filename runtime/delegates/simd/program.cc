#include "runtime/delegates/simd/program.h"

namespace pare::simd {

std::vector<LayerId> Program::order() const {
  std::vector<LayerId> sorted;
  std::vector<bool> seen(layers.size());
  struct Visit {
    LayerId layer;
    size_t inputs_left;
  };
  std::vector<Visit> path;
  const auto enter = [&](LayerId id) {
    if (!seen[id]) path.push_back({id, layers[id].inputs.size()});
    seen[id] = true;
  };
  for (LayerId id = 0; id < std::ssize(layers); ++id) {
    if (layers[id].storage == Layer::Storage::kNone) enter(id);
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.inputs_left > 0) {
        enter(layers[visit.layer].inputs[--visit.inputs_left]);
      } else {
        sorted.push_back(visit.layer);
        path.pop_back();
      }
    }
  }
  return sorted;
}

}  // namespace pare::simd
