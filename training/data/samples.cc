#include "training/data/samples.h"

#include <algorithm>
#include <numeric>

#include "runtime/base/fingerprint.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "training/data/drawing.h"
#include "training/data/label_matcher.h"
#include "training/data/parallel.h"
#include "training/data/progress.h"
#include "training/data/sample_source.h"
#include "training/data/tasks/annotation_files.h"

namespace pare {
namespace {

std::vector<size_t> places(size_t begin, size_t end) {
  std::vector<size_t> all(end - begin);
  std::iota(all.begin(), all.end(), begin);
  return all;
}

Preprocessing for_metric(Preprocessing preprocessing, std::optional<Metric> metric) {
  if (!needs_whole_images(metric)) return preprocessing;
  require(preprocessing.crop.value_or(0) == 0, "--metric {} scores whole images. Leave out --crop",
          name_of(*metric));
  preprocessing.crop = 0;
  return preprocessing;
}

uint64_t fingerprint_of(const Annotation& annotation) {
  std::string text = std::to_string(annotation.image_id);
  for (const Box& box : annotation.boxes)
    text += fmt::format(" {} {} {} {} {} {}", box.left, box.top, box.width, box.height,
                        box.category, box.is_crowd);
  return fingerprint(annotation.values.data.text(), fingerprint(text));
}

}  // namespace

Samples Samples::open(const DataOptions& options, const Model& model) {
  Samples samples;
  samples.source_ = std::make_shared<SampleSource>(
      options.data, for_metric(options.preprocessing, options.metric), model);
  samples.metric_ = options.metric;
  samples.source_->check_flags(options.preprocessing, model);
  samples.indices_.resize(samples.source_->size());
  std::iota(samples.indices_.begin(), samples.indices_.end(), 0);
  if (!options.labels.empty()) {
    samples.read_labels(options, model);
  } else if (options.metric.value_or(Metric::kTop1) == Metric::kTop1) {
    samples.label_by_folder(options, model);
  } else {
    require(!options.label_offset && !options.class_order && options.columns.file.empty() &&
                options.columns.label.empty(),
            "the flags for labels need --labels");
  }
  return samples;
}

void Samples::read_labels(const DataOptions& options, const Model& model) {
  const SampleFiles* images = source_->files();
  with_context(options.labels, [&] {
    if (has_annotation_file(options, model)) {
      annotations_ = std::make_shared<Annotations>(open_annotations(options, *source_, model));
      metric_ = metric_.value_or(Metric::kR2);
      return;
    }
    const Labels labels = parse_labels(map_file(options.labels), size(),
                                       images ? images->paths() : ImagePaths(), options.columns);
    LabelMatcher matcher(model, options, [&](size_t index) { return source_->inputs(index); });
    labels_ = std::make_shared<std::vector<int32_t>>(matcher.match_file(labels));
  });
}

void Samples::label_by_folder(const DataOptions& options, const Model& model) {
  require(options.columns.file.empty() && options.columns.label.empty(),
          "--file-column and --label-column need --labels, the file that has the columns");
  std::optional<LabelMatcher::FolderLabels> found;
  if (const SampleFiles* images = source_->files()) {
    LabelMatcher matcher(model, options, [&](size_t index) { return source_->inputs(index); });
    found = matcher.match_folders(images->paths().files);
  }
  if (!found) {
    require(
        !options.label_offset && !options.class_order,
        "{}: there are no labels for {} to work on. Give --labels, or one subfolder for each of "
        "the model's classes",
        options.data, options.label_offset ? "--label-offset" : "--class-order");
    return;
  }
  std::vector<int32_t> labels(size());
  for (size_t i = 0; i < found->files.size(); ++i) labels[found->files[i]] = found->labels[i];
  std::vector<std::string> strays;
  for (const size_t index : indices_) {
    if (!std::ranges::binary_search(found->files, index)) strays.push_back(name(index));
  }
  if (!strays.empty())
    log_warning("these files are in no class's folder, so they are left out: {}",
                join(strays, ", ", 3));
  labels_ = std::make_shared<std::vector<int32_t>>(std::move(labels));
  indices_ = std::move(found->files);
}

Samples Samples::side_by_side(const std::vector<Samples>& parts) {
  const size_t count = std::ranges::min(parts, {}, &Samples::size).size();
  Samples all = parts.front().spread(count);
  for (const Samples& part : std::span(parts).subspan(1)) all.beside_.push_back(part.spread(count));
  return all;
}

std::vector<Array> Samples::inputs(size_t index) const {
  std::vector<Array> values = source_->inputs(indices_[index]);
  for (const Samples& part : beside_)
    std::ranges::move(part.inputs(index), std::back_inserter(values));
  return values;
}

std::string Samples::name(size_t index) const { return source_->name(indices_[index]); }

uint64_t Samples::check_all(int threads,
                            const std::function<void(size_t, std::vector<Array>)>& keep) const {
  std::vector<uint64_t> prints(size());
  Progress progress("reading samples", std::ssize(prints));
  parallel_for(size(), threads, [&](size_t index, int worker) {
    prints[index] = fingerprint(has_labels() ? std::to_string(label(index)) : "");
    if (has_annotations()) prints[index] = fingerprint_of(annotation(index));
    std::vector<Array> values = inputs(index);
    for (const Array& input : values) prints[index] = fingerprint(input.data.text(), prints[index]);
    if (keep) keep(index, std::move(values));
    if (worker == 0) progress.update(static_cast<int64_t>(index));
  });
  return fingerprint(Buffer::adopt(std::move(prints)).text());
}

Samples Samples::for_model(const Model& model, const Preprocessing& preprocessing) const {
  Samples other = *this;
  other.source_ =
      std::make_shared<SampleSource>(source_->for_model(model, for_metric(preprocessing, metric_)));
  return other;
}

Samples Samples::of_one_size() const {
  Samples resized = *this;
  resized.source_ = std::make_shared<SampleSource>(source_->of_one_size());
  for (Samples& part : resized.beside_) part = part.of_one_size();
  return resized;
}

Samples Samples::inputs_only() const {
  Samples plain = *this;
  plain.labels_ = nullptr;
  plain.annotations_ = nullptr;
  plain.metric_.reset();
  return plain;
}

Samples Samples::subset(const std::vector<size_t>& indices) const {
  Samples chosen;
  chosen.source_ = source_;
  chosen.labels_ = labels_;
  chosen.annotations_ = annotations_;
  chosen.metric_ = metric_;
  for (const size_t index : indices) chosen.indices_.push_back(indices_[index]);
  for (const Samples& part : beside_) chosen.beside_.push_back(part.subset(indices));
  return chosen;
}

Samples Samples::first(size_t count) const { return subset(places(0, std::min(count, size()))); }

Samples Samples::after(size_t count) const {
  return subset(places(std::min(count, size()), size()));
}

Samples Samples::shuffled(uint64_t seed) const { return subset(shuffled_places(size(), seed)); }

Samples Samples::spread(size_t count, uint64_t seed) const {
  if (count >= size()) return *this;
  std::vector<int32_t> classes(size());
  for (size_t i = 0; has_labels() && i < size(); ++i) classes[i] = label(i);
  return subset(draw_from_all_classes(classes, count, seed));
}

}  // namespace pare
