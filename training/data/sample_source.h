#pragma once

#include "training/data/array_files.h"
#include "training/data/sample_files.h"
#include "training/data/waveform_adapter.h"

namespace pare {

// The files that --data names, as inputs for one model. Cheap to copy.
class SampleSource {
 public:
  // `given` is completed from the model. Errors name the file at fault.
  SampleSource(std::string path, const Preprocessing& given, const Model& model);

  // The same samples, in the same order, for another model.
  SampleSource for_model(const Model& model, const Preprocessing& given) const;
  // With every photo or clip at a typical one's size, if the model takes any.
  SampleSource of_one_size() const;

  size_t size() const { return files_ ? files_->size() : arrays_[0].rows.shape()[0]; }
  // Null if the samples are rows of arrays.
  const SampleFiles* files() const { return files_.get(); }
  std::string name(size_t index) const;
  std::vector<Array> inputs(size_t index) const;

  // Names each of the flags in `given` that can have no effect on these samples.
  void check_flags(const Preprocessing& given, const Model& model) const;

 private:
  void make_adapters(const Preprocessing& given, const Model& model);
  void open(const Model& model);
  void prepare_scaling(const Model& model);
  bool has_images() const { return files_ && !files_->are_sounds(); }

  std::string path_;
  std::vector<InputAdapter> adapters_;
  // Set if the files are sounds.
  std::optional<WaveformAdapter> waveform_;
  // Either files, or one array per input.
  std::shared_ptr<const SampleFiles> files_;
  std::vector<MappedArray> arrays_;
  // For each array, as `pixel_gain` gives them.
  std::vector<std::optional<float>> gains_;
};

}  // namespace pare
