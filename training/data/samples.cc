#include "training/data/samples.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <random>

#include "runtime/base/file.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "training/data/archive.h"
#include "training/data/image_folder.h"
#include "training/data/input_adapter.h"
#include "training/data/labels.h"
#include "training/data/metrics.h"
#include "training/data/npy.h"

namespace pare {

class SampleSource {
 public:
  SampleSource(const DataOptions& options, const Model& model) : path_(options.data) {
    const Preprocessing preprocessing = options.preprocessing.completed_from(model);
    preprocessing.validate();
    const Subgraph& graph = model.main();
    require(!graph.inputs.empty(), "the model has no inputs, so it takes no data");
    for (const TensorId id : graph.inputs) adapters_.emplace_back(graph.tensors[id], preprocessing);
    with_context(path_, [&] { open_data(model); });
    inputs(0);  // a mismatch with the model shows before any long work
    if (!options.labels.empty()) {
      require(class_count(graph) ||
                  (!graph.outputs.empty() && is_index(graph.tensors[graph.outputs[0]].type)),
              "labels need a classifier, whose first output is one row of scores or a class index. "
              "Leave out --labels");
      with_context(options.labels, [&] { read_labels(options, class_count(graph)); });
    } else if (!files_.empty()) {
      label_by_folder(options.label_offset, class_count(graph));
    }
  }

  size_t size() const { return arrays_.empty() ? files_.size() : arrays_[0].rows.shape()[0]; }
  const std::vector<int32_t>& labels() const { return labels_; }

  std::string name(size_t index) const {
    return arrays_.empty() ? (folder_ / files_[index]).string()
                           : fmt::format("{}, sample {}", path_, index);
  }

  std::vector<Array> inputs(size_t index) const {
    const auto context = [&] { return name(index); };
    return with_context(context, [&] {
      std::vector<Array> values;
      if (arrays_.empty()) values.push_back(adapters_[0].from_image(read_image(name(index))));
      for (size_t i = 0; i < arrays_.size(); ++i) {
        values.push_back(adapters_[i].from_row(arrays_[i].rows.row(static_cast<int64_t>(index))));
        release_pages(arrays_[i].file);
      }
      return values;
    });
  }

 private:
  struct MappedArray {
    Buffer file;
    NpyFile rows;
  };

  static Image read_image(const std::string& path) try {
    return decode_image(map_file(path));
  } catch (const Error& error) {
    fail("{}. Replace or remove this sample", error.what());
  }

  void open_data(const Model& model) {
    if (std::error_code ignored; std::filesystem::is_directory(path_, ignored)) {
      folder_ = path_;
      files_ = list_images(path_);
    } else {
      open_file(gunzip(map_file(path_), Backing::kMappedFile), model);
    }
    require(std::max(arrays_.size(), size_t{1}) == adapters_.size(),
            "the model has {} inputs. Give an .npz file with one array for each, by input name",
            adapters_.size());
    if (arrays_.empty()) adapters_[0].require_pixel_scale();
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const Shape& shape = arrays_[i].rows.shape();
      require(!shape.empty() && shape[0] > 0,
              "it holds no samples. Its first axis must count them");
      require(std::cmp_equal(shape[0], size()),
              "its arrays hold {} and {} samples. Give each input the same number", size(),
              shape[0]);
      if (adapters_[i].takes_as_pixels(arrays_[i].rows.type())) adapters_[i].require_pixel_scale();
    }
  }

  void open_file(const Buffer& file, const Model& model) {
    if (NpyFile::is_npy(file)) {
      arrays_.push_back({file, NpyFile(file)});
    } else if (NpyFile::is_idx(file)) {
      arrays_.push_back({file, NpyFile::from_idx(file)});
    } else if (is_zip(file)) {
      const std::vector<ZipMember> members = list_zip(file);
      for (const TensorId id : model.main().inputs) {
        const ZipMember& member = member_for(id, model, members);
        with_context(member.name, [&] {
          const Buffer contents = member.contents(Backing::kMappedFile);
          arrays_.push_back({contents, NpyFile(contents)});
        });
      }
    } else {
      require(is_image(file),
              "this is not an image, a folder of them, or an .npy, .npz or IDX file");
      folder_ = std::filesystem::path(path_).parent_path();
      files_ = {std::filesystem::path(path_).filename()};
    }
  }

