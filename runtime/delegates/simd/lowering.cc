#include "runtime/delegates/simd/lowering.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "runtime/delegates/simd/attention.h"
#include "runtime/delegates/simd/grids.h"
#include "runtime/ops/traits.h"

namespace pare::simd {
namespace {

int32_t channels_of(const Value& value) { return value.rank() > 0 ? value.dim(-1) : 1; }

Interleaving interleaving_of(const Value& value) {
  return {channels_of(value), is_8bit(value.type),
          static_cast<uint8_t>(value.type == DataType::kInt8 ? 0x80 : 0)};
}

Cell cell_of_byte(int32_t byte) { return std::bit_cast<Cell>(0x01010101U * byte); }

// Where a job's first row lies in an NHWC tensor.
auto row_finder(const Value& value, const Image& image) {
  const int64_t row_bytes = int64_t{image.width} * image.channels * size_of(value.type);
  return [&value, row_bytes, height = int64_t{image.height}](const Job& job, int32_t batch_index) {
    return value.data + (batch_index * height + job.part.rows.begin) * row_bytes;
  };
}

void lower_node(Lowering& lowering) {
  switch (lowering.node().op) {
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D:
      return lower_convolution(lowering);
    case Op::TRANSPOSE_CONV:
      return lower_transposed_convolution(lowering);
    case Op::FULLY_CONNECTED:
      return lower_fully_connected(lowering);
    case Op::AVERAGE_POOL_2D:
    case Op::MAX_POOL_2D:
      return lower_pooling(lowering);
    case Op::FAKE_QUANT:
      return lower_fake_quant(lowering);
    case Op::MEAN:
      return sums_channels(lowering.context()) ? lower_channel_sum(lowering) : lower_mean(lowering);
    case Op::SUM:
      return lower_channel_sum(lowering);
    case Op::QUANTIZE:
    case Op::DEQUANTIZE:
      return lower_conversion(lowering);
    case Op::RESIZE_BILINEAR:
    case Op::RESIZE_NEAREST_NEIGHBOR:
      return lower_resize(lowering);
    case Op::CONCATENATION:
      return lower_concatenation(lowering);
    case Op::SPLIT:
    case Op::SPLIT_V:
      return lower_split(lowering);
    case Op::SLICE:
    case Op::STRIDED_SLICE:
      return lower_slice(lowering);
    case Op::PAD:
      return lower_pad(lowering);
    case Op::RESHAPE:
    case Op::SQUEEZE:
    case Op::EXPAND_DIMS:
      return lower_reshape(lowering);
    default:
      require(is_elementwise(lowering.node().op), "it has no such op");
      return lower_elementwise(lowering);
  }
}

}  // namespace

Lowering::Lowering(const Wiring& wiring, const Kernels& kernels, std::span<const NodeId> nodes,
                   Depth depth)
    : wiring_(wiring),
      kernels_(kernels),
      depth_(depth),
      folds_batch_(depth != Depth::kCheck &&
                   std::ranges::all_of(nodes, [&](NodeId id) { return is_flat(id); })) {
  const std::vector<Attention> attentions = find_attentions(wiring, nodes);
  std::map<NodeId, const Attention*> fused;
  for (const Attention& attention : attentions) {
    for (const NodeId id : attention.nodes) fused[id] = &attention;
  }
  for (const NodeId id : nodes) {
    node_ = id;
    require(!node().outputs.empty(), "it has no such op");
    if (!folds_batch_) program_.batch = wiring.batch_of(node().outputs[0]);
    if (!fused.contains(id)) {
      lower_node(*this);
    } else if (id == fused[id]->nodes.back()) {
      lower_attention(*this, *fused[id]);
    } else {
      remarks_[id] = {};
    }
  }
}

bool Lowering::is_flat(NodeId node) const {
  const OpContext& context = graph().context(node);
  const bool is_dense_layer =
      context.node->op == Op::FULLY_CONNECTED && channels_of(context.in()) == context.in(1).dim(1);
  return (is_dense_layer || is_elementwise(context.node->op) || sums_channels(context)) &&
         context.out().size() ==
             int64_t{wiring_.batch_of(context.node->outputs[0])} * channels_of(context.out());
}

Image Lowering::image_of(TensorId tensor) const {
  const Value& value = graph().value(tensor);
  if (value.type != DataType::kFloat32 && !value.is_quantized())
    fail("it has no kernels for {}", name_of(value.type));
  require(value.type == DataType::kFloat32 || std::isnormal(value.scale()), "a scale is too small");
  require(value.size() > 0 && value.rank() <= 4, "a tensor is empty or has more than four axes");
  require(folds_batch_ || wiring_.batch_of(tensor) == program_.batch, "it changes the first axis");
  // Leaves room for 8-bit cells and plane strides in 32-bit arithmetic.
  require(value.size() / program_.batch < 1 << 28, "a tensor is too large");
  const auto pixels = static_cast<int32_t>(value.size() / program_.batch / channels_of(value));
  const int32_t width = value.rank() > 3 ? value.dim(2) : 1;
  return {pixels / width, width, channels_of(value), is_8bit(value.type)};
}

LayerId Lowering::layer_of(TensorId tensor) {
  if (holds(tensor)) return layers_.at(tensor);
  const Value& value = graph().value(tensor);
  require(!graph().is_constant(tensor) && !value.is_variable,
          "an operand is a constant or a state");
  const Image image = image_of(tensor);
  const auto run = [convert = kernels_.to_planes, format = interleaving_of(value),
                    row = row_finder(value, image)](const Job& job, int32_t batch_index) {
    convert(format, row(job, batch_index), job.output, job.part.rows);
  };
  return layers_[tensor] = add({.image = image,
                                .cycles = conversion_cycles(value),
                                .run = run,
                                .rows = std::nullopt,
                                .plane_step = 0});
}

LayerId Lowering::constant_layer(TensorId tensor, const Image& image) {
  const Value& value = graph().value(tensor);
  const int64_t row_bytes = int64_t{image.width} * image.channels * size_of(value.type);
  const auto run = [convert = kernels_.to_planes, format = interleaving_of(value), row_bytes,
                    height = int64_t{image.height},
                    samples = value.size() / image.pixels() / image.channels,
                    values = depth_ == Depth::kPack ? graph().constant(tensor).data : Buffer()](
                       const Job& job, int32_t batch_index) {
    const int64_t row = batch_index % samples * height + job.part.rows.begin;
    convert(format, values.data() + row * row_bytes, job.output, job.part.rows);
  };
  return add({.image = image,
              .cycles = conversion_cycles(value),
              .run = run,
              .rows = std::nullopt,
              .plane_step = 0});
}

void Lowering::add_output(TensorId tensor) {
  node_ = wiring_.producers[tensor];
  const Value& value = graph().value(tensor);
  const Image image = image_of(tensor);
  const auto run = [convert = kernels_.from_planes, format = interleaving_of(value),
                    row = row_finder(value, image)](const Job& job, int32_t batch_index) {
    convert(format, job.inputs[0], job.part.rows, row(job, batch_index));
  };
  add({.inputs = {layers_.at(tensor)},
       .image = image,
       .cycles = conversion_cycles(value),
       .run = run,
       .plane_step = 0,
       .storage = Layer::Storage::kNone});
}

Layer* Lowering::private_input(size_t operand) {
  const TensorId tensor = node().inputs[operand];
  if (!remarks_.contains(wiring_.producers[tensor])) return nullptr;
  // A reshape may share its operand's layer.
  const auto is_private_reshape = [&](const Node& node) {
    return is_reshape(node.op) && wiring_.is_private(node.outputs[0]);
  };
  if (!wiring_.is_private(
          trace_back(graph().subgraph(), wiring_.producers, tensor, is_private_reshape)))
    return nullptr;
  return &layer(input(operand));
}

LayerId Lowering::add(Layer layer) {
  layer.node = node_;
  program_.layers.push_back(std::move(layer));
  return static_cast<LayerId>(program_.layers.size()) - 1;
}

LayerId Lowering::add_once(const std::array<int32_t, 2>& key,
                           const std::function<LayerId()>& make) {
  if (!shared_layers_.contains(key)) shared_layers_[key] = make();
  return shared_layers_[key];
}

void Lowering::set_output(LayerId id, std::string kernel, size_t output) {
  require(output_image(output) == layer(id).image, "it mixes types or moves axes");
  layers_[node().outputs[output]] = id;
  remarks_[node_].kernel = std::move(kernel);
}

Sweep Lowering::sweep_through_padding(LayerId& source, const Window& height, const Window& width) {
  std::array<Window, 2> windows = {height, width};
  if (const auto padding = layer(source).padding) {
    for (size_t axis = 0; axis < 2; ++axis) {
      windows[axis].input = (*padding)[axis].input;
      windows[axis].pad_before += (*padding)[axis].pad_before;
    }
    source = layer(source).inputs[0];
  }
  return {windows[0], windows[1], zero_cell(context().in())};
}

void Lowering::leave_room_for(const Sweep& sweep) {
  constexpr int64_t kMostTaps = 1 << 12;
  constexpr int64_t kLongestReach = 1 << 20;
  const Window& h = sweep.height;
  const Window& w = sweep.width;
  const auto reach = [](const Window& window) {
    return int64_t{window.size} * window.dilation + int64_t{window.stride} * (kCellsPerLine + 2) +
           std::abs(window.pad_before);
  };
  require(int64_t{h.size} * w.size <= kMostTaps && std::max(reach(h), reach(w)) < kLongestReach,
          "its window is too large");
  program_.slack =
      std::max(program_.slack, reach(w) + int64_t{w.output} * w.stride + kCellsPerLine);
}

Layer Lowering::sweeping_layer(LayerId source, const Sweep& sweep, int32_t channels,
                               double cycles) {
  leave_room_for(sweep);
  const Window& h = sweep.height;
  const Window& w = sweep.width;
  const Image image{h.output, w.output, channels, layer(source).image.is_8bit};
  const double vectors =
      1.0 * image.planes() * divide_up(w.output, kernels_.lanes) * (h.output + 1);
  return {.inputs = {source}, .image = image, .cycles = vectors * cycles, .rows = h};
}

LayerId Lowering::unfold(LayerId source, Sweep sweep, std::optional<LayerId> grid) {
  const Image image = layer(source).image;
  sweep.multiplier = image.planes();
  const int64_t taps = int64_t{sweep.height.size} * sweep.width.size;
  const int32_t channels =
      taps == 1 ? image.channels : to_dimension(taps * image.planes() * image.channels_per_cell());
  Layer unfolding =
      sweeping_layer(source, sweep, channels, sweep.width.stride > 2 ? kernels_.lanes : 3);
  unfolding.plane_step = 0;
  if (grid) unfolding.inputs.push_back(*grid);
  unfolding.run = [sweep, kernel = kernels_.unfold](const Job& job, int32_t) {
    Sweep filled = sweep;
    if (job.inputs.size() > 1)
      filled.fill = cell_of_byte(static_cast<int32_t>(-*grid_in(job.inputs[1]).firsts));
    kernel(filled, job.inputs[0], job.output, {{0, sweep.multiplier}, job.part.rows});
  };
  return add(std::move(unfolding));
}

double Lowering::cycles_for(const Image& image, double each) const {
  // Planes of one cell pass for one row.
  if (image.pixels() == 1) return 40 + each * divide_up(image.planes(), kernels_.lanes);
  return image.planes() * (4 + each * divide_up(image.pixels(), kernels_.lanes));
}

int32_t zero_byte(const Value& value) { return value.zero_point() + interleaving_of(value).flip; }

Cell zero_cell(const Value& value) {
  return is_8bit(value.type) ? cell_of_byte(zero_byte(value)) : 0;
}

Finish finish_of(const Value& output, Activation activation) {
  if (!is_8bit(output.type)) return {0, Clamp::of(activation)};
  const IntegerRange range = stored_range(activation, output);
  const auto as_byte = [&](int64_t stored) {
    return static_cast<float>(stored + interleaving_of(output).flip);
  };
  return {as_byte(output.zero_point()), {as_byte(range.min), as_byte(range.max)}};
}

double conversion_cycles(const Value& value) {
  constexpr double kPerCall = 100;
  // For each value. Cells are transposed, mostly out of the last cache; colours and a lone pixel
  // move by whole vectors; and bytes that fill no whole cells move one by one.
  constexpr double kPerCell = 0.8;
  constexpr double kByVectors = 0.15;
  constexpr double kOneByOne = 1.5;
  const auto [channels, quantized, flip] = interleaving_of(value);
  double per_value = quantized ? kPerCell / kBytesPerCell : kPerCell;
  if (channels % 4 != 0) per_value = kOneByOne;
  if (channels == 3 || (channels == value.size() && channels % 4 == 0)) per_value = kByVectors;
  return kPerCall + per_value * static_cast<double>(value.size());
}

}  // namespace pare::simd
