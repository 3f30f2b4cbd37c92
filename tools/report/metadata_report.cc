#include "tools/report/metadata_report.h"

#include <fmt/format.h>

#include "graph/metadata/attached_files.h"
#include "graph/metadata/standard.h"
#include "runtime/base/text.h"
#include "training/data/preprocessing.h"

namespace pare {
namespace {

// In the orders of the schema.
const std::vector<std::string> kKinds = {"", "features", "image", "boxes", "audio"};
const std::vector<std::string> kColours = {"", "rgb", "grey"};
const std::vector<std::string> kRoles = {
    "",           "description", "class names", "class names", "score calibration",
    "vocabulary", "search index"};
const std::vector<std::string> kActions = {"",
                                           "normalization",
                                           "score calibration",
                                           "score threshold",
                                           "WordPiece tokenizer",
                                           "SentencePiece tokenizer",
                                           "regex tokenizer"};

template <typename Enum>
std::string name_in(const std::vector<std::string>& names, Enum value) {
  return static_cast<size_t>(value) < names.size() ? names[static_cast<size_t>(value)] : "unknown";
}

void add(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

// By the shortest digits that give the float32 again: 0.485, and not 0.48500001430511475.
double shortest(float value) { return std::strtod(fmt::format("{}", value).c_str(), nullptr); }

void add(Json& object, const char* key, const std::vector<float>& values) {
  for (const float value : values) object[key].push_back(shortest(value));
}

Json end_to_json(const standard::EndT& end) {
  Json json = {{"name", end.name}};
  add(json, "description", end.description);
  add(json, "content", name_in(kKinds, kind_of(end)));
  if (const standard::PictureT* picture = picture_of(end))
    add(json, "colours", name_in(kColours, picture->colours));
  if (const standard::SoundT* sound = sound_of(end)) {
    json["sample_rate"] = sound->sample_rate;
    json["channels"] = sound->channels;
  }
  for (const auto& step : end.steps) json["steps"].push_back(name_in(kActions, step->action.type));
  if (const standard::NormalizationT* normalization = normalization_of(end)) {
    add(json, "mean", normalization->mean);
    add(json, "std", normalization->std);
  }
  if (end.bounds) {
    add(json, "min", end.bounds->lowest);
    add(json, "max", end.bounds->highest);
  }
  for (const auto& file : end.files) {
    Json entry = {{"name", file->name}};
    add(entry, "holds", name_in(kRoles, file->role));
    add(entry, "locale", file->locale);
    json["files"].push_back(entry);
  }
  return json;
}

Json standard_to_json(const StandardMetadata& metadata) {
  Json json = Json::object();
  add(json, "name", metadata.name);
  add(json, "description", metadata.description);
  add(json, "version", metadata.version);
  add(json, "author", metadata.author);
  add(json, "license", metadata.license);
  json["inputs"] = json["outputs"] = Json::array();
  for (size_t i = 0; const standard::EndT* end = described_input(metadata, i); ++i)
    json["inputs"].push_back(end_to_json(*end));
  for (size_t i = 0; const standard::EndT* end = described_output(metadata, i); ++i)
    json["outputs"].push_back(end_to_json(*end));
  return json;
}

Json preprocessing_to_json(const Preprocessing& settings) {
  Json json = Json::object();
  if (settings.range)
    add(json, "range", std::vector{settings.range->first, settings.range->second});
  add(json, "mean", settings.mean);
  add(json, "std", settings.std);
  if (settings.bgr) json["bgr"] = true;
  if (settings.crop)
    json["crop"] = *settings.crop == 0 ? Json("none") : Json(shortest(*settings.crop));
  if (settings.sample_rate) json["sample_rate"] = *settings.sample_rate;
  return json;
}

// An object is its first value, with the others in brackets.
std::string plain(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> parts;
  for (const Json& item : value) parts.push_back(plain(item));
  if (value.is_array() || parts.size() < 2) return join(parts);
  return fmt::format("{} ({})", parts[0], join({parts.begin() + 1, parts.end()}));
}

void print_fields(const Json& object, std::string_view indent) {
  for (const auto& [key, value] : object.items()) {
    if (key != "inputs" && key != "outputs")
      print_line(printable(fmt::format("{}{}: {}", indent, key, plain(value))));
  }
}

}  // namespace

Json metadata_to_json(const Model& model) {
  const std::optional<StandardMetadata> metadata = read_metadata(model);
  Json files = Json::array();
  for (const auto& [name, bytes] : attached_files(model))
    files.push_back({{"name", name}, {"bytes", bytes.size()}});
  return {{"metadata", metadata ? standard_to_json(*metadata) : Json()},
          {"attached_files", files},
          {"preprocessing", preprocessing_to_json(Preprocessing().completed_from(model))}};
}

void print_metadata(const Json& report) {
  const Json& metadata = report["metadata"];
  if (metadata.is_null()) {
    print_line("no standard metadata. `pare metadata MODEL -o OUT` writes it");
  } else {
    print_fields(metadata, "");
    for (const std::string side : {"input", "output"}) {
      for (size_t i = 0; const Json& end : metadata[side + "s"]) {
        print_line(fmt::format("{} {}", side, i++));
        print_fields(end, "  ");
      }
    }
  }
  for (const Json& file : report["attached_files"])
    print_line(printable(
        fmt::format("attached: {}, {}", plain(file["name"]), format_bytes(file["bytes"]))));
  if (report["preprocessing"].empty()) return;
  print_line("preprocessing in Pare");
  print_fields(report["preprocessing"], "  ");
}

}  // namespace pare
