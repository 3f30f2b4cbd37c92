#include "runtime/delegates/hexagon/lowering/sweeps.h"

#include <algorithm>

namespace pare::hexagon {
namespace {

void remove_axis(Sweep& grid, int64_t axis) {
  grid.counts.erase(grid.counts.begin() + axis);
  for (View& view : grid.views) view.steps.erase(view.steps.begin() + axis);
}

void insert_axis(Sweep& grid, int64_t axis) {
  grid.counts.insert(grid.counts.begin() + axis, 1);
  for (View& view : grid.views) view.steps.insert(view.steps.begin() + axis, 0);
}

// Drops axes of one point, and merges those that go on where the next one ends.
void simplify(Sweep& grid) {
  for (int64_t axis = std::ssize(grid.counts) - 1; axis >= 0; --axis) {
    const auto continues = [&](const View& view) {
      return view.steps[axis] == view.steps[axis + 1] * grid.counts[axis + 1];
    };
    if (grid.counts[axis] == 1) {
      remove_axis(grid, axis);
    } else if (axis + 1 < std::ssize(grid.counts) && std::ranges::all_of(grid.views, continues)) {
      grid.counts[axis + 1] *= grid.counts[axis];
      remove_axis(grid, axis);
    }
  }
}

// Kernels pay for each row and work on several columns at once, so rows should be long.
void lengthen_rows(Sweep& grid) {
  constexpr int64_t kShortRow = 8;
  if (grid.counts.back() >= kShortRow) return;
  const auto longest = std::ranges::max_element(grid.counts) - grid.counts.begin();
  if (grid.counts[longest] == grid.counts.back()) return;
  std::swap(grid.counts[longest], grid.counts.back());
  for (View& view : grid.views) std::swap(view.steps[longest], view.steps.back());
}

}  // namespace

void sweep(ProgramBuilder& program, Sweep grid) {
  if (grid.length == 0 || std::ranges::count(grid.counts, 0) > 0) return;
  simplify(grid);
  if (grid.counts.size() <= kGridAxes) {
    while (grid.counts.size() < kGridAxes) insert_axis(grid, 0);
    lengthen_rows(grid);
    return program.add_instruction(grid);
  }
  const auto shortest = std::ranges::min_element(grid.counts) - grid.counts.begin();
  for (int64_t left = std::exchange(grid.counts[shortest], 1); left > 0; --left) {
    sweep(program, grid);
    for (View& view : grid.views) view.place.offset += view.steps[shortest];
  }
}

void sweep_bytes(ProgramBuilder& program, Sweep grid) {
  simplify(grid);
  const auto is_dense = [&](const View& view) { return view.steps.back() == grid.length; };
  if (!grid.counts.empty() && std::ranges::all_of(grid.views, is_dense)) {
    grid.length *= grid.counts.back();
    remove_axis(grid, std::ssize(grid.counts) - 1);
  }
  sweep(program, std::move(grid));
}

void copy(ProgramBuilder& program, const Shape& region, const View& from, const View& to) {
  sweep_bytes(program, {Opcode::kCopy, {region.begin(), region.end()}, 1, {to, from}});
}

void fill(ProgramBuilder& program, Place place, int64_t bytes, int32_t value) {
  sweep(program, {Opcode::kFill, {}, bytes, {{place}}, {.fill = value}});
}

void look_up(ProgramBuilder& program, const ByteTable& table, const Value& input, Place from,
             const Value& output, Place to) {
  ByteTable converted;
  for (size_t byte = 0; byte < table.size(); ++byte)
    converted[byte ^ dsp_offset(input.type)] = table[byte] ^ dsp_offset(output.type);
  sweep(program, {Opcode::kLookup,
                  {},
                  input.size(),
                  {{to}, {from}},
                  {.lookup = program.add_table(converted)}});
}

int32_t zero_point_of(const Value& value) { return value.zero_point() + dsp_offset(value.type); }

Scale scale_of(Multiplier multiplier) { return {multiplier.mantissa, -multiplier.shift - 1}; }

OutputRange range_of(int32_t zero_point, IntegerRange range, DataType type) {
  const int32_t offset = dsp_offset(type);
  return {zero_point + offset, range.min + offset, range.max + offset};
}

OutputRange range_of(const Requantizer& requantizer, DataType type) {
  return range_of(requantizer.zero_point, requantizer.range, type);
}

Extent Extent::of(const Window& window) {
  return {window.input, window.pad_before,
          window.position(window.output - 1, window.size - 1) + window.pad_before + 1};
}

PaddedImages PaddedImages::of(ProgramBuilder& program, Place input, const Layout& layout) {
  const auto& [batch, rows, columns, channels, padding_value, phases, alignment] = layout;
  const auto is_padded = [](const Extent& axis) {
    return axis.pad_before > 0 || axis.size > axis.input;
  };
  const bool has_padding = is_padded(rows) || is_padded(columns);
  const int64_t input_row = int64_t{columns.input} * channels;
  const int64_t input_image = rows.input * input_row;
  const bool is_aligned = input_row % alignment == 0 || (batch == 1 && rows.size == 1);
  if (!has_padding && phases == 1 && is_aligned)
    return {input, input_image, input_row, 0, 1, channels};

  const int64_t phase_step = round_up(columns.size, phases) / phases * channels;
  const int64_t row_step = round_up(phase_step * phases, alignment);
  const int64_t image_step = rows.size * row_step;
  const PaddedImages images{
      program.temporary(batch * image_step), image_step, row_step, phase_step, phases, channels};
  if (has_padding) fill(program, images.place, batch * image_step, padding_value);
  const auto used = [](const Extent& axis) {
    return static_cast<int32_t>(std::min<int64_t>(axis.input, axis.size - axis.pad_before));
  };
  for (int32_t first = 0; first < std::min(phases, used(columns)); ++first) {
    copy(program, {batch, used(rows), (used(columns) - first - 1) / phases + 1, channels},
         {input + int64_t{first} * channels,
          {input_image, input_row, int64_t{phases} * channels, 1}},
         {images.place + images.offset(rows.pad_before, columns.pad_before + first),
          {image_step, row_step, channels, 1}});
  }
  return images;
}

RowWindows RowWindows::of(ProgramBuilder& program, Place input, const Geometry& geometry,
                          int32_t padding_value) {
  const Window& height = geometry.height;
  const Window& width = geometry.width;
  const PaddedImages images =
      PaddedImages::of(program, input,
                       {geometry.batch, Extent::of(height), Extent::of(width), geometry.in_channels,
                        padding_value, width.output > 1 ? width.stride : 1});
  RowWindows windows{{images.place, {images.image_step, height.stride * images.row_step}}};
  for (int64_t row = 0; row < height.size; ++row) {
    for (int64_t column = 0; column < width.size; ++column) {
      windows.tap_offsets.push_back(
          static_cast<int32_t>(images.offset(row * height.dilation, column * width.dilation)));
    }
  }
  return windows;
}

}  // namespace pare::hexagon
