#include "quantizer/preparation.h"

#include <cmath>
#include <unordered_map>

#include "graph/edit.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "graph/targets/stock/fewer_axes.h"
#include "graph/tflite/sparse_storage.h"
#include "quantizer/rules.h"
#include "quantizer/structure.h"
#include "runtime/ops/block_weights.h"
#include "runtime/ops/constant_value.h"
#include "runtime/ops/conversion.h"

namespace pare {
namespace {

// Unpacked weights by their bytes, so that those which subgraphs share stay shared.
using Unpacked = std::unordered_map<std::string_view, Buffer>;

void make_float(Tensor& tensor, const Array& values, Unpacked& unpacked) {
  tensor.type = DataType::kFloat32;
  tensor.quantization = {};
  tensor.extras = nullptr;
  tensor.data = unpacked.try_emplace(values.data.text(), values.data).first->second;
}

void unpack_weights(Subgraph& graph, Unpacked& unpacked) {
  const Subgraph packed = graph;
  const Constants constants(packed);
  graph.nodes.clear();
  for (Node node : packed.nodes) {
    if (constants.unpacks(node)) {
      make_float(graph.tensors[node.outputs[0]], constants.real_value(node.outputs[0]), unpacked);
      continue;
    }
    for (const TensorId id : node.outputs) {
      require(!packed.tensors[id].is_quantized(),
              "the model is quantized already: {} gives {} values. Start from the float model",
              packed.describe(node), name_of(packed.tensors[id].type));
    }
    // A hybrid layer.
    const TensorId weights = node.input(1);
    if (quantized_slots(node) && weights != kAbsent && BlockWeights::of(packed, weights)) {
      make_float(graph.tensors[weights], constants.real_value(weights), unpacked);
      node.version = 0;
    } else if (quantized_slots(node) && constants.contains(weights) &&
               packed.tensors[weights].is_quantized()) {
      Array stored = constants.value(weights);
      // The oldest converters labelled its signed weights uint8.
      if (is_8bit(stored.type)) stored.type = DataType::kInt8;
      make_float(graph.tensors[weights], dequantize(stored, packed.tensors[weights].quantization),
                 unpacked);
      node.version = 0;
    }
    graph.nodes.push_back(std::move(node));
  }
}

void require_finite_weights(const Subgraph& graph) {
  for (const Node& node : graph.nodes) {
    if (!quantized_slots(node)) continue;
    for (const TensorId id : float_tensors(graph, node.inputs)) {
      require(std::ranges::all_of(graph.tensors[id].data.as<float>(),
                                  [](float value) { return std::isfinite(value); }),
              "{} has NaN or infinity among its weights. Use an earlier checkpoint",
              graph.describe(node));
    }
  }
}

// Fewer than 8 bits are the lowest levels of an 8-bit grid with the same step.
Wire with_8_bit_grid(Wire x, const fb::FakeQuantOptions& options) {
  constexpr int kBits = 8;
  constexpr float kSteps = 255;
  if (options.bits() >= kBits) return {};
  const FakeQuantGrid grid =
      FakeQuantGrid::of(options.min(), options.max(), options.bits(), options.narrow_range());
  if (grid.scale <= 0) return {};
  const Options wider = Options::make(fb::CreateFakeQuantOptions, grid.min,
                                      grid.min + kSteps * grid.scale, kBits, false);
  return minimum(emit(Op::FAKE_QUANT, {x}, wider), grid.max);
}

Wire quantizable_form(Wire result) {
  const Node& node = *result.producer();
  const Wires in = result.operands();
  if (node.op == Op::SQUARE) return in[0] * in[0];
  if (node.op == Op::CAST && in[0].type() == DataType::kBool)
    return select(in[0], constant(in[0], Array::scalar(1.0F)), 0.0);
  if (node.op == Op::FAKE_QUANT)
    return with_8_bit_grid(in[0], node.options.as<fb::FakeQuantOptions>());
  if (node.op == Op::NEG) return in[0] * -1.0;
  if (node.op == Op::ADD_N && in.size() > 1) {
    Wire sum = in[0];
    for (size_t i = 1; i < in.size(); ++i) sum = sum + in[i];
    return sum;
  }
  if (node.op == Op::DIV && in[1].is_constant() &&
      std::ranges::count(in[1].tensor().data.as<float>(), 0.0F) == 0) {
    return emit(Op::MUL, {in[0], 1.0 / in[1]},
                Options::make(fb::CreateMulOptions, node.activation()));
  }
  return {};
}

bool would_be_quantized(Wire first) {
  return find_rule(first.producer()->op) != nullptr &&
         std::ranges::any_of(first.operands(), [](Wire x) { return x && gives_floats(x); });
}

constexpr Rewrite kForms[] = {{"quantizable_form", on_one_output<quantizable_form>}};
// A file from another converter may have more axes than the 8-bit kernels take.
constexpr Rewrite kAxes[] = {{"with_legal_axes", with_legal_axes}};

}  // namespace

Model with_float_weights(Model model) {
  store_dense(model);
  Unpacked unpacked;
  for (Subgraph& graph : model.subgraphs) {
    unpack_weights(graph, unpacked);
    require_finite_weights(graph);
  }
  tidy(model);
  return model;
}

void give_own_biases(Subgraph& graph) {
  for (Node& node : graph.nodes) {
    const std::optional<LayerSlots> slots = quantized_slots(node);
    if (!slots || node.input(slots->weights) == kAbsent) continue;
    const Tensor& weights = graph.tensors[node.inputs[slots->weights]];
    if (!weights.is_constant() || rank_of(weights.shape) <= slots->channel_axis) continue;
    const TensorId old = node.input(slots->bias);
    if (old != kAbsent && !graph.tensors[old].is_constant()) continue;
    const Shape shape = {weights.shape[slots->channel_axis]};
    if (old == kAbsent) node.version = 0;
    node.inputs.resize(slots->bias + 1, kAbsent);
    node.inputs[slots->bias] = graph.add_tensor(
        old != kAbsent ? graph.tensors[old]
                       : Tensor::constant(Array::filled(DataType::kFloat32, shape, 0),
                                          graph.name_of(node) + "/bias"));
  }
}

void take_indices_as_integers(Model& model) {
  Subgraph& graph = model.main();
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  for (const TensorId id : Structure(graph).index_inputs()) {
    const auto casts = [&](NodeId reader) {
      const Node& node = graph.nodes[reader];
      return node.op == Op::CAST && is_index(graph.tensors[node.outputs[0]].type);
    };
    if (!std::ranges::all_of(consumers[id], casts)) continue;
    graph.tensors[id].type = DataType::kInt32;
    for (const NodeId reader : consumers[id]) graph.nodes[reader].options = {};
  }
}

void prepare_for_8_bits(Model& model) {
  give_own_biases(model.main());
  edit(model, 0, [](Builder& builder) { sweep(builder, kForms, {.selects = gives_floats}); });
  edit(model, 0, [](Builder& builder) { sweep(builder, kAxes, {.selects = would_be_quantized}); });
}

}  // namespace pare
