#include "converter/keras/kinds.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace pare::keras {
namespace {

using Index = std::map<std::string, const Kind*, std::less<>>;

Index index_of(const std::vector<Family>& families, std::string (*key_of)(std::string_view)) {
  Index index;
  for (const Family& family : families) {
    for (const Kind& kind : family.kinds) {
      for (const std::string& name : split(kind.names, ' ')) index[key_of(name)] = &kind;
    }
  }
  return index;
}

const Kind* found_in(const Index& index, std::string_view key) {
  const auto found = index.find(key);
  return found == index.end() ? nullptr : found->second;
}

std::string as_it_is(std::string_view name) { return std::string(name); }

// "math.reduce_sum" and "ReduceSum" are both "reducesum".
std::string plain_letters(std::string_view name) {
  std::string key = lowercase(name.substr(name.rfind('.') + 1));
  std::erase(key, '_');
  return key;
}

}  // namespace

Results::Results(const Wires& values) {
  for (const Wire& value : values) flows.push_back({value});
}

const std::vector<Family>& layer_families() {
  static const std::vector<Family> kFamilies = {
      {"Core", core_layers()},
      {"Activations", activation_layers()},
      {"Convolution", convolution_layers()},
      {"Pooling", pooling_layers()},
      {"Normalization", normalization_layers()},
      {"Attention", attention_layers()},
      {"Recurrent", recurrent_layers()},
      {"Merging", merging_layers()},
      {"Reshaping", reshaping_layers()},
      {"Wrappers", wrapper_layers()},
      {"Images", image_layers()},
      {"Audio", audio_layers()},
      {"Features", feature_layers()},
      {"Only for training, and so dropped", training_layers()},
      {"TF-MOT", toolkit_layers()},
  };
  return kFamilies;
}

const std::vector<Family>& op_families() {
  static const std::vector<Family> kFamilies = {
      {"Activations", activation_ops()},    {"Elementwise", elementwise_ops()},
      {"Shapes and indexing", array_ops()}, {"Reductions and products", reduction_ops()},
      {"Networks", network_ops()},
  };
  return kFamilies;
}

const Kind* find_op_kind(std::string_view name) {
  static const Index kOps = index_of(op_families(), plain_letters);
  return found_in(kOps, plain_letters(name));
}

const Kind* find_kind(const Layer& layer) {
  static const std::vector<Family> kRefused = {{"", refused_layers()}};
  static const Index kRefusedLayers = index_of(kRefused, as_it_is);
  static const Index kLayers = index_of(layer_families(), as_it_is);
  if (layer.is_op) return find_op_kind(layer.class_name);
  if (is_one_of(layer.class_name, "TFOpLambda SlicingOpLambda"))
    return find_op_kind(layer.config["function"].text());
  // Keras 2 registers these for saving as a user would, which puts a package before their names.
  const bool is_registered = is_one_of(
      layer.class_name, "Custom>CustomScaleLayer Custom>LayerScale Custom>StochasticDepth");
  const std::string name =
      layer.class_name.substr(is_registered ? layer.class_name.find('>') + 1 : 0);
  const Kind* kind = found_in(kLayers, name);
  return kind ? kind : found_in(kRefusedLayers, name);
}

Slots slots_of(const Layer& layer) {
  Slots slots = layer.kind && layer.kind->slots ? layer.kind->slots(layer) : Slots();
  std::erase_if(slots, [](const Slot& slot) { return !slot.is_present; });
  return slots;
}

Slots kernel_and_bias(const Layer& layer) { return {{"kernel"}, {"bias", has_bias(layer)}}; }

}  // namespace pare::keras
