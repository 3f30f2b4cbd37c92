#include <algorithm>
#include <set>

#include "converter/graph/edit.h"
#include "converter/passes/passes.h"

namespace pare {
namespace {

// A node that no rewrite or fold would leave in place.
Wire copy_of(Wire x) {
  Tensor copy{.name = x.tensor().name, .type = x.type()};
  copy.set_signature(x.shape());
  const Wire shape =
      std::ranges::count(x.shape(), kDynamic) <= 1 ? ints(x, x.shape()) : shape_of(x);
  return x.builder().add_opaque_node({.op = Op::RESHAPE}, {x, shape}, {copy})[0];
}

}  // namespace

void finish_outputs(Model& model) {
  for (size_t index = 0; index < model.subgraphs.size(); ++index) {
    const std::vector<TensorId> inputs = model.subgraphs[index].inputs;
    const std::vector<TensorId> ids = model.subgraphs[index].outputs;
    const bool is_loop_body = model.subgraphs[index].name.starts_with("body");
    edit(model, index, [&](Builder& builder) {
      Wires outputs;
      std::set<TensorId> taken;
      for (size_t i = 0; i < ids.size(); ++i) {
        const Wire output(builder, ids[i]);
        const bool is_untouched_state = is_loop_body && inputs[i] == ids[i];
        outputs.push_back(is_untouched_state || (output.producer() && taken.insert(ids[i]).second)
                              ? output
                              : copy_of(output));
        if (index == 0) builder.annotate(outputs.back()).name = model.signatures[0].outputs[i].name;
      }
      builder.set_outputs(outputs);
    });
  }
  // Outputs that were one tensor are several now, so the signature is matched by position.
  for (size_t i = 0; i < model.main().outputs.size(); ++i)
    model.signatures[0].outputs[i].tensor = model.main().outputs[i];
}

}  // namespace pare
