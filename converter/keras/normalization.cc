// Normalization by stored statistics, and by each sample's own.
#include <algorithm>

#include "converter/building/batch_norm.h"
#include "converter/keras/call.h"

namespace pare::keras {
namespace {

Ints normalized_axes(const Call& c, int rank) {
  Ints axes = c["axis"].is_null() ? Ints{-1} : c["axis"].integers();
  for (int32_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  require(!axes.empty(), "it has no axis");
  return axes;
}

// A weight that has only `axes` of `x`, in a shape that broadcasts against it.
Wire spread(Wire weight, Wire x, const Ints& axes) {
  if (!weight) return weight;
  Shape shape(x.rank() - axes[0], 1);
  for (const int32_t axis : axes) shape[axis - axes[0]] = x.dim(axis);
  return reshape(weight, shape);
}

Wire scaled_and_shifted(Wire x, Wire gain, Wire offset) {
  if (gain) x = x * gain;
  return offset ? x + offset : x;
}

Wire inverse_root_mean_square(Wire x, const Ints& axes, double epsilon) {
  return unary(Op::RSQRT, reduce(Op::MEAN, unary(Op::SQUARE, x), axes, true) + epsilon);
}

Wire standardized(Wire x, const Ints& axes, double epsilon) {
  const Wire centred = x - reduce(Op::MEAN, x, axes, true);
  return centred * inverse_root_mean_square(centred, axes, epsilon);
}

Results lower_batch_norm(const Call& c) {
  c.ignore("synchronized fused renorm renorm_clipping renorm_momentum virtual_batch_size");
  require(!c.context.is_training || !c.flag("trainable", true),
          "it is called with training=True, and so uses each batch's own statistics. Build the "
          "model without that");
  const Wire x = c.real();
  const Ints axes = normalized_axes(c, x.rank());
  const auto weight = [&](std::string_view name, double fallback) {
    const Wire stored = c.weight(name);
    return stored ? spread(stored, x, axes) : scalar(x, fallback);
  };
  return batch_norm(x, weight("moving_mean", 0), weight("moving_variance", 1), weight("gamma", 1),
                    weight("beta", 0), static_cast<float>(c.number("epsilon", 1e-3)));
}

Results lower_group_norm(const Call& c) {
  require(c.since(kKeras3) || !c.mask(), "its input has a mask. {}", kExportRemedy);
  const Wire x = c.real();
  const int axis = normalized_axes(c, x.rank())[0];
  const int32_t channels = x.dim(axis);
  const int32_t groups = c.integer("groups", 32) == -1 ? channels : c.integer("groups", 32);
  require(axis > 0 && groups > 0 && channels > 0 && channels % groups == 0,
          "{} channels do not divide into {} groups", channels, groups);
  const int32_t group_size = channels / groups;
  const Wire grouped =
      reshape_to_sizes(x, {size_along(x, 0), size_across(x, 1, axis), int_scalar(x, groups),
                           size_across(x, axis + 1, x.rank()) * group_size});
  const Wire y = reshape(standardized(grouped, {1, 3}, c.number("epsilon", 1e-3)), shape_of(x));
  return scaled_and_shifted(y, spread(c.weight("gamma"), x, {axis}),
                            spread(c.weight("beta"), x, {axis}));
}

Results lower_unit_norm(const Call& c) {
  return unit_length(c.real(), normalized_axes(c, c.input().rank()),
                     c.since(kKeras3) ? 1e-24 : 1e-12);
}

Slots gain_and_offset(const Layer& layer) {
  const bool only_scales = layer.config["rms_scaling"].is_true();
  return {{"gamma", layer.config["scale"].is_true() || only_scales},
          {"beta", layer.config["center"].is_true() && !only_scales}};
}

Slots batch_norm_slots(const Layer& layer) {
  Slots slots = gain_and_offset(layer);
  for (const char* name : {"moving_mean", "moving_variance"}) slots.push_back({name, true, false});
  for (const char* name : {"moving_stddev", "renorm_mean", "renorm_stddev"})
    slots.push_back({name, layer.config["renorm"].is_true(), false});
  return slots;
}

}  // namespace

Wire layer_normalized(const Call& c, Wire gain, Wire offset, double default_epsilon) {
  const Wire x = c.real();
  const Ints axes = normalized_axes(c, x.rank());
  const double epsilon = c.number("epsilon", default_epsilon);
  // With rms_scaling, Keras divides by the deviation all the same, but leaves the mean in.
  const Wire y = c.flag("rms_scaling") ? x * inverse_root_mean_square(
                                                 x - reduce(Op::MEAN, x, axes, true), axes, epsilon)
                                       : standardized(x, axes, epsilon);
  return scaled_and_shifted(y, spread(gain, x, axes), spread(offset, x, axes));
}

Wire rms_normalized(const Call& c, Wire gain, double default_epsilon) {
  const Wire x = c.real();
  return scaled_and_shifted(x * inverse_root_mean_square(x, normalized_axes(c, x.rank()),
                                                         c.number("epsilon", default_epsilon)),
                            gain, {});
}

std::vector<Kind> normalization_layers() {
  return {
      {"BatchNormalization BatchNormalizationV1 SyncBatchNormalization", lower_batch_norm,
       Mask::kKept, batch_norm_slots},
      {"LayerNormalization",
       [](const Call& c) -> Results {
         return layer_normalized(c, c.weight("gamma"), c.weight("beta"), 1e-3);
       },
       Mask::kKept, gain_and_offset},
      {"RMSNormalization",
       [](const Call& c) -> Results { return rms_normalized(c, c.weight("scale"), 1e-6); },
       Mask::kOwn, [](const Layer&) { return Slots{{"scale"}}; }},
      {"GroupNormalization", lower_group_norm, Mask::kKept, gain_and_offset},
      {"UnitNormalization", lower_unit_norm, Mask::kKept},
  };
}

}  // namespace pare::keras
