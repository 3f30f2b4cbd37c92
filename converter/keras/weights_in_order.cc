#include <algorithm>
#include <functional>
#include <set>

#include "converter/keras/kinds.h"
#include "converter/keras/model_file.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

struct Place {
  Layer* layer;
  std::string name;
  bool is_trained;
};

// The weights of a layer and of all inside it. A shared layer counts once. Those that training
// changes come first.
class Places {
 public:
  Places(Layer& layer, Version version) : version_(version) {
    add(layer, true);
    std::stable_partition(all.begin(), all.end(), std::mem_fn(&Place::is_trained));
  }

  std::vector<Place> all;

 private:
  void add(Layer& layer, bool may_train) {
    if (!seen_.insert(&layer).second) return;
    const bool trains =
        may_train && (layer.config["trainable"].is_null() || layer.config["trainable"].is_true());
    const auto first = std::ssize(all);
    // In Keras 2 a layer that is made trainable again is so even inside a frozen model.
    for (const Layer::Part& part : layer.parts)
      add(*part.layer, trains || (version_ < kKeras3 && layer.is_model));
    // All of TF-MOT's wrappers but one list the weights that they hold after the others.
    for (const std::string& name : layer.class_name == "QuantizeWrapperV2"
                                       ? std::vector<std::string>()
                                       : borrowed_weights(layer))
      std::stable_partition(all.begin() + first, all.end(),
                            [&](const Place& place) { return place.name != name; });
    for (const Slot& slot : slots_of(layer))
      all.push_back({&layer, slot.name, trains && slot.is_trained});
  }

  Version version_;
  std::set<const Layer*> seen_;
};

// A long list is cut into several attributes.
std::vector<std::string> weight_names(const Hdf5Contents& stored, const std::string& group) {
  const std::string key = group + "@weight_names";
  if (stored.attributes.contains(key)) return stored.attributes.at(key);
  std::vector<std::string> names;
  for (int part = 0; stored.attributes.contains(key + std::to_string(part)); ++part)
    std::ranges::copy(stored.attributes.at(key + std::to_string(part)), std::back_inserter(names));
  return names;
}

// "dense/kernel:0" is "kernel".
std::string_view short_name(std::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  return name.substr(0, name.find(':'));
}

// Many weights have one shape, so that a wrong order would go unnoticed.
void require_same_role(const Place& place, std::string_view stored_name) {
  constexpr std::string_view kRoles =
      "kernel recurrent_kernel bias gamma beta moving_mean moving_variance";
  const std::string_view wanted = short_name(place.name);
  const std::string_view found = short_name(stored_name);
  require(wanted == found || !is_one_of(wanted, kRoles) || !is_one_of(found, kRoles),
          "the file has '{}' where {} needs its {}. Save the model as a .keras file", stored_name,
          place.layer->describe(), wanted);
}

void bind_group(Layer& layer, const std::string& group, Version version,
                const Hdf5Contents& stored) {
  const std::vector<std::string> names = weight_names(stored, group);
  const auto array = [&](const std::string& name) {
    const auto found = stored.arrays.find(group + "/" + name);
    require(found != stored.arrays.end(), "it lacks the weight '{}'. Save the model again", name);
    return found->second;
  };
  if (layer.class_name.ends_with("Lookup") && names.size() == 1) {
    layer.weights["vocabulary"] = array(names[0]);
    return;
  }
  const std::vector<Place> places = Places(layer, version).all;
  if (places.size() != names.size()) fail_for_weights(layer, places.size(), names.size());
  for (size_t i = 0; i < places.size(); ++i) {
    require_same_role(places[i], names[i]);
    places[i].layer->weights[places[i].name] = array(names[i]);
  }
}

}  // namespace

void bind_weights_in_order(const ModelFile& file, const Hdf5Contents& stored) {
  for (const Layer::Part& part : file.model->parts) {
    if (!part.layer->is_op && !first_unknown(*part.layer))
      bind_group(*part.layer, "model_weights/" + part.name, file.version, stored);
  }
}

}  // namespace pare::keras