  // By the input's name or its name in a signature. ":0" may be added or left out.
  static const ZipMember& member_for(TensorId input, const Model& model,
                                     const std::vector<ZipMember>& members) {
    if (members.size() == 1 && model.main().inputs.size() == 1) return members[0];
    const auto without = [](std::string name, std::string_view end) {
      if (name.ends_with(end)) name.resize(name.size() - end.size());
      return name;
    };
    const std::string& input_name = model.main().tensors[input].name;
    std::vector<std::string> names = {without(input_name, ":0")};
    for (const Signature& signature : model.signatures) {
      for (const NamedTensor& named : signature.inputs)
        if (signature.subgraph == 0 && named.tensor == input) names.push_back(named.name);
    }
    std::vector<std::string> keys;
    for (const ZipMember& member : members) {
      keys.push_back(without(member.name, ".npy"));
      if (std::ranges::count(names, without(keys.back(), ":0")) > 0) return member;
    }
    fail("it has no array for input '{}', only {}. Name each array after its input", input_name,
         keys.empty() ? "an empty list" : join(keys, ", ", 8));
  }

  void read_labels(const DataOptions& options, std::optional<int> classes) {
    labels_ = parse_labels(map_file(options.labels), size(), files_);
    for (size_t i = 0; i < labels_.size(); ++i) {
      const int64_t label = int64_t{labels_[i]} + options.label_offset;
      if (label < 0 || label >= classes.value_or(INT32_MAX)) {
        fail(
            "{} gets class {}, but the model's classes run from 0{}. Check the labels and "
            "--label-offset",
            name(i), label, classes ? fmt::format(" to {}", *classes - 1) : "");
      }
      labels_[i] = static_cast<int32_t>(label);
    }
    constexpr int kImageNetWithBackground = 1001;
    if (classes == kImageNetWithBackground && options.label_offset == 0 &&
        std::ranges::min(labels_) == 0) {
      log_warning(
          "the model has 1001 classes. If class 0 is the background, give --label-offset 1");
    }
  }

  // Folders also just sort photos, by year or camera. They are classes only if they fit the model.
  void label_by_folder(int offset, std::optional<int> classes) {
    std::optional<FolderClasses> found = classes_from_folders(files_);
    if (!found || !classes) return;
    const auto [lowest, highest] = std::ranges::minmax(found->labels);
    const bool fits = found->named_classes > 0
                          ? offset >= 0 && found->named_classes == *classes - int64_t{offset}
                          : lowest + int64_t{offset} >= 0 && highest + int64_t{offset} < *classes;
    if (!fits) {
      log_info("{}: the subfolders do not match the model's {} classes, so they are not labels",
               path_, *classes);
      return;
    }
    labels_ = std::move(found->labels);
    for (int32_t& label : labels_) label += offset;
  }

  std::string path_;
  std::vector<InputAdapter> adapters_;
  // Either images below a folder, or one array per input.
  std::filesystem::path folder_;
  std::vector<std::string> files_;
  std::vector<MappedArray> arrays_;
  std::vector<int32_t> labels_;
};

Samples Samples::open(const DataOptions& options, const Model& model) {
  Samples samples;
  samples.source_ = std::make_shared<const SampleSource>(options, model);
  samples.indices_.resize(samples.source_->size());
  std::iota(samples.indices_.begin(), samples.indices_.end(), 0);
  return samples;
}

std::vector<Array> Samples::inputs(size_t index) const { return source_->inputs(indices_[index]); }

bool Samples::has_labels() const { return source_ && !source_->labels().empty(); }

int32_t Samples::label(size_t index) const { return source_->labels()[indices_[index]]; }

std::string Samples::name(size_t index) const { return source_->name(indices_[index]); }

Samples Samples::subset(const std::vector<size_t>& indices) const {
  Samples chosen;
  chosen.source_ = source_;
  for (const size_t index : indices) chosen.indices_.push_back(indices_[index]);
  return chosen;
}

Samples Samples::first(size_t count) const {
  Samples chosen = *this;
  chosen.indices_.resize(std::min(count, size()));
  return chosen;
}

Samples Samples::after(size_t count) const {
  Samples chosen = *this;
  chosen.indices_.erase(chosen.indices_.begin(),
                        chosen.indices_.begin() + static_cast<int64_t>(std::min(count, size())));
  return chosen;
}

Samples Samples::shuffled(uint64_t seed) const {
  Samples mixed = *this;
  std::mt19937_64 random(seed);  // std::shuffle differs between standard libraries
  for (size_t i = size(); i > 1; --i)
    std::swap(mixed.indices_[i - 1], mixed.indices_[random() % i]);
  return mixed;
}

}  // namespace pare
