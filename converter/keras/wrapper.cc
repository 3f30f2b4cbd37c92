// Layers that call others.
#include <algorithm>

#include "converter/keras/call.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

// The steps join the batch.
Results lower_time_distributed(const Call& c) {
  const auto joined = [](Wire x) {
    std::vector<Operand> sizes = sizes_of(x, 1, x.rank());
    require(!sizes.empty(), "its input needs an axis of steps");
    sizes[0] = -1;
    return reshape_to_sizes(x, sizes);
  };
  const Flows inputs = c.inputs();
  const auto parted = [&](Wire y) {
    std::vector<Operand> sizes = sizes_of(inputs[0].value, 0, 2);
    std::ranges::copy(sizes_of(y, 1, y.rank()), std::back_inserter(sizes));
    return reshape_to_sizes(y, sizes);
  };
  Setting::List steps;
  for (const auto& [value, mask] : inputs)
    steps.emplace_back(Flow{joined(value), mask && mask.rank() > 2 ? joined(mask) : Wire()});
  Flows results =
      apply(c.context, c.layer.part("layer"), {{steps.size() == 1 ? steps[0] : Setting(steps)}});
  for (auto& [value, mask] : results) {
    value = parted(value);
    if (c.since(kKeras3)) {
      mask = c.since(kRecurrentDropsMask) ? Wire() : c.mask();
    } else {
      mask = mask ? parted(mask) : c.mask();
      while (mask && mask.rank() >= value.rank() && mask.rank() > 2)
        mask = reduce(Op::REDUCE_ANY, mask, {-1});
    }
  }
  return results;
}

// Training has already divided the kernel by its spectral norm.
Results lower_spectral_norm(const Call& c) {
  c.ignore("power_iterations");
  return apply(c.context, c.layer.part("layer"), c.arguments);
}

Results lower_pipeline(const Call& c) {
  Flows flows = c.inputs();
  for (const Layer::Part& part : c.layer.parts)
    flows = apply(c.context, *part.layer, Arguments::of(flows.at(0)));
  return flows;
}

// What TensorFlow 2.0 to 2.3 make of arithmetic on a layer's output. Constants have their operand's
// number.
Results lower_tensorflow_op(const Call& c) {
  const std::string& name = c["node_def"]["op"].text();
  require(is_one_of(
              name,
              "Add AddV2 Sub Mul RealDiv Maximum Minimum Relu Relu6 Sigmoid Tanh Exp Sqrt Square"),
          "Pare does not take TensorFlow's {} from a Keras file. {}", name, kExportRemedy);
  Arguments operands;
  for (const Flow& input : c.inputs()) operands.positional.emplace_back(input);
  for (const auto& [place, value] : c["constants"].map())
    operands.positional.insert(
        place == "0" ? operands.positional.begin() : operands.positional.end(), value);
  const Layer op{.class_name = name, .name = c.layer.name, .kind = find_op_kind(name)};
  return apply(c.context, op, operands);
}

}  // namespace

std::vector<Kind> wrapper_layers() {
  return {
      {"TimeDistributed", lower_time_distributed},
      {"SpectralNormalization", lower_spectral_norm, Mask::kOwn,
       [](const Layer&) {
         return Slots{{"vector_u", true, false}};
       }},
      {"Pipeline", lower_pipeline},
      {"TensorFlowOpLayer", lower_tensorflow_op},
  };
}

}  // namespace pare::keras
