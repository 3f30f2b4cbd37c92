#include "training/data/sample_source.h"

#include <algorithm>
#include <filesystem>

#include "runtime/base/log.h"
#include "training/data/stored_pixels.h"

namespace pare {
namespace {

// A larger file's pages are dropped after each row, which takes longer than reading a small row.
constexpr size_t kMostResidentBytes = size_t{64} << 20;

bool lies_within(const Array& values, ValueRange range) {
  // Resizing filters and augmentation overshoot a little.
  const float slack = (range.second - range.first) / 4;
  return std::ranges::all_of(values.to_vector<float>(), [&](float value) {
    return value >= range.first - slack && value <= range.second + slack;
  });
}

// Of a few files from all over the set.
template <typename Measure>
auto median_of(const SampleFiles& files, const Measure& measure) {
  constexpr size_t kFilesMeasured = 9;
  std::vector<decltype(measure(0))> sizes;
  for (size_t i = 0; i < kFilesMeasured; ++i) {
    const size_t index = i * files.size() / kFilesMeasured;
    sizes.push_back(with_context(files.name(index), [&] { return measure(index); }));
  }
  std::ranges::sort(sizes);
  return sizes[kFilesMeasured / 2];
}

bool takes_waveform(const InputAdapter& adapter) {
  return WaveformLayout::of(adapter.input()).has_value();
}

}  // namespace

SampleSource::SampleSource(std::string path, const Preprocessing& given, const Model& model)
    : path_(std::move(path)) {
  make_adapters(given, model);
  with_context(path_, [&] { open(model); });
  prepare_scaling(model);
}

SampleSource SampleSource::for_model(const Model& model, const Preprocessing& given) const {
  // An .npz file may hold other arrays, or another order, for the other model's inputs.
  if (arrays_.size() > 1) return {path_, given, model};
  SampleSource other = *this;
  other.make_adapters(given, model);
  other.prepare_scaling(model);
  return other;
}

SampleSource SampleSource::of_one_size() const {
  SampleSource resized = *this;
  if (waveform_ && waveform_->takes_any_length()) {
    resized.waveform_->set_length(
        median_of(*files_, [&](size_t index) { return files_->sound(index).frames(); }));
  } else if (has_images() && adapters_[0].takes_any_size()) {
    const auto [pixels, height, width] = median_of(*files_, [&](size_t index) {
      const Image image = files_->image(index);
      return std::tuple(int64_t{image.height} * image.width, image.height, image.width);
    });
    resized.adapters_[0] = adapters_[0].with_size_of({height, width});
  }
  return resized;
}

void SampleSource::make_adapters(const Preprocessing& given, const Model& model) {
  const Subgraph& graph = model.main();
  require(!graph.inputs.empty(), "the model has no inputs, so it takes no data");
  adapters_.clear();
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    adapters_.emplace_back(graph.tensors[graph.inputs[i]], given.completed_from(model, i));
    adapters_.back().preprocessing().validate();
  }
}

void SampleSource::open(const Model& model) {
  const bool may_be_sound = takes_waveform(adapters_[0]);
  if (std::error_code ignored; std::filesystem::is_directory(path_, ignored)) {
    files_ = std::make_shared<SampleFiles>(SampleFiles::in_folder(path_, may_be_sound));
    return;
  }
  const Buffer file = map_file(path_);
  if (is_image(file) || is_wav(file)) {
    files_ = std::make_shared<SampleFiles>(SampleFiles::of_one(path_, is_wav(file)));
  } else if (!is_zip(file)) {
    if (adapters_.size() == 1) arrays_ = {open_array(file, adapters_[0])};
  } else if (const std::vector<ZipMember> members = list_zip(file); is_npz(members)) {
    arrays_ = open_npz(members, model, adapters_);
  } else {
    files_ = std::make_shared<SampleFiles>(SampleFiles::in_zip(path_, members, may_be_sound));
  }
}

