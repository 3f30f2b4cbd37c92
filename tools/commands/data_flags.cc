#include "tools/commands/data_flags.h"

#include <algorithm>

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

ClassOrder parse_class_order(const std::string& text) {
  require(text == "numeric" || text == "sorted", "choose numeric or sorted");
  return text == "numeric" ? ClassOrder::kNumeric : ClassOrder::kSorted;
}

template <typename Target, typename Parse>
void add(Flags& flags, const char* name, const char* shown_as, Target& target, Parse parse,
         const char* help) {
  const auto store = [&target, parse](const std::string& text) { target = parse(text); };
  flags.add_parsed(name, store, help).shown_as(shown_as);
}

}  // namespace

void declare_preprocessing(Flags& flags, Preprocessing& settings) {
  // Below this, the rate was surely meant in kHz. Above it, no recorder goes.
  constexpr int kLowestRate = 100;
  constexpr int kHighestRate = 1'000'000;
  add(flags, "--range", "LO,HI", settings.range, parse_range,
      "What pixel values 0 and 255 become, as in --range=-1,1");
  add(flags, "--mean", "M[,M,M]", settings.mean, parse_floats,
      "Subtracted from pixels, after --range");
  add(flags, "--std", "S[,S,S]", settings.std, parse_floats, "Divides pixels, after --mean");
  flags.add("--bgr", settings.bgr, "The model takes blue, green, red");
  add(flags, "--crop", "SHARE|none", settings.crop, parse_crop,
      "The share of the shorter side that the central crop keeps (default 1); none stretches");
  flags
      .add("--sample-rate", settings.sample_rate,
           "The rate of the sound that the model was trained on")
      .shown_as("HZ")
      .within(kLowestRate, kHighestRate);
}

void declare_data(Flags& flags, DataOptions& options, const std::string& purpose) {
  flags.group("Data");
  flags
      .add("--data", options.data,
           purpose + ": a folder or zip of images or WAV files, or .npy, .npz or IDX")
      .shown_as("PATH");
  flags
      .add("--labels", options.labels,
           "A table of files and classes, an .npy or IDX file, or what --metric takes")
      .shown_as("PATH");
  const auto choose_metric = [&options](const std::string& name) {
    options.metric =
        static_cast<Metric>(std::ranges::find(kMetricNames, name) - kMetricNames.begin());
  };
  flags
      .add_parsed(
          "--metric", choose_metric,
          "What to score by. For --labels, map takes COCO's JSON, and miou a folder of masks")
      .one_of({kMetricNames.begin(), kMetricNames.end()});
  flags.add("--file-column", options.columns.file, "The column of --labels that names the images")
      .shown_as("NAME|N");
  flags.add("--label-column", options.columns.label, "The column of --labels that has the classes")
      .shown_as("NAME|N");
  flags.add("--label-offset", options.label_offset, "Added to labels; 1 skips a background class")
      .shown_as("N");
  add(flags, "--class-order", "numeric|sorted", options.class_order, parse_class_order,
      "Subfolders are classes, in this order; Keras sorts 10 before 2");
  declare_preprocessing(flags, options.preprocessing);
  flags.group("Options");
}

void require_data_for_labels(const DataOptions& options) {
  const auto needs_data = [&](bool is_given, std::string_view flag) {
    require(!is_given || !options.data.empty(), "{} needs --data, the samples that are labelled",
            flag);
  };
  needs_data(!options.labels.empty(), "--labels");
  needs_data(options.metric.has_value(), "--metric");
  needs_data(!options.columns.file.empty(), "--file-column");
  needs_data(!options.columns.label.empty(), "--label-column");
  needs_data(options.label_offset.has_value(), "--label-offset");
  needs_data(options.class_order.has_value(), "--class-order");
}

std::optional<Samples> open_samples(const DataOptions& options, const Model& model) {
  options.preprocessing.validate();
  if (!options.data.empty()) return Samples::open(options, model);
  require_data_for_labels(options);
  return std::nullopt;
}

}  // namespace pare
