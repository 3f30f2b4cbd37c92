#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "training/data/labels.h"
#include "training/data/preprocessing.h"
#include "training/data/tasks/annotations.h"

namespace pare {

// How folders are numbered as classes: by their names' values, or by their names as text.
enum class ClassOrder { kNumeric, kSorted };

struct DataOptions {
  // A folder or zip file of images, or an .npy, .npz or IDX file.
  std::string data;
  std::string labels;
  LabelColumns columns;
  // Where these two are not given, the model's answers decide.
  std::optional<int> label_offset;
  std::optional<ClassOrder> class_order;
  Preprocessing preprocessing;
  // It also says what `labels` holds.
  std::optional<Metric> metric;
};

class SampleSource;

// Samples for one model, read from disk when they are asked for. Cheap to copy, and safe to read
// from several threads.
class Samples {
 public:
  // Completes the preprocessing from `model`. Errors name the file at fault.
  static Samples open(const DataOptions& options, const Model& model);

  // For a model whose inputs are those of all the parts' models, one after the other. It has as
  // many samples as the shortest part, and the first part's labels.
  static Samples side_by_side(const std::vector<Samples>& parts);

  size_t size() const { return indices_.size(); }
  // One array per model input, with a batch of 1: float32 for float and quantized inputs, and
  // otherwise of the input's own type. Fails, naming the sample, if it is corrupt or not finite.
  std::vector<Array> inputs(size_t index) const;
  bool has_labels() const { return labels_ != nullptr; }
  // An index into the model's first output. For a single score it is 0 or 1.
  int32_t label(size_t index) const { return (*labels_)[indices_[index]]; }
  // Samples have either labels or these: boxes, masks or regression targets.
  bool has_annotations() const { return annotations_ != nullptr; }
  bool has_targets() const { return has_annotations() && !needs_whole_images(metric_); }
  // Whether training has more to learn from than a teacher.
  bool has_answers() const { return has_labels() || has_targets(); }
  Annotation annotation(size_t index) const { return (*annotations_)(indices_[index]); }
  // What the user wants models scored by on these samples.
  std::optional<Metric> metric() const { return metric_; }
  std::string name(size_t index) const;

  // Reads every sample, so that a bad one fails before long work does. Returns a fingerprint of
  // their values, their labels and their order. `keep` gets each index and its inputs.
  uint64_t check_all(int threads,
                     const std::function<void(size_t, std::vector<Array>)>& keep = {}) const;

  // The same samples as inputs for another model, whose stored settings complete `preprocessing`.
  // Opening the data a second time may give other samples, since labels decide which are taken.
  Samples for_model(const Model& model, const Preprocessing& preprocessing) const;
  // Photos keep their sizes if the model takes any. This gives them all one, as a batch needs.
  Samples of_one_size() const;

  // With no labels, annotations or metric.
  Samples inputs_only() const;

  Samples subset(const std::vector<size_t>& indices) const;
  // The first `count`, or all if there are fewer.
  Samples first(size_t count) const;
  // All but the first `count`.
  Samples after(size_t count) const;
  Samples shuffled(uint64_t seed) const;
  // A random `count`, or all if there are no more. With labels, each class gets one sample as far
  // as `count` reaches, and the rest by its size.
  Samples spread(size_t count, uint64_t seed = 0) const;

 private:
  void read_labels(const DataOptions& options, const Model& model);
  void label_by_folder(const DataOptions& options, const Model& model);

  std::shared_ptr<const SampleSource> source_;
  // For each of the source's samples.
  std::shared_ptr<const std::vector<int32_t>> labels_;
  std::shared_ptr<const Annotations> annotations_;
  std::optional<Metric> metric_;
  std::vector<size_t> indices_;
  // Samples for further inputs, each as many as `indices_`.
  std::vector<Samples> beside_;
};

}  // namespace pare
