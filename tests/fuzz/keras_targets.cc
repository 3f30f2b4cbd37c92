#include <algorithm>
#include <filesystem>

#include "converter/keras/lower.h"
#include "converter/pipeline/pipeline.h"
#include "graph/tflite/writer.h"
#include "runtime/base/archive.h"
#include "runtime/base/file.h"
#include "tests/fuzz/targets.h"

namespace pare::fuzz {
namespace {

void convert_file(const keras::ModelFile& file) {
  Initializer initializer;
  Model model = keras::lower(file, {}, initializer);
  write_tflite(finish_conversion(std::move(model), Rewrites::kAll, initializer));
}

std::vector<std::string> file_seeds() {
  std::vector<std::string> seeds;
  for (const char* path : {"keras3/model.keras", "keras3_h5/model.h5", "keras2_h5/model.h5"})
    seeds.emplace_back(
        map_file(fmt::format("{}/sequential_without_input.{}", PARE_MODELS, path)).text());
  return seeds;
}

// A recorded .keras file, taken apart once.
struct Archive {
  std::vector<ZipMember> members;
  keras::Hdf5Contents weights;

  Buffer member(const std::string& name) const {
    const auto found = std::ranges::find(members, name, &ZipMember::name);
    return found == members.end() ? Buffer() : found->contents();
  }
};

const std::map<std::string, Archive>& archives() {
  static const auto kArchives = [] {
    std::map<std::string, Archive> all;
    for (const auto& folder : std::filesystem::directory_iterator(PARE_MODELS)) {
      if (!std::filesystem::exists(folder.path() / "model.keras")) continue;
      Archive& archive = all[folder.path().filename()];
      archive.members = list_zip(map_file(folder.path() / "model.keras"));
      archive.weights = keras::read_hdf5(archive.member("model.weights.h5"));
    }
    return all;
  }();
  return kArchives;
}

// The first line names a recorded file, and the rest takes the place of its configuration. That
// reaches the layers, where the checksums of a whole file would stop a change.
void convert_configuration(const Buffer& bytes) {
  const size_t end = bytes.text().find('\n');
  const std::string name(bytes.text().substr(0, end));
  require(end != std::string::npos && archives().contains(name), "there is no such recording");
  const Archive& archive = archives().at(name);
  const keras::Version version =
      name.ends_with("keras2") ? keras::Version{2, 19} : keras::Version{3, 16};
  const keras::ModelFile file{
      version, keras::parse_layer(keras::Setting::parse(bytes.text().substr(end)), version)};
  require(file.model->is_model, "it is no model");
  keras::bind_weights_by_path(file, archive.weights, std::bind_front(&Archive::member, &archive));
  convert_file(file);
}

std::vector<std::string> configuration_seeds() {
  std::vector<std::string> seeds;
  for (const auto& [name, archive] : archives())
    seeds.push_back(name + "\n" + std::string(archive.member("config.json").text()));
  return seeds;
}

}  // namespace

std::vector<Target> keras_targets() {
  return {{"keras_file", [](const Buffer& bytes) { convert_file(keras::parse_model_file(bytes)); },
           file_seeds},
          {"keras_configuration", convert_configuration, configuration_seeds}};
}

}  // namespace pare::fuzz
