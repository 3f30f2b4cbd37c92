// Pooling, and the other ops that look at each window of an image.
#include <limits>

#include "converter/building/windows.h"
#include "converter/lowering/call.h"
#include "converter/lowering/spatial.h"
#include "runtime/ops/window.h"

namespace pare {
namespace {

constexpr double kLowest = std::numeric_limits<float>::lowest();

Op pooling_op(const Call& c) {
  return c.op().starts_with("Avg") ? Op::AVERAGE_POOL_2D : Op::MAX_POOL_2D;
}

struct Taps {
  std::array<Window, 2> windows;

  static Taps of(const Call& c, const Ints& sizes, std::string_view rates_key) {
    return of(c, c[0], sizes, spatial_part(c, c.attr.integers("strides"), 2),
              spatial_part(c, c.attr.integers(rates_key), 2));
  }

  static Taps of(const Call& c, Wire x, const Ints& sizes, const Ints& strides, const Ints& rates) {
    require(x.rank() == 4 && x.dim(1) != kDynamic && x.dim(2) != kDynamic,
            "it needs an image of known height and width");
    const Padding padding = SpatialPadding::of(c, 2).mode;
    constexpr int64_t kMostTaps = 4096;
    require(element_count(sizes) <= kMostTaps, "its window has more than {} taps", kMostTaps);
    return {{Window::of(padding, x.dim(1), sizes[0], strides[0], rates[0]),
             Window::of(padding, x.dim(2), sizes[1], strides[1], rates[1])}};
  }

  // For each tap in row-major order, the image as that tap sees it.
  Wires of_image(Wire x, double padding_value) const {
    const auto& [h, w] = windows;
    const Wire padded =
        pad(x, {0, 0, h.pad_before, h.pad_after, w.pad_before, w.pad_after, 0, 0}, padding_value);
    const auto view = [](Wire image, int axis, const Window& window, int32_t tap) {
      const int32_t first = tap * window.dilation;
      return slice(image, axis, first, first + (window.output - 1) * window.stride + 1,
                   window.stride);
    };
    Wires views;
    for (int32_t row = 0; row < h.size; ++row) {
      const Wire rows = view(padded, 1, h, row);
      for (int32_t column = 0; column < w.size; ++column) views.push_back(view(rows, 2, w, column));
    }
    return views;
  }
};

// What a maximum's window is padded with.
double lowest_of(DataType type) {
  if (type == DataType::kInt64) return static_cast<double>(INT64_MIN);
  return type == DataType::kInt32 ? INT32_MIN : kLowest;
}

// LiteRT pools only floats, which hold the narrower integers but not int32 or int64.
Wire exact_operand(Wire x) { return is_index(x.type()) ? x : cast(x, DataType::kFloat32); }

Lowered lower_pool(const Call& c) {
  const bool from_inputs = c.op() == "MaxPoolV2";
  const Ints sizes = spatial_part(c, from_inputs ? ints_of(c[1]) : c.attr.integers("ksize"), 2);
  const Ints strides = spatial_part(c, from_inputs ? ints_of(c[2]) : c.attr.integers("strides"), 2);
  const SpatialPadding padding = SpatialPadding::of(c, 2);
  const double lowest = lowest_of(c[0].type());
  const Wire x = pad(to_channels_last(c, exact_operand(c[0])), padding.amounts, lowest);
  if (is_float(x.type()))
    return cast(from_channels_last(c, pool(pooling_op(c), x, padding.mode, sizes, strides)),
                c[0].type());
  require(pooling_op(c) == Op::MAX_POOL_2D, "it cannot average integers");
  Wire most;
  for (const Wire& view : Taps::of(c, x, sizes, strides, {1, 1}).of_image(x, lowest))
    most = most ? maximum(most, view) : view;
  return from_channels_last(c, most);
}

Lowered lower_pool_3d(const Call& c) {
  const Ints sizes = spatial_part(c, c.attr.integers("ksize"), 3);
  const Ints strides = spatial_part(c, c.attr.integers("strides"), 3);
  const Padding padding = SpatialPadding::of(c, 3).mode;
  return from_channels_last(
      c, pool(pooling_op(c), to_channels_last(c, c[0]), padding, sizes, strides));
}

Lowered lower_patches(const Call& c) {
  return concat(
      Taps::of(c, spatial_part(c, c.attr.integers("ksizes"), 2), "rates").of_image(c[0], 0), 3);
}

Lowered lower_dilation(const Call& c) {
  const Wire filter = reshape(c[1], {-1, c[1].dim(2)});
  const Wires views = Taps::of(c, {c[1].dim(0), c[1].dim(1)}, "rates").of_image(c[0], kLowest);
  Wire most = views[0] + pick(filter, 0, 0);
  for (int32_t tap = 1; tap < std::ssize(views); ++tap)
    most = maximum(most, views[tap] + pick(filter, 0, tap));
  return most;
}

// Slides the same windows over each element's position, and keeps that of the first largest value.
Lowered lower_pool_with_argmax(const Call& c) {
  const Wire x = exact_operand(c[0]);
  const Taps taps = Taps::of(c, spatial_part(c, c.attr.integers("ksize"), 2), "");
  const Wire shape = c.attr.flag("include_batch_in_index")
                         ? shape_of(x)
                         : concat({ints(x, {1}), slice(shape_of(x), 0, 1)}, 0);
  const Wires values = taps.of_image(x, lowest_of(x.type()));
  const Wires positions =
      taps.of_image(reshape(iota(reduce(Op::REDUCE_PROD, shape, {0})), shape), 0);
  Wire most = values[0];
  Wire position = broadcast_to(positions[0], shape_of(most));
  for (size_t tap = 1; tap < values.size(); ++tap) {
    position = select(less(most, values[tap]), positions[tap], position);
    most = maximum(most, values[tap]);
  }
  return Wires{cast(most, c[0].type()), cast(position, c.attr.type("Targmax", DataType::kInt64))};
}

}  // namespace

std::vector<Rule> pooling_rules() {
  return {
      {"AvgPool MaxPool MaxPoolV2", lower_pool},
      {"AvgPool3D MaxPool3D", lower_pool_3d},
      {"MaxPoolWithArgmax", lower_pool_with_argmax},
      {"ExtractImagePatches", lower_patches},
      {"Dilation2D", lower_dilation},
  };
}

}  // namespace pare
