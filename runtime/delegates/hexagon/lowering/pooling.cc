// Pooling, and reductions along axes.
#include <algorithm>
#include <limits>

#include "runtime/delegates/hexagon/lowering/families.h"
#include "runtime/delegates/hexagon/lowering/sweeps.h"

namespace pare::hexagon {
namespace {

// The opcode and the arithmetic for combining `count` values. The caller adds the grid and taps.
Sweep combining(const OpContext& context, int64_t count) {
  const Value& y = context.out();
  const Op op = context.node->op;
  PoolParameters pool{.runs = 1, .count = static_cast<int32_t>(count)};
  Opcode opcode = Opcode::kSumPool;
  if (op == Op::MEAN || op == Op::SUM) {
    const Requantizer requantizer = sum_requantizer(context, count);
    pool.bias = static_cast<int32_t>(-count * zero_point_of(context.in()));
    pool.scale = scale_of(requantizer.multiplier);
    pool.range = range_of(requantizer, y.type);
  } else {
    opcode = op == Op::AVERAGE_POOL_2D ? Opcode::kAveragePool : Opcode::kMaxPool;
    pool.bias = static_cast<int32_t>(-count * dsp_offset(y.type));
    pool.scale.mantissa = static_cast<int32_t>(std::numeric_limits<int32_t>::max() / count);
    pool.range = range_of(0, stored_range(context.node->activation(), y), y.type);
  }
  return {.opcode = opcode, .with = {.pool = pool}};
}

// Combines the middle axis of [outer, count, inner].
void reduce(ProgramBuilder& program, const OpContext& context, Place input, int64_t outer,
            int64_t count, int64_t inner) {
  // Few channels leave room in a vector for several pixels, which the kernel folds by whole words.
  int64_t runs = inner % 4 == 0 ? std::max<int64_t>(kVectorBytes / inner, 1) : 1;
  while (count % runs != 0) --runs;
  std::vector<int32_t> offsets;
  for (int64_t i = 0; i < count; i += runs) offsets.push_back(static_cast<int32_t>(i * inner));
  Sweep grid = combining(context, count);
  grid.counts = {outer};
  grid.length = inner;
  grid.views = {{program.place_of(context.node->outputs[0]), {inner}}, {input, {count * inner}}};
  grid.with.pool.offsets = program.add_table(offsets);
  grid.with.pool.runs = static_cast<int32_t>(runs);
  sweep(program, grid);
}

// Neighbouring outputs whose windows hold the same number of inputs.
struct Band {
  int64_t first;
  int64_t size;
  int64_t taps;
};

std::vector<Band> bands_of(const Window& window, bool counts_matter) {
  std::vector<Band> bands;
  for (int32_t out = 0; out < window.output; ++out) {
    const int32_t taps = counts_matter ? window.end_tap(out) - window.first_tap(out) : window.size;
    if (bands.empty() || bands.back().taps != taps) bands.push_back({out, 0, taps});
    ++bands.back().size;
  }
  return bands;
}

}  // namespace

void lower_pool(ProgramBuilder& program, const OpContext& context) {
  const Geometry g = pooling_geometry(*context.node, context.in().shape);
  const Place input = program.place_of(context.node->inputs[0]);
  const int64_t channels = g.in_channels;
  if (g.is_global())
    return reduce(program, context, input, g.batch, int64_t{g.height.input} * g.width.input,
                  channels);

  // Padding of zero changes neither a sum nor a maximum of unsigned bytes.
  const RowWindows windows = RowWindows::of(program, input, g, 0);
  const Table offsets = program.add_table(windows.tap_offsets);
  const Place output = program.place_of(context.node->outputs[0]);
  const int64_t row = g.width.output * channels;
  const bool averages = context.node->op == Op::AVERAGE_POOL_2D;
  for (const Band& rows : bands_of(g.height, averages)) {
    for (const Band& columns : bands_of(g.width, averages)) {
      const int64_t start = columns.first * channels;
      Sweep grid = combining(context, rows.taps * columns.taps);
      grid.counts = {g.batch, rows.size};
      grid.length = columns.size * channels;
      grid.views = {{output + (rows.first * row + start), {g.height.output * row, row}},
                    {windows.input.place + (rows.first * windows.input.steps[1] + start),
                     windows.input.steps}};
      grid.with.pool.offsets = offsets;
      sweep(program, grid);
    }
  }
}

void lower_reduction(ProgramBuilder& program, const OpContext& context) {
  const Value& x = context.in();
  const Place input = program.place_of(context.node->inputs[0]);
  const int64_t results = context.out().size();
  const int64_t count = x.size() / results;
  if (count == 1) return reduce(program, context, input, 1, 1, results);

  std::vector<bool> is_reduced(x.rank());
  for (const int64_t entry : context.ints(1)) {
    const int axis = normalize_axis(entry, x.rank());
    is_reduced[axis] = x.shape[axis] > 1;
  }
  const auto first = static_cast<int>(std::ranges::find(is_reduced, true) - is_reduced.begin());
  int end = x.rank();
  while (!is_reduced[end - 1]) --end;
  const int64_t inner = element_count(x.shape, end, x.rank());
  constexpr int64_t kFewLanes = 16;
  const bool uses_lanes = inner == results || inner >= kFewLanes || inner % 4 == 0;
  if (uses_lanes && element_count(x.shape, first, end) == count)
    return reduce(program, context, input, results / inner, count, inner);

  // Moves the reduced axes to the front, so that each result has a lane.
  Strides steps(x.rank());
  int64_t reduced_step = results;
  int64_t kept_step = 1;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    int64_t& step = is_reduced[axis] ? reduced_step : kept_step;
    steps[axis] = std::exchange(step, step * x.shape[axis]);
  }
  const Place moved = program.temporary(x.size());
  copy(program, x.shape, {input, strides_of(x.shape)}, {moved, steps});
  reduce(program, context, moved, 1, count, results);
}

}  // namespace pare::hexagon
