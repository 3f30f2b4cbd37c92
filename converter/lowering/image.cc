// Resizing, cropping and non-maximum suppression.
#include <algorithm>
#include <limits>

#include "converter/building/resizing.h"
#include "converter/lowering/call.h"
#include "converter/lowering/suppression.h"

namespace pare {
namespace {

Sampling sampling_of(const Call& c) {
  return {c.attr.flag("align_corners"), c.attr.flag("half_pixel_centers")};
}

template <Wire (*resize)(Wire, Wire, Sampling)>
Lowered resized(const Call& c) {
  return resize(c[0], c.index(1), sampling_of(c));
}

Lowered lower_scale_and_translate(const Call& c) {
  const auto pair = [&](size_t operand) {
    require(c[operand].is_constant() && c[operand].shape() == Shape{2},
            "its scales and translations must be constants, so the image needs a known size");
    const std::vector<float> values = c[operand].values().to_vector<float>();
    return std::array{values[0], values[1]};
  };
  return scale_and_translate(c[0], c.index(1), pair(2), pair(3),
                             c.attr.text("kernel_type", "lanczos3"),
                             c.attr.flag("antialias", true));
}

// Where each box's samples fall along one axis; each is [boxes, samples].
struct CropAxis {
  Wire lower;
  Wire upper;
  Wire weight;
  Wire inside;

  static CropAxis of(Wire boxes, int axis, Wire image_size, int32_t samples, bool nearest) {
    const Wire last = cast(image_size - 1, DataType::kFloat32);
    const Wire from = slice(boxes, 1, axis, axis + 1);
    const Wire to = slice(boxes, 1, axis + 2, axis + 3);
    const Wire steps = cast(iota(int_scalar(boxes, samples)), DataType::kFloat32);
    const Wire position = samples > 1 ? from * last + steps * ((to - from) * last / (samples - 1))
                                      : 0.5 * (from + to) * last;
    const Wire clamped = minimum(maximum(position, 0), last);
    const Wire lower = unary(Op::FLOOR, nearest ? clamped + 0.5 : clamped);
    return {cast(lower, DataType::kInt32), cast(unary(Op::CEIL, clamped), DataType::kInt32),
            clamped - lower, equal(position, clamped)};
  }
};

Lowered lower_crop_and_resize(const Call& c) {
  const Wire image = cast(c[0], DataType::kFloat32);
  const Ints size = ints_of(c[3]);
  require(size.size() == 2 && std::ranges::min(size) > 0,
          "it needs a height and a width for the crops");
  const bool nearest = c.attr.text("method") == "nearest";
  const Wire height = size_along(image, 1);
  const Wire width = size_along(image, 2);
  const CropAxis rows = CropAxis::of(c[1], 0, height, size[0], nearest);
  const CropAxis columns = CropAxis::of(c[1], 1, width, size[1], nearest);
  const Wire pixels = reshape_to_sizes(image, {-1, size_along(image, 3)});
  const auto down = [&](Wire x) { return reshape(x, {-1, size[0], 1}); };
  const auto across = [&](Wire x) { return reshape(x, {-1, 1, size[1]}); };
  const auto blend = [&](Wire a, Wire b, Wire weight) {
    return a + (b - a) * expand_dims(weight, -1);
  };
  const auto sample_row = [&](Wire row) {
    const Wire start = down((reshape(c.index(2), {-1, 1}) * height + row) * width);
    const Wire left = gather(pixels, start + across(columns.lower));
    return nearest
               ? left
               : blend(left, gather(pixels, start + across(columns.upper)), across(columns.weight));
  };
  const Wire top = sample_row(rows.lower);
  const Wire crops = nearest ? top : blend(top, sample_row(rows.upper), down(rows.weight));
  return select(expand_dims(both(down(rows.inside), across(columns.inside)), -1), crops,
                c.attr.real("extrapolation_value", 0));
}

// TFLite's ops always pad their results, so TensorFlow's unpadded ones are a slice of those.
Lowered lower_suppression(const Call& c) {
  const Wire boxes = c[0];
  const bool is_soft = c.op() == "NonMaxSuppressionV5";
  Wires operands = {boxes, c[1], c.index(2),
                    c.count() > 3 ? c[3] : scalar(boxes, c.attr.real("iou_threshold", 0.5F)),
                    c.count() > 4 ? c[4] : scalar(boxes, std::numeric_limits<float>::lowest())};
  operands[3] = stock_overlap_threshold(operands[3]);
  if (is_soft) {  // TensorFlow then removes no box for its overlap, and TFLite still does
    operands[3] = select(less(0, c[5]), 1, operands[3]);
    operands.push_back(c[5]);
  }
  Wires results = emit_many(is_soft ? Op::NON_MAX_SUPPRESSION_V5 : Op::NON_MAX_SUPPRESSION_V4,
                            operands, is_soft ? 3 : 2);
  for (size_t i = 0; i + 1 < results.size() && !c.attr.flag("pad_to_max_output_size"); ++i) {
    results[i] = emit(Op::SLICE, {results[i], ints(boxes, {0}), reshape(results.back(), {1})});
  }
  return results;
}

}  // namespace

std::vector<Rule> image_rules() {
  return {
      {"ResizeBilinear", resized<resize_bilinear>},
      {"ResizeNearestNeighbor", resized<resize_nearest>},
      {"ResizeArea", resized<resize_area>},
      {"ResizeBicubic", resized<resize_bicubic>},
      {"ScaleAndTranslate", lower_scale_and_translate},
      {"CropAndResize", lower_crop_and_resize},
      {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
       "NonMaxSuppressionV5",
       lower_suppression},
      {"CombinedNonMaxSuppression", lower_combined_suppression},
  };
}

}  // namespace pare
