// Pooling and resizing.
#include "runtime/delegates/simd/lowering.h"
#include "runtime/ops/resize.h"

namespace pare::simd {
namespace {

void lower_global_average(Lowering& lowering) {
  const LayerId source = lowering.input(0);
  const Image image = lowering.layer(source).image;
  const Value& input = lowering.context().in();
  const Value& output = lowering.context().out();
  Finish finish = finish_of(output, lowering.node().activation());
  float factor = 1;
  if (image.is_8bit) {
    factor = input.scale() / output.scale();
    require(factor < 0x1p10, "the input's scale is too large");
    finish.zero -= factor * static_cast<float>(zero_byte(input));
  }
  factor /= static_cast<float>(image.pixels());
  const auto run = [=, kernel = lowering.kernels_for(image).sum_planes](const Job& job, int32_t) {
    kernel(job.inputs[0], image.pixels(), factor, job.finish, job.output, job.part.planes);
  };
  const double cycles = lowering.cycles_for(image, 2.0 * image.channels_per_cell());
  lowering.set_output(
      lowering.add({{source}, {1, 1, image.channels, image.is_8bit}, cycles, run, finish, {}}),
      "global average");
}

// One over the number of taps that each output has inside the image.
std::vector<float> averaging_factors(const Window& window) {
  std::vector<float> factors(round_up(window.output, kCellsPerLine));
  for (int32_t i = 0; i < window.output; ++i)
    factors[i] = 1.0F / static_cast<float>(window.end_tap(i) - window.first_tap(i));
  return factors;
}

Resize::Axis resize_axis(const Lowering& lowering, int axis) {
  const Value& input = lowering.context().in();
  const ResizeAxis mode =
      ResizeAxis::of(lowering.node(), input.shape, lowering.context().out().shape, axis);
  std::vector<ResizeAxis::Tap> taps = lowering.node().op == Op::RESIZE_NEAREST_NEIGHBOR
                                          ? mode.nearest_taps()
                                      : is_8bit(input.type) ? mode.fixed_point_taps(input.type)
                                                            : mode.linear_taps();
  taps.resize(round_up(taps.size(), kCellsPerLine), taps.back());
  Resize::Axis result;
  for (const auto& [lower, upper, weight] : taps) {
    result.lower.push_back(lower);
    result.upper.push_back(upper);
    result.weight.push_back(weight);
  }
  return result;
}

}  // namespace

void lower_pooling(Lowering& lowering) {
  const Value& input = lowering.context().in();
  const Geometry g = pooling_geometry(lowering.node(), input.shape);
  const bool averages = lowering.node().op == Op::AVERAGE_POOL_2D;
  if (averages && g.is_global()) return lower_global_average(lowering);

  const LayerId source = lowering.input(0);
  const Image image = lowering.layer(source).image;
  const Cell lowest = image.is_8bit ? 0 : -std::numeric_limits<float>::infinity();
  const Sweep sweep{g.height, g.width, averages ? zero_cell(input) : lowest};
  const double per_tap =
      (averages && image.is_8bit && g.width.size != 3 ? 5 : 1.2) * (g.width.stride > 2 ? 4 : 1);
  Layer layer = lowering.sweeping_layer(source, sweep, image.channels,
                                        4 + per_tap * g.height.size * g.width.size);
  layer.finish = finish_of(lowering.context().out(), lowering.node().activation());
  if (!averages) layer.finish.zero = 0;  // the greatest byte needs no shift
  layer.applies_finish = true;
  const CellKernels& kernels = lowering.kernels_for(image);
  layer.run = [sweep, kernel = averages ? kernels.average : kernels.maximum,
               rows = averaging_factors(g.height),
               columns = averaging_factors(g.width)](const Job& job, int32_t) {
    Sweep full = sweep;
    full.row_factors = rows.data();
    full.column_factors = columns.data();
    full.finish = job.finish;
    kernel(full, job.inputs[0], job.output, job.part);
  };
  lowering.set_output(lowering.add(std::move(layer)), "pooling");
}

void lower_mean(Lowering& lowering) {
  require_spatial_mean(lowering.context());
  lower_global_average(lowering);
}

void lower_resize(Lowering& lowering) {
  const LayerId source = lowering.input(0);
  const Image image = lowering.output_image();
  const Resize resize{resize_axis(lowering, 1), resize_axis(lowering, 2),
                      lowering.node().op == Op::RESIZE_NEAREST_NEIGHBOR};
  const size_t lanes = lowering.kernels().lanes;
  for (const std::vector<int32_t>* columns : {&resize.columns.lower, &resize.columns.upper}) {
    for (size_t i = 0; i < columns->size(); ++i) {
      require(static_cast<size_t>((*columns)[i] - (*columns)[i / lanes * lanes]) < lanes,
              "it only enlarges");
    }
  }
  const auto run = [resize, kernel = lowering.kernels_for(image).resize](const Job& job, int32_t) {
    kernel(resize, job.inputs[0], job.output, job.part);
  };
  const double per_vector = resize.nearest ? 2 : image.is_8bit ? 25 : 6;
  const double cycles =
      per_vector * image.planes() * image.height * divide_up(image.width, lowering.kernels().lanes);
  lowering.set_output(lowering.add({{source}, image, cycles, run, {}, {}}), "resize");
}

}  // namespace pare::simd
