// The wrappers of the TensorFlow Model Optimization Toolkit, in a model that was saved unstripped.
#include <algorithm>

#include "converter/building/fake_quant.h"
#include "converter/building/math.h"
#include "converter/keras/call.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

// The weights that the toolkit prunes and clusters.
std::vector<std::string> kernels_of(const Layer& wrapper) {
  std::vector<std::string> names;
  for (const Slot& slot : wrapper.parts.empty() ? Slots() : slots_of(*wrapper.parts[0].layer)) {
    if (is_one_of(slot.name.substr(slot.name.rfind('/') + 1),
                  "kernel recurrent_kernel pointwise_kernel embeddings"))
      names.push_back(slot.name);
  }
  return names;
}

// Calls the inner layer, with `change` applied to each of those weights.
template <typename Change>
Flows apply_changed(const Call& c, const std::vector<std::string>& names, const Change& change,
                    Arguments arguments) {
  const Layer& inner = c.layer.part("layer");
  const Call own(c.context, inner, c.arguments);
  for (const std::string& name : names) arguments.weights[name] = change(name, own.weight(name));
  return apply(c.context, inner, arguments);
}

// A slash would stand for an inner layer.
std::string mask_for(std::string kernel) {
  std::ranges::replace(kernel, '/', '_');
  return kernel + "_mask";
}

Results lower_pruned(const Call& c) {
  c.ignore_all();
  const auto masked = [&](const std::string& name, Wire weights) {
    return select(equal(c.weight(mask_for(name)), 0), 0, weights);
  };
  return apply_changed(c, kernels_of(c.layer), masked, c.arguments);
}

Slots pruned_slots(const Layer& wrapper) {
  Slots slots;
  for (const std::string& name : kernels_of(wrapper))
    slots.insert(slots.end(),
                 {{mask_for(name), true, false}, {mask_for(name) + "_threshold", true, false}});
  slots.push_back({"pruning_step", true, false});
  return slots;
}

// Each weight becomes the centroid nearest to it.
Results lower_clustered(const Call& c) {
  require(!c.flag("cluster_per_channel") && !c.flag("preserve_sparsity") &&
              kernels_of(c.layer).size() <= 1,
          "it clusters in a way that Pare does not follow. Save the model after strip_clustering");
  c.ignore_all();
  const auto clustered = [&](const std::string&, Wire weights) {
    const std::vector<float> centroids = c.weight("centroids").values().to_vector<float>();
    require(!centroids.empty(), "it has no centroids");
    std::vector<float> values = weights.values().to_vector<float>();
    for (float& value : values)
      value = std::ranges::min(centroids, {},
                               [&](float centroid) { return std::abs(centroid - value); });
    return c.constant(Array::of(weights.shape(), std::move(values)));
  };
  return apply_changed(c, kernels_of(c.layer), clustered, c.arguments);
}

Slots clustered_slots(const Layer& wrapper) {
  const bool has_kernel = !kernels_of(wrapper).empty();
  return {{"centroids", has_kernel}, {"pulling_indices", has_kernel, false}};
}

// What a wrapper of the default 8-bit scheme rounds, in the order in which it keeps their ranges.
struct Rounding {
  std::vector<std::string> weights;
  // The layer's own activation, if the wrapper takes that over.
  std::optional<Setting> activation;
  bool before_activation = false;
  bool after_activation = false;
  bool output = false;

