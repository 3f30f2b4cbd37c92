#include "training/data/tasks/annotation_files.h"

#include <algorithm>
#include <filesystem>

#include "runtime/base/log.h"
#include "training/data/image_formats.h"
#include "training/data/interpreter_pool.h"
#include "training/data/tasks/coco.h"
#include "training/data/tasks/segmentation.h"
#include "training/data/tasks/tally.h"
#include "training/data/tasks/targets.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

const SampleFiles& images_of(const SampleSource& source) {
  require(source.files() != nullptr && !source.files()->are_sounds(),
          "it names images, so --data must be a folder or zip of images");
  return *source.files();
}

// How a model's classes follow from the file's category ids.
struct Numbering {
  // If absent, the categories count from 0 in the order of their ids, as YOLO has them.
  std::optional<int> offset;

  Annotation applied(Annotation annotation, const std::vector<int32_t>& ids) const {
    for (Box& box : annotation.boxes) {
      const auto place =
          static_cast<int32_t>(std::ranges::lower_bound(ids, box.category) - ids.begin());
      box.category = offset ? static_cast<int32_t>(int64_t{box.category} + *offset) : place;
    }
    return annotation;
  }
};

// The one by which the model does best on a few images.
Numbering likeliest_numbering(const CocoFile& file, const SampleSource& source,
                              const Model& model) {
  constexpr size_t kImagesTried = 32;
  const std::vector<Numbering> numberings = {{0}, {-1}, {}};
  std::vector<std::unique_ptr<Tally>> tallies;
  for (size_t k = 0; k < numberings.size(); ++k) tallies.push_back(make_map_tally(model));
  InterpreterPool interpreters(model, 1);
  const size_t count = std::min(source.size(), kImagesTried);
  for (size_t i = 0; i < count; ++i) {
    const size_t index = i * source.size() / count;
    const std::vector<Array> inputs = source.inputs(index);
    const Annotation answer = tallies[0]->answer_of(run_real(interpreters.of(0, inputs), inputs));
    for (size_t k = 0; k < numberings.size(); ++k)
      tallies[k]->add(answer, numberings[k].applied(file.annotations[index], file.category_ids));
  }
  const auto score = [&](const std::unique_ptr<Tally>& tally) {
    return tally->score(std::vector(count, 1));
  };
  const Numbering best = numberings[std::ranges::max_element(tallies, {}, score) - tallies.begin()];
  if (!best.offset) log_info("the model's classes are the categories in the order of their ids");
  if (best.offset == -1)
    log_info("the model's classes are one below the category ids: --label-offset=-1");
  return best;
}

Annotations open_boxes(const DataOptions& options, const SampleSource& source, const Model& model) {
  require(!is_folder(options.labels), "--metric map takes one JSON file in COCO's format");
  const auto file = std::make_shared<CocoFile>(
      CocoFile::parse(map_file(options.labels), images_of(source).paths()));
  require(std::ranges::any_of(file->annotations,
                              [](const Annotation& one) { return !one.boxes.empty(); }),
          "it has no boxes in these images, so there is nothing to find");
  const Numbering numbering = options.label_offset ? Numbering{options.label_offset}
                                                   : likeliest_numbering(*file, source, model);
  return [file, numbering](size_t index) {
    return numbering.applied(file->annotations[index], file->category_ids);
  };
}

// For each image, the path of the file in `folder` that has its name, whatever its extension.
std::vector<std::string> namesakes(const SampleFiles& images, const std::string& folder) {
  require(is_folder(folder), "it must be a folder, with a PNG file for each image");
  const SampleFiles others = SampleFiles::in_folder(folder);
  const FileIndex index(others.paths());
  std::vector<std::string> paths;
  for (const std::string& name : images.paths().files) {
    const std::optional<FileIndex::Match> match =
        index.find(fs::path(name).replace_extension().string());
    require(match && match->file != FileIndex::kAmbiguous,
            "it needs one file that is named as '{}'. Add it, or move the image away", name);
    paths.push_back(others.name(match->file));
  }
  return paths;
}

Array read_mask(const std::string& path, std::optional<int32_t> class_count,
                bool is_black_and_white, int offset) {
  constexpr uint8_t kWhite = 255;
  const Image image = decode_png_indices(map_file(path));
  std::vector<int32_t> classes;
  for (const uint8_t value : image.pixels) {
    if (value == kWhite) {
      classes.push_back(is_black_and_white ? 1 : kIgnoredPixel);
      continue;
    }
    const int64_t label = int64_t{value} + offset;
    if (label < 0 || label >= class_count.value_or(INT32_MAX))
      fail(
          "its value {} is not one of the model's classes. Check --label-offset; 255 marks pixels "
          "that do not count",
          value);
    classes.push_back(static_cast<int32_t>(label));
  }
  return Array::of({image.height, image.width}, std::move(classes));
}

Annotations open_masks(const DataOptions& options, const SampleSource& source, const Model& model) {
  const std::vector<std::string> paths = namesakes(images_of(source), options.labels);
  const std::optional<int32_t> classes = MaskDecoder(model).class_count();
  // Masks of two classes are often drawn in black and white, and then no pixel is 1.
  const bool is_black_and_white =
      classes == 2 && std::ranges::none_of(paths, [](const std::string& path) {
        return with_context(path, [&] {
          return std::ranges::count(decode_png_indices(map_file(path)).pixels, 1) > 0;
        });
      });
  return [=, offset = options.label_offset.value_or(0)](size_t index) {
    return Annotation{with_context(paths[index], [&] {
      return read_mask(paths[index], classes, is_black_and_white, offset);
    })};
  };
}

// They are scaled as the inputs are.
Annotations open_pictures(const DataOptions& options, const SampleSource& source,
                          const Model& model) {
  const std::vector<std::string> paths = namesakes(images_of(source), options.labels);
  Tensor output = model.main().tensors[model.main().outputs.at(0)];
  output.type = DataType::kFloat32;
  output.quantization = {};
  Preprocessing preprocessing = options.preprocessing.completed_from(model);
  if (!preprocessing.scales_pixels()) preprocessing.range = {0, 255};
  const InputAdapter adapter(output, preprocessing);
  require(adapter.takes_pictures(),
          "the model's first output is not a picture. Give targets as an .npy file");
  return [paths, adapter](size_t index) {
    return Annotation{with_context(
        paths[index], [&] { return adapter.from_image(decode_image(map_file(paths[index]))); })};
  };
}

}  // namespace

bool has_annotation_file(const DataOptions& options, const Model& model) {
  if (options.metric) return options.metric != Metric::kTop1;
  require(!is_folder(options.labels),
          "it is a folder. For masks give --metric miou, and for pictures --metric psnr");
  require(!options.labels.ends_with(".json"),
          "for boxes in COCO's format, give --metric map. Classes go in a table");
  return holds_targets(map_file(options.labels), model);
}

Annotations open_annotations(const DataOptions& options, const SampleSource& source,
                             const Model& model) {
  require(options.columns.file.empty() && options.columns.label.empty() && !options.class_order,
          "it is no table of classes. Leave out --file-column, --label-column and --class-order");
  if (options.metric == Metric::kMap) return open_boxes(options, source, model);
  if (options.metric == Metric::kMiou) return open_masks(options, source, model);
  require(!options.label_offset, "it holds values and not classes. Leave out --label-offset");
  return is_folder(options.labels) ? open_pictures(options, source, model)
                                   : open_targets(map_file(options.labels), source.size());
}

}  // namespace pare
