// Convolutions and dense layers. All but plain depthwise ones go on to matrix.cc.
#include <numeric>

#include "runtime/delegates/hexagon/lowering/families.h"
#include "runtime/delegates/hexagon/lowering/layer.h"
#include "runtime/ops/transposed_and_3d.h"

namespace pare::hexagon {
namespace {

// The constants for the vector of a row that starts at byte `start`.
LayerParameters pack_depthwise(ProgramBuilder& program, const LayerConstants& layer, Table offsets,
                               int64_t start) {
  constexpr int kHalfLanes = kVectorBytes / 2;
  const size_t channels = layer.requantizers.size();
  const size_t taps = layer.weights.size() / channels;
  std::vector<int16_t> weights(taps * kVectorBytes);
  LayerBlock block(layer, 4);
  for (int byte = 0; byte < kVectorBytes; ++byte) {
    const auto channel = static_cast<int32_t>((start + byte) % channels);
    int64_t sum = 0;
    for (size_t tap = 0; tap < taps; ++tap) {
      sum += weights[tap * kVectorBytes + byte % 2 * kHalfLanes + byte / 2] =
          static_cast<int16_t>(layer.weights[tap * channels + channel] - layer.weight_zero_point);
    }
    block.set_lane(byte % 4, byte / 4, channel, sum);
  }
  return block.finish(program, offsets, program.add_table(weights));
}

// Vectors run along a row without regard to pixels, so every lane works however few the channels.
// The pattern of weights repeats where a vector and a pixel end together.
void add_depthwise_layer(ProgramBuilder& program, const LayerConstants& layer, const Geometry& g) {
  const RowWindows windows = RowWindows::of(program, layer.input, g, layer.input_zero_point);
  const Table offsets = program.add_table(windows.tap_offsets);
  const int64_t row = int64_t{g.width.output} * g.out_channels;
  const int64_t period = std::lcm<int64_t>(g.out_channels, kVectorBytes);
  const Strides& steps = windows.input.steps;
  for (int64_t start = 0; start < std::min(row, period); start += kVectorBytes) {
    const LayerParameters constants = pack_depthwise(program, layer, offsets, start);
    const auto add = [&](int64_t first, int64_t count, int64_t length) {
      sweep(program, {Opcode::kDepthwise,
                      {g.batch, g.height.output, count},
                      length,
                      {{layer.output + first, {g.height.output * row, row, period}},
                       {windows.input.place + first, {steps[0], steps[1], period}}},
                      {.layer = constants}});
    };
    const int64_t whole = (row - start - kVectorBytes + period) / period;
    add(start, whole, kVectorBytes);
    if (const int64_t rest = start + whole * period; rest < row) add(rest, 1, row - rest);
  }
}

// Where each pixel stands alone, all of them can be one row.
MatrixShape pointwise(int64_t pixels, int32_t in_channels, int32_t out_channels, int32_t groups) {
  const int32_t count = to_dimension(pixels);
  return {1, {}, {{count, count}}, in_channels, out_channels, groups};
}

}  // namespace

LayerConstants LayerConstants::of(ProgramBuilder& program, const OpContext& context,
                                  size_t input_operand, size_t bias_operand) {
  const Node& node = *context.node;
  const Value& input = context.in(input_operand);
  const Value& weights = context.in(1);
  const int32_t channels = context.out().dim(-1);
  LayerConstants layer{program.place_of(node.inputs[input_operand]),
                       program.place_of(node.outputs[0]),
                       zero_point_of(input),
                       weights.quantization->zero_point() + dsp_offset(weights.type),
                       std::vector<uint8_t>(weights.bytes()),
                       std::vector<int32_t>(channels),
                       channel_requantizers(context, input, weights, channels)};
  convert_bytes(weights.type, program.graph().constant(node.inputs[1]).data.data(),
                layer.weights.data(), layer.weights.size());
  if (const TensorId bias = node.input(bias_operand); bias != kAbsent)
    layer.biases = program.graph().constant(bias).to_vector<int32_t>();
  layer.range = range_of(layer.requantizers[0], context.out().type);
  return layer;
}

void LayerBlock::set_lane(int accumulator, int lane, int32_t channel, int64_t weight_sum) {
  const Scale scale = scale_of(layer_.requantizers[channel].multiplier);
  LaneScales& lanes = scales_[accumulator];
  lanes.bias[lane] =
      static_cast<int32_t>(layer_.biases[channel] - layer_.input_zero_point * weight_sum);
  // A factor of zero needs no shift, and must not force the slower code.
  lanes.mantissa[lane] = scale.mantissa;
  lanes.down[lane] = scale.mantissa == 0 ? 0 : scale.down;
  amplifies_ = amplifies_ || lanes.down[lane] < 0;
}

LayerParameters LayerBlock::finish(ProgramBuilder& program, Table offsets, Table weights) const {
  return {offsets,
          weights,
          program.add_table(scales_),
          {},
          layer_.weight_zero_point,
          amplifies_,
          layer_.requantizers[0].rounds_once,
          layer_.range};
}

void lower_convolution(ProgramBuilder& program, const OpContext& context) {
  const Geometry g = convolution_geometry(*context.node, context.in(0).shape, context.in(1).shape);
  const LayerConstants layer = LayerConstants::of(program, context, 0, 2);
  const bool is_depthwise = context.node->op == Op::DEPTHWISE_CONV_2D;
  if (is_depthwise && g.in_channels == g.out_channels)
    return add_depthwise_layer(program, layer, g);
  const auto is_point = [](const Window& window) { return window.size == 1 && window.stride == 1; };
  add_matrix_layer(
      program, layer,
      is_point(g.height) && is_point(g.width)
          ? pointwise(context.in().size() / g.in_channels, g.in_channels, g.out_channels, g.groups)
          : MatrixShape{g.batch,
                        {g.height},
                        {g.width},
                        g.in_channels,
                        g.out_channels,
                        g.groups,
                        is_depthwise});
}

void lower_transposed_convolution(ProgramBuilder& program, const OpContext& context) {
  const auto [operands, g, input_operand, bias_operand] = TransposedConvolution::of(context);
  add_matrix_layer(program, LayerConstants::of(program, context, input_operand, bias_operand),
                   {g.batch, {g.height, true}, {g.width, true}, g.out_channels, g.in_channels, 1});
}

void lower_dense(ProgramBuilder& program, const OpContext& context) {
  const Value& weights = context.in(1);
  add_matrix_layer(
      program, LayerConstants::of(program, context, 0, 2),
      pointwise(context.in().size() / weights.dim(1), weights.dim(1), weights.dim(0), 1));
}

}  // namespace pare::hexagon