  static Rounding of(const Layer& wrapper) {
    const Setting& scheme = wrapper.config["quantize_config"];
    const Setting& inner = wrapper.config["layer"]["config"]["activation"];
    Rounding rounding{.output = scheme["config"]["quantize_output"].is_true()};
    for (const Setting& name : scheme["config"]["weight_attrs"].list())
      rounding.weights.push_back(name.text());
    if (scheme["class_name"].is("Default8BitActivationQuantizeConfig"))
      rounding.output =
          rounding.output && is_one_of(name_of_activation(inner), "relu relu6 swish silu gelu");
    if (!inner["class_name"].is("QuantizeAwareActivation")) return rounding;
    const Setting& function = inner["config"]["activation"];
    // One that follows in a layer of its own, as after a batch norm, leaves nothing to do here.
    rounding.activation = function["class_name"].is("NoOpActivation") ? Setting() : function;
    const std::string name = name_of_activation(function);
    rounding.before_activation = is_one_of(name, "softmax sigmoid tanh gelu");
    rounding.after_activation = is_one_of(name, "linear relu swish silu gelu");
    return rounding;
  }
};

Wire rounded(const Call& c, Wire x, const std::string& range, int32_t bits = 8,
             bool narrow = false) {
  const auto bound = [&](const char* suffix) {
    return c.weight(range + suffix).values().to_vector<float>();
  };
  return fake_quantize(x, bound("_min"), bound("_max"), bits, narrow);
}

Results lower_quantized(const Call& c) {
  const Setting& scheme = c["quantize_config"]["class_name"];
  require(scheme.is("NoOpQuantizeConfig") || scheme.text().starts_with("Default8Bit"),
          "its QuantizeConfig, {}, is written in Python. {}", scheme.text(), kExportRemedy);
  c.ignore("name_prefix");
  const Rounding rounding = Rounding::of(c.layer);
  Arguments arguments = c.arguments;
  if (rounding.activation) arguments.named["activation"] = Setting(std::string("linear"));
  const auto round_weights = [&](const std::string& name, Wire weights) {
    return rounded(c, weights, name, 8, true);
  };
  Flows results = apply_changed(c, rounding.weights, round_weights, arguments);
  Wire& y = results.at(0).value;
  if (rounding.before_activation) y = rounded(c, y, "pre_activation");
  if (rounding.activation) y = activate(c.context, *rounding.activation, y);
  if (rounding.after_activation) y = rounded(c, y, "post_activation");
  if (rounding.output) y = rounded(c, y, "output");
  return results;
}

Slots quantized_slots(const Layer& wrapper) {
  const Rounding rounding = Rounding::of(wrapper);
  Slots slots = {{"optimizer_step", true, false}};
  const auto add_range = [&](const std::string& name, bool is_present) {
    slots.insert(slots.end(),
                 {{name + "_min", is_present, false}, {name + "_max", is_present, false}});
  };
  for (const std::string& name : rounding.weights) add_range(name, true);
  add_range("pre_activation", rounding.before_activation);
  add_range("post_activation", rounding.after_activation);
  add_range("output", rounding.output);
  return slots;
}

Results lower_quantized_input(const Call& c) {
  const Setting& quantizer = c["quantizer"]["config"];
  if (quantizer.is_null()) return c.input();
  return rounded(c, c.real(), "input", quantizer["num_bits"].integer(),
                 quantizer["narrow_range"].is_true());
}

Slots quantized_input_slots(const Layer& layer) {
  const bool rounds = layer.config["quantizer"].is_map();
  return {
      {"input_min", rounds, false}, {"input_max", rounds, false}, {"optimizer_step", true, false}};
}

}  // namespace

std::vector<std::string> borrowed_weights(const Layer& wrapper) {
  if (wrapper.class_name == "ClusterWeights") return kernels_of(wrapper);
  return wrapper.class_name.starts_with("QuantizeWrapper") ? Rounding::of(wrapper).weights
                                                           : std::vector<std::string>();
}

std::vector<Kind> toolkit_layers() {
  return {
      {"PruneLowMagnitude", lower_pruned, Mask::kOwn, pruned_slots},
      {"ClusterWeights", lower_clustered, Mask::kOwn, clustered_slots},
      {"QuantizeWrapper QuantizeWrapperV2", lower_quantized, Mask::kOwn, quantized_slots},
      {"QuantizeLayer", lower_quantized_input, Mask::kOwn, quantized_input_slots},
  };
}

}  // namespace pare::keras
