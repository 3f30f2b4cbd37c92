#include "converter/keras/clahe.h"

#include <algorithm>
#include <array>

#include "converter/keras/tensors.h"

namespace pare::keras {
namespace {

class AdaptiveEqualizer {
 public:
  AdaptiveEqualizer(Wire levels, Ints grid, double clip_limit)
      : grid_(std::move(grid)), height_(levels.dim(1)), width_(levels.dim(2)) {
    require(std::min({height_, width_, levels.dim(3), grid_[0], grid_[1]}) > 0,
            "it needs an image of known size. Give that with --input");
    tile_ = {(height_ - 1) / grid_[0] + 1, (width_ - 1) / grid_[1] + 1};
    const Ints margins = {0, 0, 0, tile_[0] * grid_[0] - height_, 0, tile_[1] * grid_[1] - width_,
                          0, 0};
    const Wire padded = emit(Op::MIRROR_PAD, {levels, constant(levels, Array::of({4, 2}, margins))},
                             Options::make(fb::CreateMirrorPadOptions, 1));
    const Wire batch = size_along(levels, 0);
    const Wire channels = size_along(levels, 3);
    // Each image and channel has a histogram for each tile, and all lie in one list.
    const Wire planes = reshape_to_sizes(iota(batch * channels), {batch, 1, 1, channels});
    bins_ = cast(minimum(maximum(padded, 0), kLevels - 1), DataType::kInt32) +
            planes * grid_[0] * grid_[1] * kLevels;
    const Wire own = reshape(bins_ + offset_of(own_tiles(0), own_tiles(1)), {-1});
    const Wire counts =
        emit(Op::UNSORTED_SEGMENT_SUM, {fill(shape_of(own), scalar(levels, 1)), own,
                                        batch * channels * grid_[0] * grid_[1] * kLevels});
    mappings_ = reshape(mappings_of(reshape(counts, {-1, kLevels}), clip_limit), {-1});
  }

  Wire equalized() const {
    const auto [above, below, down] = nearest_tiles(0);
    const auto [left, right, across] = nearest_tiles(1);
    const auto blend = [](Wire a, Wire b, Wire share) { return a + (b - a) * share; };
    const auto mapped = [&](Wire rows, Wire columns) {
      return gather(mappings_, bins_ + offset_of(rows, columns));
    };
    const Wire y = blend(blend(mapped(above, left), mapped(above, right), across),
                         blend(mapped(below, left), mapped(below, right), across), down);
    return slice(slice(y, 1, 0, height_), 2, 0, width_);
  }

 private:
  static constexpr int32_t kLevels = 256;

  // Along the rows or the columns, in a shape that broadcasts against an image.
  Wire pixels(size_t axis) const {
    return with_trailing_axes(
        iota(int_scalar(bins_, to_dimension(int64_t{tile_[axis]} * grid_[axis]))),
        axis == 0 ? 3 : 2);
  }
  Wire own_tiles(size_t axis) const { return binary(Op::FLOOR_DIV, pixels(axis), tile_[axis]); }
  Wire offset_of(Wire rows, Wire columns) const { return (rows * grid_[1] + columns) * kLevels; }

  // The tiles before and after each pixel, and its share of the way between their centres.
  std::array<Wire, 3> nearest_tiles(size_t axis) const {
    const Wire place = cast(pixels(axis), DataType::kFloat32) / tile_[axis] - 0.5;
    const Wire before = unary(Op::FLOOR, place);
    const auto within = [&](Wire tile) {
      return cast(minimum(maximum(tile, 0), grid_[axis] - 1), DataType::kInt32);
    };
    return {within(before), within(before + 1), place - before};
  }

  Wire mappings_of(Wire counts, double clip_limit) const {
    const double area = static_cast<double>(tile_[0]) * tile_[1];
    if (clip_limit > 0) {
      const Wire clipped = minimum(counts, clip_limit * area / kLevels);
      counts = clipped + reduce(Op::MEAN, counts - clipped, {1}, true);
    }
    const Wire sums = cumsum(counts, 1);
    const Wire first = slice(sums, 1, 0, 1);
    return minimum((sums - first) * (kLevels - 1) / select(equal(first, area), 1, area - first),
                   kLevels - 1);
  }

  Ints grid_;
  int32_t height_;
  int32_t width_;
  Ints tile_;
  Wire bins_;
  Wire mappings_;
};

}  // namespace

Wire equalize_adaptively(Wire images, const Ints& grid, double clip_limit) {
  return AdaptiveEqualizer(images, grid, clip_limit).equalized();
}

}  // namespace pare::keras
