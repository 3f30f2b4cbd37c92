#include <algorithm>
#include <set>

#include "converter/keras/kinds.h"
#include "converter/keras/model_file.h"
#include "runtime/base/text.h"

namespace pare::keras {
namespace {

// "Conv2DTranspose" is "conv2d_transpose", "ReLU" is "re_lu", and "QuantizeWrapperV2" ends in
// "_v2".
std::string snake_case(std::string_view name) {
  const auto is_upper = [&](size_t at) { return name[at] >= 'A' && name[at] <= 'Z'; };
  const auto is_lower = [&](size_t at) {
    return at < name.size() && name[at] >= 'a' && name[at] <= 'z';
  };
  std::string words;
  for (size_t at = 0; at < name.size(); ++at) {
    if (at > 0 && is_upper(at) && (is_lower(at - 1) || is_lower(at + 1))) words += '_';
    if (std::isalnum(static_cast<unsigned char>(name[at])) != 0 || name[at] == '_')
      words += name[at];
  }
  return lowercase(words);
}

class Binder {
 public:
  Binder(Version version, const Hdf5Contents& stored, const Members& members)
      : version_(version), stored_(stored), members_(members) {}

  // `path` is empty or ends in a slash. A shared layer is saved where it is first met.
  void bind(Layer& layer, const std::string& path) {
    if (!layer.is_known() || !visited_.insert(&layer).second) return;
    bind_own(layer, path);
    if (layer.class_name.ends_with("Lookup")) bind_vocabulary(layer, path);
    std::map<std::string, int> counts;
    for (const Layer::Part& part : layer.parts) {
      const bool is_listed = is_one_of(part.attribute, "layers cells");
      if (part.layer->is_op ||
          (is_listed && version_ < kKeras3 && visited_.contains(part.layer.get())))
        continue;
      std::string place = folder_for(path, part.attribute);
      if (is_listed) {
        // The folder goes by the class's name in Python, and not by the one that it is exported as.
        const std::string& exported = part.layer->class_name;
        const std::string name =
            snake_case(exported == "GroupQueryAttention" ? "GroupedQueryAttention" : exported);
        const int count = counts[name]++;
        place += count == 0 ? name + "/" : fmt::format("{}_{}/", name, count);
      }
      bind(*part.layer, place);
    }
  }

 private:
  bool has_arrays_in(const std::string& folder) const {
    const auto next = stored_.arrays.lower_bound(folder);
    return next != stored_.arrays.end() && next->first.starts_with(folder);
  }

  // Releases differ in the attribute by which they first reach a layer.
  std::string folder_for(const std::string& path, const std::string& attribute) const {
    std::vector<std::string> others = {"_" + attribute};
    if (attribute == "layers")
      others = {"_layers", "_layer_checkpoint_dependencies", "_pipeline_layers"};
    if (attribute == "forward_layer") others = {"layer"};
    for (const std::string& other : others) {
      if (!has_arrays_in(path + attribute + "/") && has_arrays_in(path + other + "/"))
        return path + other + "/";
    }
    return path + attribute + "/";
  }

  std::vector<Array> arrays_of(const std::string& path) const {
    std::vector<Array> arrays;
    while (true) {
      const auto found = stored_.arrays.find(fmt::format("{}vars/{}", path, arrays.size()));
      if (found == stored_.arrays.end()) return arrays;
      arrays.push_back(found->second);
    }
  }

  void bind_own(Layer& layer, const std::string& path) const {
    std::map<std::string, std::vector<std::string>> by_folder = {{path, {}}};
    for (const Slot& slot : slots_of(layer)) {
      const size_t slash = slot.name.find('/');
      by_folder[slash == std::string::npos ? path : folder_for(path, slot.name.substr(0, slash))]
          .push_back(slot.name);
    }
    for (auto& [folder, names] : by_folder) {
      std::vector<Array> arrays = arrays_of(folder);
      if (arrays.size() < names.size())  // its wrapper has given it the rest
        std::erase_if(names, [&](const std::string& name) { return layer.weights.contains(name); });
      if (!layer.parts.empty() && arrays.size() > names.size())
        lend_to_inner_layer(layer, arrays, names.size());
      if (arrays.size() != names.size()) fail_for_weights(layer, names.size(), arrays.size());
      for (size_t i = 0; i < names.size(); ++i) layer.weights[names[i]] = arrays[i];
    }
  }

  // A wrapper's own weights come after those of its inner layer that it refers to.
  static void lend_to_inner_layer(const Layer& wrapper, std::vector<Array>& arrays, size_t own) {
    const std::vector<std::string> borrowed = borrowed_weights(wrapper);
    const auto first_own = arrays.end() - static_cast<ptrdiff_t>(own);
    if (own + borrowed.size() > arrays.size()) return;
    auto array = first_own - std::ssize(borrowed);
    for (const std::string& name : borrowed) wrapper.parts[0].layer->weights[name] = *array++;
    arrays.erase(arrays.begin(), first_own);
  }

  void bind_vocabulary(Layer& layer, const std::string& path) const {
    if (const auto found = stored_.arrays.find(path + "vars/idf_weights");
        found != stored_.arrays.end())
      layer.weights["idf_weights"] = found->second;
    const Buffer file = members_("assets/" + path + "vocabulary.txt");
    if (file.is_null()) return;
    std::vector<std::string> lines = split(file.text(), '\n');
    for (std::string& line : lines) {
      if (line.ends_with('\r')) line.pop_back();
    }
    while (!lines.empty() && lines.back().empty()) lines.pop_back();
    layer.weights["vocabulary"] =
        Array::of_strings({to_dimension(std::ssize(lines))},
                          std::vector<std::string_view>(lines.begin(), lines.end()));
  }

  Version version_;
  const Hdf5Contents& stored_;
  const Members& members_;
  std::set<const Layer*> visited_;
};

}  // namespace

void bind_weights_by_path(const ModelFile& file, const Hdf5Contents& stored,
                          const Members& members) {
  Binder(file.version, stored, members).bind(*file.model, "");
}

}  // namespace pare::keras
