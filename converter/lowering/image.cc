// Resizing, cropping and non-maximum suppression.
#include <algorithm>
#include <cmath>
#include <limits>

#include "converter/lowering/call.h"
#include "converter/lowering/suppression.h"
#include "runtime/ops/resize.h"

namespace pare {
namespace {

// What one output position takes from each input position, added into a row of zeros.
using RowWeights = void (*)(const ResizeAxis& axis, int32_t output, std::span<float> row);

void area_weights(const ResizeAxis& axis, int32_t output, std::span<float> row) {
  const float scale = axis.scale();
  const float begin = static_cast<float>(output) * scale;
  const float end = static_cast<float>(output + 1) * scale;
  for (auto i = static_cast<int32_t>(begin); static_cast<float>(i) < end; ++i) {
    row[std::min(i, axis.input - 1)] +=
        (std::min(end, static_cast<float>(i + 1)) - std::max(begin, static_cast<float>(i))) / scale;
  }
}

// TensorFlow looks the cubic up at 1024 steps. With half-pixel centres it uses Keys' kernel and
// drops the taps outside the image; otherwise it uses a sharper kernel and repeats the edge.
void cubic_weights(const ResizeAxis& axis, int32_t output, std::span<float> row) {
  constexpr float kTableSteps = 1024;
  const float shift = axis.half_pixel_centers ? 0.5F : 0;
  const float a = axis.half_pixel_centers ? -0.5F : -0.75F;
  const float position = (static_cast<float>(output) + shift) * axis.scale() - shift;
  const float fraction =
      std::nearbyint((position - std::floor(position)) * kTableSteps) / kTableSteps;
  float total = 0;
  for (int32_t tap = -1; tap <= 2; ++tap) {
    const int32_t i = static_cast<int32_t>(std::floor(position)) + tap;
    if (axis.half_pixel_centers && (i < 0 || i >= axis.input)) continue;
    const float d = std::abs(static_cast<float>(tap) - fraction);
    const float weight =
        d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
    row[std::clamp(i, 0, axis.input - 1)] += weight;
    total += weight;
  }
  for (float& weight : row) weight /= total;
}

// Resizing that TFLite lacks is linear and separable, so it is a matrix along each axis.
template <RowWeights kWeights>
Lowered resize_by_matrices(const Call& c) {
  Wire y = cast(c[0], DataType::kFloat32);
  const Ints size = ints_of(c[1]);
  require(y.rank() == 4 && size.size() == 2 && std::min({y.dim(1), y.dim(2), size[0], size[1]}) > 0,
          "it needs an image of known size, and a new height and width");
  for (int index = 1; index <= 2; ++index) {
    const ResizeAxis axis{y.dim(index), size[index - 1], c.attr.flag("align_corners"),
                          c.attr.flag("half_pixel_centers")};
    std::vector<float> weights(byte_count(DataType::kFloat32, {axis.output, axis.input}) /
                               sizeof(float));
    for (int32_t i = 0; i < axis.output; ++i)
      kWeights(axis, i, std::span(weights).subspan(size_t{1} * i * axis.input, axis.input));
    y = move_axis(fully_connected(move_axis(y, index, -1),
                                  c.constant(Array::of({axis.output, axis.input}, weights))),
                  -1, index);
  }
  return y;
}

Lowered lower_bilinear(const Call& c) {
  return emit(Op::RESIZE_BILINEAR, {cast(c[0], DataType::kFloat32), c.index(1)},
              Options::make(fb::CreateResizeBilinearOptions, 0, 0, c.attr.flag("align_corners"),
                            c.attr.flag("half_pixel_centers")));
}

Lowered lower_nearest(const Call& c) {
  const Options options =
      Options::make(fb::CreateResizeNearestOptions, c.attr.flag("align_corners"),
                    c.attr.flag("half_pixel_centers"));
  if (is_float(c[0].type())) return emit(Op::RESIZE_NEAREST_NEIGHBOR, {c[0], c.index(1)}, options);
  // LiteRT lacks it for most integers, so the positions are resized instead.
  const Wire area = size_along(c[0], 1) * size_along(c[0], 2);
  const Wire grid = reshape_to_sizes(cast(iota(area), DataType::kFloat32),
                                     {1, size_along(c[0], 1), size_along(c[0], 2), 1});
  const Wire sources = reshape(
      cast(emit(Op::RESIZE_NEAREST_NEIGHBOR, {grid, c.index(1)}, options), DataType::kInt32),
      c.index(1));
  return gather(reshape_to_sizes(c[0], {size_along(c[0], 0), area, size_along(c[0], 3)}), sources,
                1);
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
      {"ResizeBilinear", lower_bilinear},
      {"ResizeNearestNeighbor", lower_nearest},
      {"ResizeArea", resize_by_matrices<area_weights>},
      {"ResizeBicubic", resize_by_matrices<cubic_weights>},
      {"CropAndResize", lower_crop_and_resize},
      {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
       "NonMaxSuppressionV5",
       lower_suppression},
      {"CombinedNonMaxSuppression", lower_combined_suppression},
  };
}

}  // namespace pare
