#include "converter/keras/layer.h"

#include <algorithm>
#include <set>

#include "converter/keras/kinds.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

// A user's class may have the name of a built-in one. Only .keras files say where a class is from.
bool is_from_keras(const Setting& serialized) {
  if (!serialized.map().contains("module")) return true;
  if (!serialized["module"].is_text()) return false;
  const std::string& module = serialized["module"].text();
  return is_one_of(module.substr(0, module.find('.')),
                   "keras tf_keras tensorflow tensorflow_model_optimization");
}

// Keras 3 has both a layer and an op called Add. Only a layer can be trainable.
bool is_op(const Setting& serialized, Version version) {
  if (serialized["module"].is_text()) {
    const std::string& module = serialized["module"].text();
    return module.starts_with("keras.src.ops") || module.starts_with("keras.src.activations");
  }
  return version >= kKeras3 && !serialized["config"].map().contains("trainable") &&
         find_op_kind(serialized["class_name"].text()) != nullptr;
}

Setting reversed(const Setting& recurrent) {
  Setting::Map config = recurrent["config"].map();
  config["go_backwards"] = Setting(!recurrent["config"]["go_backwards"].is_true());
  Setting::Map copy = recurrent.map();
  copy["config"] = Setting(std::move(config));
  copy.erase("shared_object_id");
  return Setting(std::move(copy));
}

class Parser {
 public:
  explicit Parser(Version version) : version_(version) {}

  std::shared_ptr<Layer> parse(const Setting& serialized) {
    const Setting& id = serialized["shared_object_id"];
    if (id.is_integer() && shared_.contains(id.whole())) return shared_[id.whole()];
    const auto layer = std::make_shared<Layer>();
    layer->class_name = serialized["class_name"].text();
    layer->config = serialized["config"];
    layer->name =
        layer->config["name"].is_text() ? layer->config["name"].text() : layer->class_name;
    layer->built_for = layer->config["build_input_shape"].is_list()
                           ? layer->config["build_input_shape"]
                           : serialized["build_config"]["input_shape"];
    layer->is_op = is_op(serialized, version_);
    // A subclass of a functional model saves its graph too, but its code may do something else.
    if (is_from_keras(serialized)) {
      // Until Keras 2.2.3, a Sequential model's configuration was the list of its layers.
      const Setting& layers = layer->config.is_list() ? layer->config : layer->config["layers"];
      layer->is_model =
          is_one_of(layer->class_name, "Sequential Functional Model") && layers.is_list();
      if (!layer->is_model) layer->kind = find_kind(*layer);
      if (layer->is_known()) add_parts(*layer, layers);
    }
    if (id.is_integer()) shared_[id.whole()] = layer;
    return layer;
  }

 private:
  void add_parts(Layer& layer, const Setting& layers) {
    const Setting& config = layer.config;
    for (const Setting& entry : layers.list()) {
      const std::shared_ptr<Layer> part = parse(entry);
      layer.parts.push_back({"layers", part,
                             entry["name"].is_text() ? entry["name"].text() : part->name,
                             entry["inbound_nodes"]});
    }
    for (const Setting& entry : config["cells"].list())
      layer.parts.push_back({"cells", parse(entry)});
    if (layer.class_name == "Bidirectional") {
      layer.parts.push_back({"forward_layer", parse(config["layer"])});
      layer.parts.push_back(
          {"backward_layer", parse(config["backward_layer"].is_map() ? config["backward_layer"]
                                                                     : reversed(config["layer"]))});
      return;
    }
    for (const char* attribute : {"layer", "cell"}) {
      if (config[attribute].is_map()) layer.parts.push_back({attribute, parse(config[attribute])});
    }
    if (layer.class_name == "TimeDistributed" && version_ < kKeras3) {
      for (const Layer::Part& part : layer.parts) part.layer->variable_scope = layer.name;
    }
  }

  Version version_;
  std::map<int64_t, std::shared_ptr<Layer>> shared_;
};

const Layer* first_unknown(const Layer& layer, std::set<const Layer*>& seen) {
  if (!layer.is_known()) return &layer;
  if (!seen.insert(&layer).second) return nullptr;
  for (const Layer::Part& part : layer.parts) {
    if (const Layer* unknown = first_unknown(*part.layer, seen)) return unknown;
  }
  return nullptr;
}

}  // namespace

const Layer& Layer::part(std::string_view attribute) const {
  const auto found = std::ranges::find(parts, attribute, &Part::attribute);
  require(found != parts.end(), "its configuration lacks its '{}'", attribute);
  return *found->layer;
}

std::shared_ptr<Layer> parse_layer(const Setting& serialized, Version version) {
  return Parser(version).parse(serialized);
}

std::string variable_path(const Layer& layer, std::string_view weight, Version version) {
  // A file has inner layers under their attributes, and a variable's path under their names.
  const std::map<std::string, std::string> inner_names = {
      {"query_dense", "query"},
      {"key_dense", "key"},
      {"value_dense", "value"},
      {"output_dense", "attention_output"},
      {"cell", layer.class_name == "SimpleRNN" ? "simple_rnn_cell"
                                               : lowercase(layer.class_name) + "_cell"}};
  std::vector<std::string> parts = split(weight, '/');
  if (inner_names.contains(parts[0])) parts[0] = inner_names.at(parts[0]);
  if (version >= kKeras3 && layer.class_name.starts_with("Depthwise") && parts[0] != "bias")
    parts[0] = "kernel";
  return (layer.variable_scope.empty() ? layer.name : layer.variable_scope) + "/" +
         join(parts, "/");
}

const Layer* first_unknown(const Layer& layer) {
  std::set<const Layer*> seen;
  return first_unknown(layer, seen);
}

}  // namespace pare::keras
