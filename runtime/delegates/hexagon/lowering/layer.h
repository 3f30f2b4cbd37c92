#pragma once

#include "runtime/delegates/hexagon/lowering/sweeps.h"

namespace pare::hexagon {

// A convolution or dense layer, with its constants in the DSP's form.
struct LayerConstants {
  Place input;
  Place output;
  int32_t input_zero_point;
  int32_t weight_zero_point;
  std::vector<uint8_t> weights;
  std::vector<int32_t> biases;
  std::vector<Requantizer> requantizers;
  OutputRange range;

  // The weights are operand 1.
  static LayerConstants of(ProgramBuilder& program, const OpContext& context, size_t input_operand,
                           size_t bias_operand);
};

// Collects the constants of one instruction.
class LayerBlock {
 public:
  LayerBlock(const LayerConstants& layer, int accumulators)
      : layer_(layer), scales_(accumulators) {}

  // `weight_sum` is that of the lane's weights, less their zero point.
  void set_lane(int accumulator, int lane, int32_t channel, int64_t weight_sum);
  LayerParameters finish(ProgramBuilder& program, Table offsets, Table weights) const;

 private:
  const LayerConstants& layer_;
  std::vector<LaneScales> scales_;
  bool amplifies_ = false;
};

// Which inputs each output reads along one spatial axis, of a plain or a transposed convolution.
struct FilterAxis {
  struct Tap {
    int64_t position;  // counted from the start of the padding
    int32_t index;
  };

  Window window;
  bool is_transposed = false;

  int32_t outputs() const { return is_transposed ? window.input : window.output; }
  // The taps repeat after `period` outputs, moved on by `advance` inputs.
  int32_t period() const { return is_transposed ? window.stride : 1; }
  int32_t advance() const { return is_transposed ? 1 : window.stride; }
  // The outputs from this one on that share its taps.
  int32_t outputs_like(int32_t output) const { return (outputs() - output - 1) / period() + 1; }
  Extent extent() const;
  std::vector<Tap> taps(int32_t output) const;
};

// Any layer in which each output channel reads a run of input channels at each tap.
struct MatrixShape {
  int32_t batch;
  FilterAxis rows;
  FilterAxis columns;
  int32_t in_channels;
  int32_t out_channels;
  int32_t groups;
  // The weights are [tap, output channel], and not [output channel, tap, input channel].
  bool is_tap_major = false;

  int32_t group_inputs() const { return in_channels / groups; }
  int32_t group_outputs() const { return out_channels / groups; }
  // The first input channel that an output channel reads.
  int64_t first_input(int64_t channel) const { return channel / group_outputs() * group_inputs(); }
};

// The rows of a layer's output from `first` on that share its taps.
struct MatrixRows {
  const LayerConstants& layer;
  const MatrixShape& shape;
  const PaddedImages& images;
  int32_t first;
  std::vector<FilterAxis::Tap> taps = shape.rows.taps(first);

  int32_t count() const { return shape.rows.outputs_like(first); }
  // The bytes of input between outputs that are `pixels` apart.
  int64_t input_step(int32_t pixels) const;
  // Their axes are the images, these rows, and columns that are `pixels` apart.
  View input(int32_t pixels) const;
  View output(int32_t first_pixel, int32_t pixels) const;
  // One for each input channel of the group.
  const uint8_t* weights(int64_t channel, int64_t tap) const;

  // Calls visit(offset of the pixel that a tap reads, the tap's index in the filter).
  template <typename Visit>
  void for_each_tap(int32_t pixel, const Visit& visit) const {
    const std::vector<FilterAxis::Tap> columns = shape.columns.taps(pixel);
    for (const FilterAxis::Tap& row : taps) {
      for (const FilterAxis::Tap& column : columns) {
        visit(images.offset(row.position, column.position),
              int64_t{row.index} * shape.columns.window.size + column.index);
      }
    }
  }
};

// Takes the dense kernels or the sparse one, whichever is likely to need fewer packets.
void add_matrix_layer(ProgramBuilder& program, const LayerConstants& layer,
                      const MatrixShape& shape);

}  // namespace pare::hexagon
