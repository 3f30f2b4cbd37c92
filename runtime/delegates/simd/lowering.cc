#include "runtime/delegates/simd/lowering.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace pare::simd {
namespace {

int32_t batch_of(const Value& value) { return value.rank() > 1 ? value.dim(0) : 1; }
int32_t channels_of(const Value& value) { return value.rank() > 0 ? value.dim(-1) : 1; }

Interleaving interleaving_of(const Value& value) {
  return {channels_of(value), is_8bit(value.type),
          static_cast<uint8_t>(value.type == DataType::kInt8 ? 0x80 : 0)};
}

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
    case Op::FULLY_CONNECTED:
      return lower_fully_connected(lowering);
    case Op::AVERAGE_POOL_2D:
    case Op::MAX_POOL_2D:
      return lower_pooling(lowering);
    case Op::FAKE_QUANT:
      return lower_fake_quant(lowering);
    case Op::MEAN:
      return lower_mean(lowering);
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

Wiring::Wiring(const GraphView& view)
    : graph(view),
      producers(view.subgraph().producers()),
      consumers(view.subgraph().consumers()),
      is_output_(producers.size()) {
  for (const TensorId output : view.subgraph().outputs) is_output_[output] = true;
}

std::vector<std::vector<NodeId>> Wiring::regions_of(std::span<const NodeId> nodes) const {
  std::map<NodeId, NodeId> parents;
  const auto root = [&](NodeId id) {
    while (parents[id] != id) id = parents[id] = parents[parents[id]];
    return id;
  };
  for (const NodeId id : nodes) {
    parents[id] = id;
    for (const TensorId input : graph.subgraph().nodes[id].inputs) {
      if (input == kAbsent || !parents.contains(producers[input])) continue;
      const NodeId other = root(producers[input]);
      parents[root(id)] = other;
    }
  }
  std::map<NodeId, std::vector<NodeId>> groups;
  for (const NodeId id : nodes) groups[root(id)].push_back(id);
  std::vector<std::vector<NodeId>> regions;
  for (auto& [first, group] : groups) regions.push_back(std::move(group));
  return regions;
}

Lowering::Lowering(const Wiring& wiring, const Kernels& kernels, std::span<const NodeId> nodes,
                   Depth depth)
    : wiring_(wiring),
      kernels_(kernels),
      depth_(depth),
      folds_batch_(depth != Depth::kCheck &&
                   std::ranges::all_of(nodes, [&](NodeId id) { return is_flat(id); })) {
  for (const NodeId id : nodes) {
    node_ = id;
    require(!node().outputs.empty(), "it has no such op");
    if (!folds_batch_) program_.batch = batch_of(context().out());
    lower_node(*this);
  }
}

bool Lowering::is_flat(NodeId node) const {
  const OpContext& context = graph().context(node);
  const bool is_dense_layer = context.node->op == Op::FULLY_CONNECTED &&
                              context.in(1).type == context.in().type &&
                              channels_of(context.in()) == context.in(1).dim(1);
  return (is_dense_layer || is_elementwise(context.node->op)) &&
         context.out().size() == int64_t{batch_of(context.out())} * channels_of(context.out());
}

Image Lowering::image_of(const Value& value) const {
  if (value.type != DataType::kFloat32 && !value.is_quantized())
    fail("it has no kernels for {}", name_of(value.type));
  require(value.type == DataType::kFloat32 || std::isnormal(value.scale()), "a scale is too small");
  require(value.size() > 0 && value.rank() <= 4, "a tensor is empty or has more than four axes");
  require(folds_batch_ || batch_of(value) == program_.batch, "it changes the first axis");
  // Leaves room for 8-bit cells and plane strides in 32-bit arithmetic.
  require(value.size() / program_.batch < 1 << 28, "a tensor is too large");
  return {folds_batch_       ? batch_of(value)
          : value.rank() > 2 ? value.dim(1)
                             : 1,
          value.rank() > 3 ? value.dim(2) : 1, channels_of(value), is_8bit(value.type)};
}

LayerId Lowering::input(size_t operand) {
  const Value& value = context().in(operand);
  const TensorId tensor = node().inputs[operand];
  if (const auto known = layers_.find(tensor); known != layers_.end()) return known->second;
  require(!graph().is_constant(tensor) && !value.is_variable,
          "an operand is a constant or a state");
  const Image image = image_of(value);
  const auto run = [convert = kernels_.to_planes, format = interleaving_of(value),
                    row = row_finder(value, image)](const Job& job, int32_t batch_index) {
    convert(format, row(job, batch_index), job.output, job.part.rows);
  };
  return layers_[tensor] = add({{}, image, conversion_cycles(value), run, {}, {}, 0});
}

void Lowering::add_output(TensorId tensor) {
  node_ = wiring_.producers[tensor];
  const Value& value = graph().value(tensor);
  const Image image = image_of(value);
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
  if (!remarks_.contains(wiring_.producers[tensor]) || wiring_.consumers[tensor].size() != 1 ||
      wiring_.is_output(tensor))
    return nullptr;
  return &layer(input(operand));
}

LayerId Lowering::add(Layer layer) {
  layer.node = node_;
  program_.layers.push_back(std::move(layer));
  return static_cast<LayerId>(program_.layers.size()) - 1;
}

void Lowering::set_output(LayerId id, std::string kernel, size_t output) {
  require(image_of(context().out(output)) == layer(id).image, "it mixes types or moves axes");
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

Layer Lowering::sweeping_layer(LayerId source, const Sweep& sweep, int32_t channels,
                               double cycles) {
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
  program_.slack = std::max(program_.slack, reach(w) + int64_t{w.output} * w.stride);
  const Image image{h.output, w.output, channels, layer(source).image.is_8bit};
  const double vectors =
      1.0 * image.planes() * divide_up(w.output, kernels_.lanes) * (h.output + 1);
  return {.inputs = {source}, .image = image, .cycles = vectors * cycles, .rows = h};
}

LayerId Lowering::unfold(LayerId source, const Window& height, const Window& width) {
  Sweep sweep = sweep_through_padding(source, height, width);
  const Image image = layer(source).image;
  sweep.multiplier = image.planes();
  const int64_t taps = int64_t{height.size} * width.size;
  const int32_t channels =
      taps == 1 ? image.channels : to_dimension(taps * image.planes() * image.channels_per_cell());
  Layer unfolding = sweeping_layer(source, sweep, channels, width.stride > 2 ? kernels_.lanes : 4);
  unfolding.plane_step = 0;
  unfolding.run = [sweep, kernel = kernels_.unfold](const Job& job, int32_t) {
    kernel(sweep, job.inputs[0], job.output, {{0, sweep.multiplier}, job.part.rows});
  };
  return add(std::move(unfolding));
}

std::shared_ptr<Product>& Lowering::shared_product(int32_t pixels) {
  // An 8-bit layer's bias and scales depend on its input and output too.
  const NodeId owner = is_8bit(context().in().type) ? node_ : kAbsent;
  return products_[{node().inputs[1], node().input(2), static_cast<int32_t>(node().op), pixels,
                    owner}];
}

double Lowering::cycles_for(const Image& image, double each) const {
  // Planes of one cell pass for one row.
  if (image.pixels() == 1) return 40 + each * divide_up(image.planes(), kernels_.lanes);
  return image.planes() * (4 + each * divide_up(image.pixels(), kernels_.lanes));
}

int32_t zero_byte(const Value& value) { return value.zero_point() + interleaving_of(value).flip; }

Cell zero_cell(const Value& value) {
  return is_8bit(value.type) ? std::bit_cast<Cell>(0x01010101U * zero_byte(value)) : 0;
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
  const auto [channels, quantized, flip] = interleaving_of(value);
  const double per_value = channels == 3 ? 0.15 : channels % 4 != 0 ? 1.5 : quantized ? 0.1 : 0.4;
  return 100 + per_value * static_cast<double>(value.size());
}

}  // namespace pare::simd
