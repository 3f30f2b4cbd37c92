#include "runtime/delegates/simd/grids.h"

#include "runtime/ops/hybrid_grid.h"

namespace pare::simd {
namespace {

// For each vector of floats.
constexpr double kConversionCycles = 3;

// What can be made from one source, and shared by the layers that read it.
enum Form : int32_t { kGrid, kImageBytes, kPixelBytes, kFormCount };

LayerId add_shared(Lowering& lowering, LayerId source, Form form,
                   const std::function<LayerId(bool asymmetric)>& make) {
  const bool asymmetric = HybridGrid::is_asymmetric(lowering.context());
  return lowering.add_once({source, asymmetric ? form + kFormCount : form},
                           [&] { return make(asymmetric); });
}

Image with_type(Image image, bool is_8bit) {
  image.is_8bit = is_8bit;
  return image;
}

float steps_per_unit(float scale) { return scale > 0 ? 1 / scale : 0; }

LayerId add_grid(Lowering& lowering, LayerId source) {
  return add_shared(lowering, source, kGrid, [&](bool asymmetric) {
    const Image image = lowering.layer(source).image;
    const auto run = [extent = lowering.kernels().extent, image, asymmetric](const Job& job,
                                                                             int32_t) {
      const Clamp range = extent(job.inputs[0], image.planes(), image.pixels());
      const HybridGrid grid = HybridGrid::of(range.min, range.max, asymmetric);
      *job.output.at(0, 0) = grid.scale;
      *job.output.at(1, 0) = grid.steps.min;
    };
    return lowering.add({.inputs = {source},
                         .image = {.channels = 2},
                         .cycles = lowering.cycles_for(image, 2),
                         .run = run,
                         .rows = std::nullopt,
                         .plane_step = 0,
                         .splits_rows = false});
  });
}

}  // namespace

LayerId add_dequantizing(Lowering& lowering, LayerId source, const Value& stored) {
  const Image image = with_type(lowering.layer(source).image, false);
  const auto run = [kernel = lowering.kernels().dequantize, scale = stored.scale(),
                    first = -static_cast<float>(zero_byte(stored))](const Job& job, int32_t) {
    kernel(job.inputs[0], {&scale, &first}, job.output, job.part);
  };
  return lowering.add({{source}, image, lowering.cycles_for(image, kConversionCycles), run});
}

LayerId add_quantizing(Lowering& lowering, LayerId source, const Value& stored,
                       Activation activation) {
  const Image image = lowering.layer(source).image;
  const auto run = [kernel = lowering.kernels().quantize, channels = image.channels,
                    factor = 1 / stored.scale()](const Job& job, int32_t) {
    kernel(job.inputs[0], channels, factor, job.finish, job.output, job.part);
  };
  return lowering.add({{source},
                       with_type(image, true),
                       lowering.cycles_for(image, kConversionCycles),
                       run,
                       finish_of(stored, activation)});
}

HybridInput HybridInput::of_image(Lowering& lowering, LayerId source) {
  const LayerId grid = add_grid(lowering, source);
  const auto make = [&](bool /*asymmetric*/) {
    const Image image = lowering.layer(source).image;
    const auto run = [kernel = lowering.kernels().quantize, channels = image.channels](
                         const Job& job, int32_t) {
      const Grids grids = grid_in(job.inputs[1]);
      kernel(job.inputs[0], channels, steps_per_unit(*grids.scales),
             {-*grids.firsts, {0, UINT8_MAX}}, job.output, job.part);
    };
    return lowering.add({{source, grid},
                         with_type(image, true),
                         lowering.cycles_for(image, kConversionCycles),
                         run});
  };
  return {add_shared(lowering, source, kImageBytes, make), grid};
}

HybridInput HybridInput::of_pixels(Lowering& lowering, LayerId source) {
  const auto make = [&](bool asymmetric) {
    const Image image = lowering.layer(source).image;
    const auto run = [kernel = lowering.kernels().quantize_pixels, channels = image.channels,
                      asymmetric](const Job& job, int32_t) {
      kernel(job.inputs[0], channels, asymmetric, job.output, job.part.rows);
    };
    Image with_grids = with_type(image, true);
    with_grids.channels = (with_grids.planes() + 2) * kBytesPerCell;
    return lowering.add({.inputs = {source},
                         .image = with_grids,
                         .cycles = lowering.cycles_for(image, 2 + kConversionCycles),
                         .run = run,
                         .plane_step = 0});
  };
  return {add_shared(lowering, source, kPixelBytes, make), std::nullopt};
}

LayerId add_rounding_of_image(Lowering& lowering, LayerId source) {
  const LayerId grid = add_grid(lowering, source);
  const Image image = lowering.layer(source).image;
  const auto run = [map = lowering.kernels().floats.map](const Job& job, int32_t) {
    const float scale = *grid_in(job.inputs[1]).scales;
    const float first = *grid_in(job.inputs[1]).firsts;
    Cell factor = steps_per_unit(scale);
    map({.function = Function::kRoundToStep,
         .operands = {{{job.inputs[0]}, {{&factor}, true}}},
         .output = job.output,
         .factor = scale,
         .finish = {0, {first * scale, (first + UINT8_MAX) * scale}}},
        job.part);
  };
  return lowering.add({{source, grid}, image, lowering.cycles_for(image, kConversionCycles), run});
}

LayerId add_rounding_of_pixels(Lowering& lowering, LayerId source) {
  const LayerId bytes = HybridInput::of_pixels(lowering, source).bytes;
  const Image image = lowering.layer(source).image;
  const auto run = [kernel = lowering.kernels().dequantize,
                    planes = with_type(image, true).planes()](const Job& job, int32_t) {
    kernel(job.inputs[0], grids_after(job.inputs[0], planes, job.part.rows.begin), job.output,
           job.part);
  };
  return lowering.add({{bytes}, image, lowering.cycles_for(image, kConversionCycles), run});
}

void lower_conversion(Lowering& lowering) {
  const OpContext& context = lowering.context();
  const LayerId source = lowering.input(0);
  const bool takes_bytes = lowering.layer(source).image.is_8bit;
  if (takes_bytes == lowering.output_image().is_8bit) {
    require(takes_bytes && lower_as_lookup(lowering), "it converts only 8-bit values");
    return;
  }
  lowering.set_output(takes_bytes ? add_dequantizing(lowering, source, context.in())
                                  : add_quantizing(lowering, source, context.out()),
                      "elementwise");
}

void lower_fake_quant(Lowering& lowering) {
  const auto& o = lowering.context().options<fb::FakeQuantOptions>();
  const FakeQuantGrid grid = FakeQuantGrid::of(o.min(), o.max(), o.bits(), o.narrow_range());
  const LayerId source = lowering.input(0);
  const Image image = lowering.layer(source).image;
  require(grid.scale > 0 && !image.is_8bit, "it needs floats, and a range that is not empty");
  const auto run = [grid, kernel = lowering.kernels().fake_quantize](const Job& job, int32_t) {
    kernel(grid, job.inputs[0], job.output, job.part);
  };
  lowering.set_output(lowering.add({{source}, image, lowering.cycles_for(image, 3), run}),
                      "elementwise");
}

}  // namespace pare::simd
