#include "training/data/preprocessing.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "training/data/described_inputs.h"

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
  if (stored.contains("sample_rate")) settings.sample_rate = stored["sample_rate"].get<int>();
  return settings;
} catch (const nlohmann::json::exception&) {
  fail("the model's metadata '{}' is damaged. Make the model again", kMetadataName);
}

// Whether `given` says nothing about range, mean and std that `stored` does not say too.
bool repeats_scaling(const Preprocessing& given, const Preprocessing& stored) {
  return (!given.range || given.range == stored.range) &&
         (given.mean.empty() || given.mean == stored.mean) &&
         (given.std.empty() || given.std == stored.std);
}

// Range, mean and std are one formula. A new range, or a new mean with a new std, is a whole
// formula that replaces the stored one. Anything less could as well be a change to it.
void require_whole_formula(const Preprocessing& given, const Preprocessing& stored) {
  const bool has_new_range = given.range && given.range != stored.range;
  const bool drops_mean = given.mean.empty() && !stored.mean.empty();
  const bool drops_std = given.std.empty() && !stored.std.empty();
  // A mean below 1 is in the units of a range such as 0,1, and not in those of pixels.
  const bool drops_range = !given.range && stored.range &&
                           std::ranges::all_of(given.mean, [](float mean) { return mean < 1; }) &&
                           std::ranges::all_of(given.std, [](float std) { return std < 1; });
  require(has_new_range || !(drops_mean || drops_std || drops_range),
          "the flags change only a part of the preprocessing that the model has stored. Give all "
          "of --range, --mean and --std, or none");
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

Preprocessing Preprocessing::completed_from(const Model& model, std::optional<size_t> input) const {
  const Buffer* own = model.find_metadata(kMetadataName);
  const Preprocessing stored =
      with_described(own ? parse_stored(own->text()) : Preprocessing(), model, input);
  Preprocessing completed = repeats_scaling(*this, stored) ? stored : *this;
  if (completed.scales_pixels()) require_whole_formula(completed, stored);
  completed.bgr = bgr || stored.bgr;
  completed.crop = crop ? crop : stored.crop;
  completed.sample_rate = sample_rate ? sample_rate : stored.sample_rate;
  return completed;
}

void Preprocessing::store_in(Model& model) const {
  describe_inputs(model, *this);
  // What the model says without an entry of Pare's needs none.
  if (with_described({}, model, std::nullopt) == *this || *this == Preprocessing()) {
    std::erase_if(model.metadata,
                  [](const Metadata& entry) { return entry.name == kMetadataName; });
    return;
  }
  nlohmann::json stored;
  if (range) stored["range"] = *range;
  if (!mean.empty()) stored["mean"] = mean;
  if (!std.empty()) stored["std"] = std;
  if (bgr) stored["bgr"] = true;
  if (crop) stored["crop"] = *crop;
  if (sample_rate) stored["sample_rate"] = *sample_rate;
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
