#include "tools/commands/data_flags.h"

#include "tools/commands/common_flags.h"

namespace pare {
namespace {

std::vector<float> parse_floats(const std::string& text) {
  const std::vector<double> numbers = parse_numbers(text);
  require(!numbers.empty(), "it needs a number");
  return {numbers.begin(), numbers.end()};
}

ValueRange parse_range(const std::string& text) {
  const std::vector<float> ends = parse_floats(text);
  require(ends.size() == 2, "it needs two numbers, as in --range=-1,1");
  return {ends[0], ends[1]};
}

float parse_crop(const std::string& text) {
  if (text == "none") return 0;
  const std::vector<float> share = parse_floats(text);
  require(share.size() == 1 && share[0] > 0 && share[0] <= 1,
          "it needs a share of 1, such as 0.875, or 'none'");
  return share[0];
}

}  // namespace

void declare_data(Flags& flags, DataOptions& options, const std::string& purpose) {
  const auto add = [&](const char* name, const char* shown_as, auto& target, auto parse,
                       const char* help) {
    const auto store = [&target, parse](const std::string& text) { target = parse(text); };
    flags.add_parsed(name, store, help).shown_as(shown_as);
  };
  Preprocessing& pixels = options.preprocessing;
  flags.group("Data");
  flags.add("--data", options.data, purpose + ": a folder of images, or an .npy, .npz or IDX file")
      .shown_as("PATH");
  flags.add("--labels", options.labels, "Lines of FILE CLASS_INDEX [name], or an .npy or IDX file")
      .shown_as("PATH");
  flags.add("--label-offset", options.label_offset, "Added to labels; 1 suits 1001-class models")
      .shown_as("N");
  add("--range", "LO,HI", pixels.range, parse_range,
      "What pixel values 0 and 255 become, as in --range=-1,1");
  add("--mean", "M[,M,M]", pixels.mean, parse_floats, "Subtracted from pixels, after --range");
  add("--std", "S[,S,S]", pixels.std, parse_floats, "Divides pixels, after --mean");
  flags.add("--bgr", pixels.bgr, "The model takes blue, green, red");
  add("--crop", "SHARE|none", pixels.crop, parse_crop,
      "The share of the shorter side that the central crop keeps (default 1); none stretches");
  flags.group("Options");
}

std::optional<Samples> open_samples(const DataOptions& options, const Model& model) {
  options.preprocessing.validate();
  if (!options.data.empty()) return Samples::open(options, model);
  require(options.labels.empty(), "--labels needs --data, the samples that they belong to");
  return std::nullopt;
}

}  // namespace pare