void SampleSource::prepare_scaling(const Model& model) {
  with_context(path_, [&] {
    require((files_ ? 1 : arrays_.size()) == adapters_.size(),
            "the model has {} inputs. Give an .npz file with one array for each, by input name",
            adapters_.size());
    if (has_images()) adapters_[0].require_pixel_scale();
    gains_.clear();
    for (size_t i = 0; i < arrays_.size(); ++i) {
      gains_.push_back(pixel_gain(arrays_[i].rows, adapters_[i]));
      if (gains_[i]) adapters_[i].require_pixel_scale();
    }
  });
  if (files_ && files_->are_sounds())
    with_context(name(0), [&] { waveform_.emplace(model, 0, adapters_[0], files_->sound(0)); });
  inputs(0);  // a mismatch with the model shows before any long work
}

void SampleSource::check_flags(const Preprocessing& given, const Model& model) const {
  const Preprocessing stored = Preprocessing().completed_from(model);
  const bool sets_bgr = given.bgr && !stored.bgr;
  const bool sets_crop = given.crop && given.crop != stored.crop;
  const bool sets_rate = given.sample_rate && given.sample_rate != stored.sample_rate;
  bool are_pictures = has_images();
  bool are_scaled = are_pictures;
  bool are_cropped = are_pictures;
  for (size_t i = 0; i < arrays_.size(); ++i) {
    const Shape& shape = arrays_[i].rows.shape();
    are_pictures |= adapters_[i].takes_reals() && adapters_[i].takes_pictures();
    are_scaled |= gains_[i].has_value();
    are_cropped |= !adapters_[i].fits({shape.begin() + 1, shape.end()});
  }
  require(are_pictures || !(sets_bgr || sets_crop),
          "{}: the samples are not pictures. Leave out {}", path_, sets_bgr ? "--bgr" : "--crop");
  require(!sets_rate || (!has_images() && std::ranges::any_of(adapters_, takes_waveform)),
          "{}: the samples are not sound. Leave out --sample-rate", path_);
  require(!sets_bgr || std::ranges::any_of(adapters_, &InputAdapter::takes_colours),
          "the model takes grey pictures. Leave out --bgr");
  require(are_pictures || are_scaled || !given.scales_pixels() || stored.scales_pixels(),
          "{}: the samples are not pixels, and are used as they are. Leave out --range, --mean and "
          "--std",
          path_);
  // The flags are still stored in a model that is written, for the photos that it is given later.
  if (sets_bgr && !are_scaled)
    log_warning("{}: the samples are scaled already, so --bgr is not applied to them", path_);
  if (sets_crop && !are_cropped)
    log_warning("{}: the samples have the input's size, so --crop is not applied to them", path_);
  if (sets_rate && !waveform_)
    log_info("{}: an array does not tell its rate, so --sample-rate is not checked", path_);
  if (!given.scales_pixels() || are_scaled) return;
  if (lies_within(inputs(0)[0], adapters_[0].preprocessing().extremes())) {
    log_info("{}: the samples are scaled already, so they are used as they are", path_);
  } else {
    log_warning(
        "{}: the samples are not pixels, so --range, --mean and --std are not applied to them",
        path_);
  }
}

std::string SampleSource::name(size_t index) const {
  return files_ ? files_->name(index) : fmt::format("{}, sample {}", path_, index);
}

std::vector<Array> SampleSource::inputs(size_t index) const {
  const auto context = [&] { return name(index); };
  return with_context(context, [&] {
    std::vector<Array> values;
    if (waveform_) values.push_back(waveform_->from_sound(files_->sound(index)));
    if (has_images()) values.push_back(adapters_[0].from_image(files_->image(index)));
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const Array row = arrays_[i].rows.row(static_cast<int64_t>(index));
      const std::optional<float> gain = gains_[i];
      values.push_back(gain ? adapters_[i].from_pixels(row, *gain) : adapters_[i].from_values(row));
      if (arrays_[i].file.size() > kMostResidentBytes) release_pages(arrays_[i].file);
    }
    return values;
  });
}

}  // namespace pare
