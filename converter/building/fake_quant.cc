#include "converter/building/fake_quant.h"

#include <algorithm>

#include "runtime/ops/conversion.h"

namespace pare {
namespace {

// With one grid for each index of the last axis, or one for all.
Wire round_to_grids(Wire x, const std::vector<FakeQuantGrid>& grids) {
  const auto column = [&](float (*field)(const FakeQuantGrid&)) {
    std::vector<float> values;
    std::ranges::transform(grids, std::back_inserter(values), field);
    return constant(x, grids.size() == 1 ? Array::scalar(values[0]) : Array::vector(values));
  };
  const Wire low = column([](const FakeQuantGrid& grid) { return grid.min; });
  const Wire clamped =
      minimum(maximum(x, low), column([](const FakeQuantGrid& grid) { return grid.max; }));
  const Wire steps = (clamped - low) * column([](const FakeQuantGrid& grid) {
                       return grid.scale > 0 ? 1 / grid.scale : 0;
                     });
  return unary(Op::FLOOR, steps + 0.5) *
             column([](const FakeQuantGrid& grid) { return grid.scale; }) +
         low;
}

}  // namespace

Wire fake_quantize(Wire x, const std::vector<float>& lows, const std::vector<float>& highs,
                   int32_t bits, bool narrow) {
  require(!lows.empty() && lows.size() == highs.size(), "it needs as many minima as maxima");
  std::vector<FakeQuantGrid> grids;
  for (size_t i = 0; i < lows.size(); ++i)
    grids.push_back(FakeQuantGrid::of(lows[i], highs[i], bits, narrow));
  // Stock's FAKE_QUANT has one range, which may be neither narrow nor empty.
  if (grids.size() > 1 || ((narrow || grids[0].scale == 0) && !x.is_constant()))
    return round_to_grids(x, grids);
  const Wire y = emit(Op::FAKE_QUANT, {x},
                      Options::make(fb::CreateFakeQuantOptions, lows[0], highs[0], bits, narrow));
  if (y.is_constant() && bits == 8)
    y.builder().annotate(y).quantization = {.min = {grids[0].min}, .max = {grids[0].max}};
  return y;
}

}  // namespace pare
