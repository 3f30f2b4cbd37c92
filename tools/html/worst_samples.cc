#include "tools/html/worst_samples.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "runtime/base/file.h"
#include "runtime/base/fingerprint.h"
#include "tools/report/output.h"
#include "training/data/image_formats.h"
#include "training/data/tasks/segmentation.h"
#include "training/picture.h"

namespace pare {
namespace {

constexpr size_t kSamplesShown = 6;
constexpr int kSide = 176;
constexpr int kLineHeight = 15;
// A detector lists many boxes that it hardly believes in.
constexpr double kLeastScoreShown = 0.3;
constexpr const char* kFoundColour = "#ff8c1a";
constexpr const char* kWantedColour = "#22c55e";

// From its least value to its greatest, whatever the preprocessing was.
std::optional<Image> picture_of(const Array& input) {
  const std::optional<PictureLayout> layout = PictureLayout::of(input.cast(DataType::kFloat32));
  if (!layout) return std::nullopt;
  const std::vector<float> values = input.to_vector<float>();
  const auto [low, high] = std::ranges::minmax(values);
  const int64_t pixels = int64_t{layout->height} * layout->width;
  Image image =
      Image::blank(layout->height, layout->width, layout->planes * layout->channels >= 3 ? 3 : 1);
  for (int64_t i = 0; i < std::ssize(image.pixels); ++i) {
    const int64_t pixel = i / image.channels;
    const int64_t channel = i % image.channels;
    const float value =
        values[layout->planes > 1 ? channel * pixels + pixel : pixel * layout->channels + channel];
    const float share = (value - low) / (high - low);
    image.pixels[i] = share > 0 ? static_cast<uint8_t>(std::min(255 * share, 255.0F)) : 0;
  }
  return with_channels(crop_and_resize(image, kSide, kSide, 0), 3);
}

// Each class but the first, which is mostly the background, tints its pixels in a colour of its
// own.
Image tinted(Image image, const Array& mask) {
  const Array sized = resized_mask(mask, kSide, kSide);
  for (size_t i = 0; i < image.pixels.size(); ++i) {
    const int32_t label = sized.as<int32_t>()[i / 3];
    const auto tint = static_cast<uint8_t>(seed_for(label, i % 3));
    if (label > 0) image.pixels[i] = (image.pixels[i] + 2 * tint) / 3;
  }
  return image;
}

std::string markup_of(const Image& image, int place) {
  const std::string file = encode_png(image);
  return fmt::format(R"(<image x="{}" width="{}" height="{}" href="data:image/png,%{:02x}"/>)",
                     place * kSide, kSide, kSide,
                     fmt::join(std::vector<uint8_t>(file.begin(), file.end()), "%"));
}

std::string markup_of(const std::vector<Box>& boxes, const char* colour) {
  std::string svg;
  for (const Box& box : boxes) {
    if (box.score < kLeastScoreShown || !(box.width > 0 && box.height > 0)) continue;
    svg += fmt::format(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="none" stroke="{}" stroke-width="1.5">)"
        "<title>class {}, score {:.2f}</title></rect>",
        kSide * box.left, kSide * box.top, kSide * box.width, kSide * box.height, colour,
        box.category, box.score);
  }
  return svg;
}

// One sample, with what the model made of it and what it should have.
class Case {
 public:
  Case(const Model& model, const Model* reference, const Samples& samples, size_t index)
      : model_(model),
        samples_(samples),
        index_(index),
        inputs_(samples.inputs(index)),
        got_(run(model)) {
    if (reference) expected_ = run(*reference);
  }

  std::string name() const { return file_name(samples_.name(index_)); }

  // Such as "class 3, not 7". Empty if the first output holds no class.
  std::string remark() const {
    if (!class_count(model_.main()) || samples_.has_annotations()) return "";
    const OutputKind kind = output_roles(model_.main())[0].kind;
    const int64_t chosen = chosen_classes(got_[0], kind).at(0);
    const int64_t wanted = samples_.has_labels() ? samples_.label(index_)
                                                 : chosen_classes(expected_.at(0), kind).at(0);
    return chosen == wanted ? fmt::format("class {}", chosen)
                            : fmt::format("class {}, not {}", chosen, wanted);
  }

  std::optional<std::string> picture() const {
    const std::optional<Image> photo = inputs_.empty() || inputs_[0].type == DataType::kString
                                           ? std::nullopt
                                           : picture_of(inputs_[0]);
    if (!photo) return std::nullopt;
    std::vector<Image> panels = {*photo};
    std::string boxes;
    std::string caption = remark();
    if (samples_.metric() == Metric::kMap) {
      const auto [found, wanted] = answers(*make_map_tally(model_));
      boxes = markup_of(wanted.boxes, kWantedColour) + markup_of(found.boxes, kFoundColour);
      caption = "orange: found, green: wanted";
    } else if (samples_.metric() == Metric::kMiou) {
      const auto [found, wanted] = answers(*make_miou_tally(model_));
      panels = {tinted(*photo, found.values), tinted(*photo, wanted.values)};
      caption = "found, and wanted";
    } else if (const std::optional<Image> made =
                   samples_.metric() == Metric::kPsnr ? picture_of(got_[0]) : std::nullopt) {
      panels.push_back(*made);
      caption = "given, and made";
    }
    std::string svg = fmt::format(R"(<svg class="sample" width="{}" height="{}">)",
                                  kSide * panels.size(), kSide + 2 * kLineHeight + 4);
    for (int i = 0; i < std::ssize(panels); ++i) svg += markup_of(panels[i], i);
    return svg +
           fmt::format(
               R"(<svg width="{0}" height="{0}">{1}</svg><text y="{2}">{3}</text><text y="{4}">{5}</text></svg>)",
               kSide, boxes, kSide + kLineHeight, markup_text(name()), kSide + 2 * kLineHeight,
               markup_text(caption));
  }

 private:
  std::vector<Array> run(const Model& model) const {
    Interpreter interpreter = make_interpreter(model, {}, shapes_of(inputs_));
    return run_real(interpreter, inputs_);
  }

  std::pair<Annotation, Annotation> answers(const Tally& tally) const {
    return {tally.answer_of(got_),
            samples_.has_annotations() ? samples_.annotation(index_) : tally.truth_of(expected_)};
  }

  const Model& model_;
  const Samples& samples_;
  size_t index_;
  std::vector<Array> inputs_;
  std::vector<Array> got_;
  std::vector<Array> expected_;
};

}  // namespace

void add_worst_samples(Page& page, const Model& model, const Model* reference,
                       const Samples& samples, const Scores& scores) {
  std::vector<size_t> worst;
  for (size_t i = 0; i < scores.shortfalls.size(); ++i) {
    if (scores.shortfalls[i] > 0) worst.push_back(i);
  }
  std::ranges::stable_sort(worst, std::greater(), [&](size_t i) { return scores.shortfalls[i]; });
  worst.resize(std::min(worst.size(), kSamplesShown));
  std::vector<std::string> pictures;
  std::vector<std::vector<Page::Cell>> rows;
  for (const size_t index : worst) {
    const Case one(model, reference, samples, index);
    if (const std::optional<std::string> picture = one.picture()) {
      pictures.push_back(*picture);
    } else {
      rows.push_back({{one.name()}, {one.remark()}});
    }
  }
  if (!worst.empty()) page.add_heading("Worst samples");
  if (!pictures.empty()) page.add_pictures(pictures);
  if (!rows.empty()) page.add_table({"Sample", "Answer"}, rows);
}

}  // namespace pare
