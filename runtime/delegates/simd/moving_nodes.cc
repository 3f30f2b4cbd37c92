// Ops that only move values. They run here so that a region need not end at each of them.
#include "runtime/delegates/simd/lowering.h"
#include "runtime/ops/join.h"
#include "runtime/ops/slice.h"

namespace pare::simd {
namespace {

// Channels of one layer, and where they go.
struct Piece {
  LayerId source;
  int32_t from;
  int32_t to;
  int32_t count;
};

// Channels that no piece covers hold zero.
LayerId arrange_channels(Lowering& lowering, const Value& output,
                         const std::vector<Piece>& pieces) {
  Layer layer{.image = lowering.layer(pieces[0].source).image};
  layer.image.channels = output.dim(-1);
  layer.cycles = lowering.cycles_for(layer.image, 2);
  const int32_t group = layer.image.channels_per_cell();
  struct Origin {
    int32_t input = -1;
    int32_t plane = 0;
    // Planes to the end of its piece, which lie side by side if each is one cell.
    int32_t following = 0;
  };
  std::vector<Origin> origins(layer.image.planes());
  for (const auto& [source, from, to, count] : pieces) {
    require(from % group == 0 && to % group == 0 &&
                (count % group == 0 || to + count == layer.image.channels),
            "8-bit channels move only in groups of four");
    for (int32_t plane = 0; plane < divide_up(count, group); ++plane)
      origins[to / group + plane] = {static_cast<int32_t>(layer.inputs.size()),
                                     from / group + plane, divide_up(count, group) - plane};
    layer.inputs.push_back(source);
  }
  layer.run = [origins, zero = zero_cell(output)](const Job& job, int32_t) {
    const int32_t row = job.part.rows.begin;
    const int32_t cells = job.part.rows.size() * job.output.width;
    for (int32_t plane = job.part.planes.begin; plane < job.part.planes.end; ++plane) {
      if (const Origin& origin = origins[plane]; origin.input < 0) {
        std::fill_n(job.output.at(plane, row), cells, zero);
      } else if (job.inputs[origin.input].at(origin.plane, row) == job.output.at(plane, row)) {
        plane += origin.following - 1;  // they were written in place
      } else if (job.output.stride == 1 && job.inputs[origin.input].stride == 1) {
        const int32_t count = std::min(origin.following, job.part.planes.end - plane);
        std::copy_n(job.inputs[origin.input].at(origin.plane, row), count,
                    job.output.at(plane, row));
        plane += count - 1;
      } else {
        std::copy_n(job.inputs[origin.input].at(origin.plane, row), cells,
                    job.output.at(plane, row));
      }
    }
  };
  return lowering.add(std::move(layer));
}

// The layer of an operand that an output takes values from unchanged.
LayerId moved_input(Lowering& lowering, size_t operand, const Value& output) {
  const LayerId source = lowering.input(operand);
  const Value& input = lowering.context().in(operand);
  require(output.type == input.type &&
              (!input.is_quantized() || input.quantization->same_grid(*output.quantization)),
          "its input and output are quantized differently");
  return source;
}

void require_channel_seam(const OpContext& context) {
  require(seam_axis(context) == context.out().rank() - 1, "it joins and splits only channels");
}

// For each axis of an image, output i is input i * stride - pad_before, or zero outside the input.
void lower_shift(Lowering& lowering, const std::array<Window, 4>& axes, bool pads) {
  const auto& [batch, height, width, channels] = axes;
  const auto is_plain = [](const Window& w) { return w.input == w.output && w.pad_before == 0; };
  require(is_plain(batch) && channels.stride == 1, "it changes the first axis, or skips channels");
  const Value& output = lowering.context().out();
  LayerId result = moved_input(lowering, 0, output);
  if (!is_plain(height) || !is_plain(width)) {
    const bool is_first_padding = pads && !lowering.layer(result).padding;
    const Sweep sweep = lowering.sweep_through_padding(result, height, width);
    result = lowering.unfold(result, sweep);
    if (is_first_padding) lowering.layer(result).padding = {height, width};
  }
  if (!is_plain(channels) || (is_plain(height) && is_plain(width))) {
    result = arrange_channels(
        lowering, output,
        {{result, std::max(-channels.pad_before, 0), std::max(channels.pad_before, 0),
          std::min(channels.input, channels.output)}});
  }
  lowering.set_output(result, "copy");
}

std::array<Window, 4> image_axes(const OpContext& context) {
  require(context.in().rank() == 4 && context.out().rank() == 4, "it needs four axes");
  std::array<Window, 4> axes;
  for (int i = 0; i < 4; ++i) axes[i] = {context.in().dim(i), context.out().dim(i)};
  return axes;
}

}  // namespace

void lower_concatenation(Lowering& lowering) {
  const OpContext& context = lowering.context();
  require_channel_seam(context);
  require(lowering.node().activation() == Activation::NONE, "it has a fused activation");
  std::vector<Piece> pieces;
  int32_t next = 0;
  for (size_t i = 0; i < context.inputs.size(); next += context.in(i++).dim(-1))
    pieces.push_back({moved_input(lowering, i, context.out()), 0, next, context.in(i).dim(-1)});
  const LayerId joined = arrange_channels(lowering, context.out(), pieces);
  lowering.layer(joined).joins_inputs = true;
  lowering.layer(joined).cycles = 0;
  lowering.set_output(joined, "in place");
}

void lower_split(Lowering& lowering) {
  const OpContext& context = lowering.context();
  require_channel_seam(context);
  const size_t operand = lowering.node().op == Op::SPLIT ? 1 : 0;
  int32_t next = 0;
  for (size_t i = 0; i < context.outputs.size(); next += context.out(i++).dim(-1)) {
    const Value& output = context.out(i);
    const Piece piece{moved_input(lowering, operand, output), next, 0, output.dim(-1)};
    lowering.set_output(arrange_channels(lowering, output, {piece}), "copy", i);
  }
}

void lower_slice(Lowering& lowering) {
  std::array<Window, 4> axes = image_axes(lowering.context());
  const ResolvedSlice slice = ResolvedSlice::of(lowering.context());
  for (size_t i = 0; i < axes.size(); ++i) {
    require(slice.axes[i].step > 0 && slice.axes[i].count == axes[i].output,
            "it reverses or moves an axis");
    axes[i].stride = to_dimension(slice.axes[i].step);
    axes[i].pad_before = -to_dimension(slice.axes[i].begin);
  }
  lower_shift(lowering, axes, false);
}

void lower_pad(Lowering& lowering) {
  std::array<Window, 4> axes = image_axes(lowering.context());
  require(lowering.node().input(2) == kAbsent, "it pads only with zeros");
  const Shape amounts = lowering.context().shape_operand(1);
  for (size_t i = 0; i < axes.size(); ++i) axes[i].pad_before = amounts[2 * i];
  lower_shift(lowering, axes, true);
}

void lower_reshape(Lowering& lowering) {
  const Value& output = lowering.context().out();
  const LayerId source = moved_input(lowering, 0, output);
  const Image image = lowering.layer(source).image;
  const Image reshaped = lowering.output_image();
  require(reshaped.channels == image.channels, "it changes the channels");
  if (reshaped == image) return lowering.set_output(source, "fused");
  const auto run = [](const Job& job, int32_t) {
    const ptrdiff_t first = ptrdiff_t{job.part.rows.begin} * job.output.width;
    for (int32_t plane = job.part.planes.begin; plane < job.part.planes.end; ++plane) {
      std::copy_n(job.inputs[0].at(plane, 0) + first, job.part.rows.size() * job.output.width,
                  job.output.at(plane, job.part.rows.begin));
    }
  };
  lowering.set_output(lowering.add({.inputs = {source},
                                    .image = reshaped,
                                    .cycles = lowering.cycles_for(image, 2),
                                    .run = run,
                                    .rows = std::nullopt}),
                      "copy");
}

}  // namespace pare::simd
