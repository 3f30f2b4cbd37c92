#include "training/data/preprocessing.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace pare {
namespace {

constexpr const char* kMetadataName = "pare_preprocessing";
constexpr int kFormatVersion = 1;

Preprocessing parse_stored(std::string_view text) try {
  const nlohmann::json stored = nlohmann::json::parse(text);
  require(stored.at("version") == kFormatVersion,
          "its stored preprocessing is from a newer Pare. Update Pare");
  Preprocessing settings;
  if (stored.contains("range")) settings.range = stored["range"].get<ValueRange>();
  settings.mean = stored.value("mean", settings.mean);
  settings.std = stored.value("std", settings.std);
  settings.bgr = stored.value("bgr", false);
  if (stored.contains("crop")) settings.crop = stored["crop"].get<float>();
  return settings;
} catch (const nlohmann::json::exception&) {
  fail("the model's metadata '{}' is damaged. Make the model again", kMetadataName);
}

float for_channel(const std::vector<float>& values, size_t channel, float otherwise) {
  return values.empty() ? otherwise : values[channel % values.size()];
}

}  // namespace

void Preprocessing::validate() const {
  require(!range || range->first != range->second,
          "--range needs two different values, as in --range=-1,1");
  require(std::ranges::count(std, 0.0F) == 0, "--std must not be 0");
  require(!crop || (*crop >= 0 && *crop <= 1), "--crop must be a share of 1, such as 0.875");
  const auto [low, high] = extremes();
  require(std::isfinite(high - low), "--range, --mean and --std give values beyond float32");
}

Preprocessing Preprocessing::completed_from(const Model& model) const {
  const Buffer* metadata = model.find_metadata(kMetadataName);
  if (metadata == nullptr) return *this;
  const Preprocessing stored = parse_stored(metadata->text());
  // Range, mean and std are one formula, so they are replaced together.
  Preprocessing completed = scales_pixels() ? *this : stored;
  completed.bgr = bgr || stored.bgr;
  completed.crop = crop ? crop : stored.crop;
  return completed;
}

void Preprocessing::store_in(Model& model) const {
  nlohmann::json stored;
  if (range) stored["range"] = *range;
  if (!mean.empty()) stored["mean"] = mean;
  if (!std.empty()) stored["std"] = std;
  if (bgr) stored["bgr"] = true;
  if (crop) stored["crop"] = *crop;
  if (stored.empty()) return;
  stored["version"] = kFormatVersion;
  model.set_metadata(kMetadataName, Buffer::adopt(stored.dump()));
}

float Preprocessing::value_of(float pixel, size_t channel) const {
  const double value =
      range ? range->first + pixel / 255.0 * (range->second - range->first) : pixel;
  return static_cast<float>((value - for_channel(mean, channel, 0)) / for_channel(std, channel, 1));
}

ValueRange Preprocessing::extremes() const {
  std::vector<float> ends;
  for (size_t channel = 0; channel < std::max({mean.size(), std.size(), size_t{1}}); ++channel)
    ends.insert(ends.end(), {value_of(0, channel), value_of(255, channel)});
  return {std::ranges::min(ends), std::ranges::max(ends)};
}

}  // namespace pare
