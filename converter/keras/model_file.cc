#include "converter/keras/model_file.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "converter/keras/limits.h"
#include "runtime/base/archive.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"

namespace pare::keras {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfiguration = "config.json";
constexpr const char* kWeights = "model.weights.h5";

// Such as "3.8.0" or "2.2.4-tf".
Version parse_version(std::string_view text) {
  Version version;
  const char* dot = std::from_chars(text.begin(), text.end(), version.generation).ptr;
  if (dot != text.end()) std::from_chars(dot + 1, text.end(), version.release);
  require(version.generation == 2 || version.generation == 3,
          "it was saved by Keras '{}', and Pare reads the files of Keras 2 and 3. Load it in one "
          "of those, and save it again",
          text);
  return version;
}

ModelFile parse_configuration(std::string_view json, Version version) {
  const ModelFile file{version, parse_layer(Setting::parse(json), version)};
  require(file.model->is_model,
          "the model is of the class {}, whose Python code is not in the file. {}",
          file.model->class_name, kExportRemedy);
  return file;
}

ModelFile from_hdf5(const Buffer& bytes) {
  const Hdf5Contents stored = read_hdf5(bytes);
  const auto attribute = [&](const std::string& key) {
    const auto found = stored.attributes.find(key);
    return found == stored.attributes.end() || found->second.empty() ? "" : found->second[0];
  };
  require(!attribute("@model_config").empty(),
          "this HDF5 file holds no model. If it is from save_weights(), it has only weights: build "
          "the model in "
          "Python, load them, and write it with model.save('model.keras')");
  const std::string version = attribute("@keras_version");
  ModelFile file = parse_configuration(
      attribute("@model_config"),
      parse_version(version.empty() ? attribute("model_weights@keras_version") : version));
  bind_weights_in_order(file, stored);
  return file;
}

ModelFile from_members(const Members& members) {
  const Buffer configuration = members(kConfiguration);
  require(!configuration.is_null(),
          "this is a zip archive, and not a .keras file. Unpack it first");
  const Buffer metadata = members("metadata.json");
  const Buffer weights = members(kWeights);
  require(!metadata.is_null() && !weights.is_null(),
          "it lacks metadata.json or {}. Save the model again with model.save('model.keras')",
          kWeights);
  ModelFile file = parse_configuration(
      configuration.text(), parse_version(Setting::parse(metadata.text())["keras_version"].text()));
  bind_weights_by_path(file, with_context(kWeights, [&] { return read_hdf5(weights); }), members);
  return file;
}

ModelFile from_archive(const Buffer& bytes) {
  const std::vector<ZipMember> listed = list_zip(bytes);
  return from_members([&](const std::string& name) {
    const auto member = std::ranges::find(listed, name, &ZipMember::name);
    if (member == listed.end()) return Buffer();
    return with_context(name, [&] {
      Unpacker unpacker = Unpacker::of(*member);
      return name == kWeights ? std::move(unpacker).to_disk(limits::kModelBytes)
                              : std::move(unpacker).to_memory(kMostConfigurationBytes);
    });
  });
}

}  // namespace

bool is_model_file(const std::string& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored))
    return fs::exists(fs::path(path) / kConfiguration, ignored) &&
           fs::exists(fs::path(path) / kWeights, ignored);
  try {
    const Buffer file = map_file(path);
    return is_hdf5(file) || is_zip(file);
  } catch (const Error&) {
    return false;
  }
}

ModelFile parse_model_file(const Buffer& file) {
  return is_zip(file) ? from_archive(file) : from_hdf5(file);
}

ModelFile load_model_file(const std::string& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return parse_model_file(map_file(path));
  return from_members([&](const std::string& name) {
    const fs::path member = fs::path(path) / name;
    return fs::exists(member, ignored) ? with_context(name, [&] { return map_file(member); })
                                       : Buffer();
  });
}

void fail_for_weights(const Layer& layer, size_t needed, size_t stored) {
  fail(
      "{} has {} weight(s) in the file, and Keras's own has {}. If the class is your own, or the "
      "model was "
      "quantized in Keras: {}",
      layer.describe(), stored, needed, kExportRemedy);
}

}  // namespace pare::keras
