// STABLEHLO_COMPOSITE names an op that a delegate may have, such as attention, and brings a
// subgraph that computes the same from plain ops. Pare runs that subgraph.
#include <algorithm>

#include "runtime/ops/registry.h"

namespace pare {
namespace {

SubgraphRunner& decomposition_of(const OpContext& context) {
  return context.subgraph(context.options<fb::HloComposite>().body());
}

void infer_composite(const OpContext& context) {
  SubgraphRunner& body = decomposition_of(context);
  body.fit_inputs(context.inputs);
  require(body.outputs().size() == context.outputs.size(),
          "its decomposition gives {} results for {} outputs", body.outputs().size(),
          context.outputs.size());
  for (size_t i = 0; i < context.outputs.size(); ++i) {
    const Value& result = *body.outputs()[i];
    context.set_output(result.type, body.has_static_outputs() ? result.shape : Shape{kDynamic}, i);
  }
}

Kernel prepare_composite(const OpContext& context) {
  return [&context, &body = decomposition_of(context)] {
    for (size_t i = 0; i < context.inputs.size(); ++i) {
      if (body.reads(i)) body.inputs()[i]->assign(context.in(i), false);
    }
    body.run();
    for (size_t i = 0; i < context.outputs.size(); ++i)
      context.out(i).assign(*body.outputs()[i], !body.has_static_outputs());
  };
}

}  // namespace

std::vector<OpDef> composite_ops() {
  return {{Op::STABLEHLO_COMPOSITE, infer_composite, prepare_composite}};
}

}  // namespace pare
