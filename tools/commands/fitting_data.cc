#include "tools/commands/fitting_data.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "graph/signatures.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

// By signature key. The path for all others has an empty key.
std::map<std::string, std::string> paths_by_key(const std::vector<std::string>& values,
                                                const Model& model) {
  const std::vector<std::string> keys = signature_keys(model);
  std::map<std::string, std::string> paths;
  for (const std::string& value : values) {
    const size_t equals = value.find('=');
    std::error_code ignored;
    const bool has_key = equals != std::string::npos && !std::filesystem::exists(value, ignored);
    const std::string key = has_key ? value.substr(0, equals) : "";
    require(!has_key || std::ranges::count(keys, key) > 0,
            "--data {}: there is no such file, and the model has no signature '{}'. {}", value, key,
            keys.empty() ? "Check the path" : "Its signatures are " + join(keys));
    require(paths.emplace(key, has_key ? value.substr(equals + 1) : value).second,
            "--data is given twice for {}. Put the samples into one folder or file",
            has_key ? "the signature " + key : "all signatures");
  }
  return paths;
}

}  // namespace

void FittingData::declare(Flags& flags, const std::string& purpose) {
  declare_data(flags, options_, purpose);
  flags.named("--data").repeatable().shown_as("[KEY=]PATH");
  values_ = [flags] { return flags.values_of("--data"); };
}

std::string FittingData::path_for(const Model& model, const Model& entry) const {
  const std::map<std::string, std::string> paths = paths_by_key(values_(), model);
  for (const std::string& key : signature_keys(entry)) {
    if (paths.contains(key)) return paths.at(key);
  }
  require(paths.contains(""), "it has no samples");
  return paths.at("");
}

std::optional<Samples> FittingData::open(const Model& model) const {
  if (!is_given()) return open_samples(options_, model);
  const std::vector<int32_t> entries = entry_graphs(model);
  std::vector<Samples> parts;
  for (const int32_t index : entries) {
    const Model entry = with_entry_as_main(model, index);
    DataOptions options =
        index == 0 ? options_ : DataOptions{.preprocessing = options_.preprocessing};
    if (entries.size() == 1) {
      options.data = path_for(model, entry);
      return open_samples(options, entry);
    }
    require(!options_.metric,
            "--metric is for a model of one signature. Choose it with --signature");
    if (entry.main().inputs.empty()) continue;
    try {
      options.data = path_for(model, entry);
      parts.push_back(*open_samples(options, entry));
    } catch (const Error& error) {
      fail("signature '{}': {}. Each signature can have its own samples: --data KEY=PATH",
           join(signature_keys(entry)), error.what());
    }
  }
  require(!parts.empty(), "the model has no inputs, so it takes no data");
  const Samples all = Samples::side_by_side(parts);
  if (std::ranges::max(parts, {}, &Samples::size).size() > all.size())
    log_info("each signature uses {} samples, as many as the one with the fewest has", all.size());
  return all;
}

Samples FittingData::open_other(const std::string& data, const std::string& labels,
                                const Model& model) const {
  require(entry_graphs(model).size() == 1,
          "{}: these samples are for a model of one signature. Choose it with --signature", data);
  DataOptions options = options_;
  options.data = data;
  options.labels = labels;
  if (labels.empty() && !options_.labels.empty())
    options = {.data = data, .preprocessing = options_.preprocessing};
  return Samples::open(options, model);
}

}  // namespace pare
