// Layers that make one tensor of several.
#include <algorithm>

#include "converter/keras/call.h"

namespace pare::keras {
namespace {

// Inputs of lower rank get their further axes after the batch.
Flows aligned_inputs(const Call& c) {
  Flows inputs = c.inputs();
  require(!inputs.empty(), "it has no inputs");
  int rank = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (c["mask"].at(i).is_tensor())
      inputs[i].mask = cast(c["mask"].at(i).flow().value, DataType::kBool);
    rank = std::max(rank, inputs[i].value.rank());
  }
  for (Flow& input : inputs) {
    while (input.value.rank() > 0 && input.value.rank() < rank)
      input.value = expand_dims(input.value, 1);
  }
  return inputs;
}

bool drops_masks(const Call& c) { return c.since(kKeras3) && !c.since(kMergesAnyMask); }

Wire merged_mask(const Call& c, const Flows& inputs) {
  Wire mask;
  if (drops_masks(c)) return mask;
  for (const Flow& input : inputs) {
    if (!input.mask && c.since(kMergesAnyMask)) return {};
    if (input.mask)
      mask = !mask                     ? input.mask
             : c.since(kMergesAnyMask) ? either(mask, input.mask)
                                       : both(mask, input.mask);
  }
  return mask;
}

Wire combined(Op op, const Flows& inputs) {
  Wire y = inputs[0].value;
  for (size_t i = 1; i < inputs.size(); ++i) {
    const Wires pair = promoted({y, inputs[i].value});
    y = binary(op, pair[0], pair[1]);
  }
  return y;
}

template <Op kOp>
Results lower_plain(const Call& c) {
  const Flows inputs = aligned_inputs(c);
  return Flow{combined(kOp, inputs), merged_mask(c, inputs)};
}

Results lower_average(const Call& c) {
  const Flows inputs = aligned_inputs(c);
  return Flow{cast(combined(Op::ADD, inputs), DataType::kFloat32) *
                  (1.0 / static_cast<double>(inputs.size())),
              merged_mask(c, inputs)};
}

// A masked step counts as 1. One that is masked in all inputs gives 0.
Results lower_multiply(const Call& c) {
  Flows inputs = aligned_inputs(c);
  const Wire mask = merged_mask(c, inputs);
  if (!c.since(kMergesAnyMask)) return Flow{combined(Op::MUL, inputs), mask};
  for (Flow& input : inputs) {
    if (input.mask) input.value = select(expand_dims(input.mask, -1), input.value, 1);
  }
  const Wire product = combined(Op::MUL, inputs);
  return Flow{mask ? select(expand_dims(mask, -1), product, 0) : product, mask};
}

// A masked step takes the other input's value.
template <Op kOp>
Results lower_extreme(const Call& c) {
  if (!c.since(kMergesAnyMask)) return lower_plain<kOp>(c);
  const Flows inputs = aligned_inputs(c);
  Flow result = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) {
    const Wires pair = promoted({result.value, inputs[i].value});
    Wire y = pair[0];
    Wire x = pair[1];
    if (inputs[i].mask) x = select(expand_dims(inputs[i].mask, -1), x, y);
    if (result.mask) y = select(expand_dims(result.mask, -1), y, x);
    result = {binary(kOp, y, x), merged_mask(c, {result, inputs[i]})};
  }
  return result;
}

Results lower_concatenate(const Call& c) {
  Flows inputs = c.inputs();
  require(!inputs.empty(), "it has no inputs");
  const int rank = inputs[0].value.rank();
  const int axis = normalize_axis(c.integer("axis", -1), rank);
  Wires values;
  for (const Flow& input : inputs) values.push_back(input.value);
  const Wire joined = concat(promoted(values), axis);
  if (drops_masks(c) ||
      std::ranges::none_of(inputs, [](const Flow& input) { return static_cast<bool>(input.mask); }))
    return joined;
  for (Flow& input : inputs) {
    if (!input.mask)
      input.mask =
          fill(slice(shape_of(input.value), 0, 0, rank - 1), c.constant(Array::scalar(true)));
  }
  if (axis == rank - 1) return Flow{joined, merged_mask(c, inputs)};
  Wires masks;
  for (const Flow& input : inputs) masks.push_back(input.mask);
  return Flow{joined, concat(masks, axis)};
}

Results lower_dot_layer(const Call& c) {
  const Flows inputs = c.inputs();
  require(inputs.size() == 2, "it needs two inputs");
  const Ints axes = c.per_axis("axes", 2, -1);
  std::vector<Operand> sizes = {size_along(inputs[0].value, 0)};
  Wires matrices;
  for (size_t i = 0; i < 2; ++i) {
    Wire x = move_axis(cast(inputs[i].value, DataType::kFloat32), axes[i], -1);
    if (c.flag("normalize")) x = unit_length(x, {-1}, c.since(kKeras3) ? 1e-14 : 1e-12);
    std::ranges::copy(sizes_of(x, 1, x.rank() - 1), std::back_inserter(sizes));
    matrices.push_back(reshape_to_sizes(
        x, {size_along(x, 0), size_across(x, 1, x.rank() - 1), size_along(x, -1)}));
  }
  if (sizes.size() == 1) sizes.emplace_back(1);
  return reshape_to_sizes(matmul(matrices[0], matrices[1], false, true), sizes);
}

}  // namespace

std::vector<Kind> merging_layers() {
  return {
      {"Add", lower_plain<Op::ADD>},
      {"Subtract", lower_plain<Op::SUB>},
      {"Average", lower_average},
      {"Multiply", lower_multiply},
      {"Maximum", lower_extreme<Op::MAXIMUM>},
      {"Minimum", lower_extreme<Op::MINIMUM>},
      {"Concatenate", lower_concatenate},
      {"Dot", lower_dot_layer},
  };
}

}  // namespace pare::keras
