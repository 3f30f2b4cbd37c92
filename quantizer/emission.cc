#include "quantizer/emission.h"

#include <cmath>
#include <map>

namespace pare {
namespace {

Grid grid_of(const Plan& plan, TensorId id) { return plan.grids[id].value_or(Grid{}); }

Grid constant_grid(const Tensor& tensor, Op reader) {
  Range range;
  for (const float value : tensor.data.as<float>())
    if (std::isfinite(value)) range.include(value);
  return reader == Op::BATCH_MATMUL ? Grid::symmetric(range.peak()) : Grid::covering(range);
}

// Tensors keep their ids, in the type that their producer gives them. Readers that need another
// type or grid get a converted copy.
class Emitter {
 public:
  Emitter(const Model& source, const Plan& plan)
      : source_(source.main()), plan_(plan), result_{source, {}}, graph_(result_.model.main()) {
    graph_.nodes.clear();
    for (TensorId id = 0; id < std::ssize(source_.tensors); ++id) forms_.push_back({id});
  }

  Emitted run() && {
    for (size_t i = 0; i < source_.inputs.size(); ++i)
      retype(source_.inputs[i], plan_.input_types[i]);
    for (NodeId id = 0; id < std::ssize(source_.nodes); ++id) result_.nodes.push_back(add_node(id));
    for (size_t i = 0; i < source_.outputs.size(); ++i) set_output(i);
    for (Signature& signature : result_.model.signatures) {
      for (NamedTensor& entry : signature.outputs) {
        const auto place = std::ranges::find(source_.outputs, entry.tensor);
        if (signature.subgraph == 0 && place != source_.outputs.end())
          entry.tensor = graph_.outputs[place - source_.outputs.begin()];
      }
    }
    return std::move(result_);
  }

 private:
  void retype(TensorId id, DataType type) {
    if (type == graph_.tensors[id].type) return;
    graph_.tensors[id].type = type;
    graph_.tensors[id].quantization = grid_of(plan_, id).as(type);
  }

  TensorId convert(TensorId from, DataType type, const Quantization& quantization) {
    Tensor copy = graph_.tensors[from];
    copy.type = type;
    copy.quantization = quantization;
    if (copy.is_constant()) {
      copy.data = quantize(graph_.tensors[from].values(), quantization, type).data;
      return graph_.add_tensor(std::move(copy));
    }
    copy.name += "/" + name_of(type);
    const TensorId id = graph_.add_tensor(std::move(copy));
    graph_.nodes.push_back({is_8bit(type) ? Op::QUANTIZE : Op::DEQUANTIZE, {from}, {id}});
    return id;
  }

  TensorId form(TensorId id, DataType type, const Grid& grid) {
    const Quantization quantization = is_8bit(type) ? grid.as(type) : Quantization{};
    for (const TensorId known : forms_[id]) {
      const Tensor& tensor = graph_.tensors[known];
      if (tensor.type == type && (!is_8bit(type) || tensor.quantization.same_grid(quantization)))
        return known;
    }
    return forms_[id].emplace_back(convert(forms_[id][0], type, quantization));
  }

  Grid operand_grid(const Node& node, DataType type, TensorId id) const {
    const OpRule* rule = find_rule(node.op);
    const Tensor& tensor = source_.tensors[id];
    // The uint8 kernel converts its operands itself.
    if (node.op == Op::CONCATENATION && type == DataType::kUInt8 && !tensor.is_constant())
      return grid_of(plan_, id);
    if (rule && (rule->shares_grid() || rule->grid == GridRule::kTrained))
      return grid_of(plan_, node.outputs[0]);
    return tensor.is_constant() ? constant_grid(tensor, node.op) : grid_of(plan_, id);
  }

  NodeId add_node(NodeId id) {
    Node node = source_.nodes[id];
    const DataType type = plan_.nodes.types[id];
    if (is_8bit(type)) node.version = 0;
    const std::optional<LayerSlots> layer = is_8bit(type) ? LayerSlots::of(node) : std::nullopt;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      TensorId& input = node.inputs[slot];
      if (input == kAbsent || source_.tensors[input].type != DataType::kFloat32) continue;
      input = layer && slot != layer->input
                  ? graph_.add_tensor(source_.tensors[input])
                  : form(input, type, is_8bit(type) ? operand_grid(node, type, input) : Grid{});
    }
    if (is_8bit(type) && node.op == Op::FAKE_QUANT) {
      forms_[node.outputs[0]] = {node.inputs[0]};
      return kAbsent;
    }
    for (const TensorId output : float_tensors(source_, node.outputs)) retype(output, type);
    if (layer) store_weights(id, node, *layer);
    graph_.nodes.push_back(std::move(node));
    return static_cast<NodeId>(graph_.nodes.size()) - 1;
  }

  void store_weights(NodeId id, Node& node, const LayerSlots& slots) {
    const LayerFormat format = format_of(source_, id, plan_);
    const RealLayer layer = RealLayer::read(source_, source_.nodes[id]);
    format.store(layer, format.weight_grids(layer), graph_, node);
    // Weights that several layers share, as in an unrolled loop, stay shared.
    TensorId& weights = node.inputs[slots.weights];
    std::vector<TensorId>& earlier = stored_weights_[source_.nodes[id].inputs[slots.weights]];
    const auto same = std::ranges::find_if(earlier, [&](TensorId other) {
      return graph_.tensors[other].quantization.same_grid(graph_.tensors[weights].quantization);
    });
    weights = same != earlier.end() ? *same : earlier.emplace_back(weights);
  }

  // The tensor that ends up as the output also gets its name.
  void set_output(size_t index) {
    const TensorId id = source_.outputs[index];
    const Tensor& original = source_.tensors[id];
    if (original.type != DataType::kFloat32) return;
    TensorId output = form(id, plan_.output_types[index], grid_of(plan_, id));
    const bool is_taken =
        std::ranges::count(graph_.inputs, output) +
            std::count(graph_.outputs.begin(), graph_.outputs.begin() + index, output) >
        0;
    if (output != id && is_taken && graph_.tensors[output].name != original.name) {
      const Tensor other = graph_.tensors[output];
      if (other.is_quantized()) output = convert(output, other.type, other.quantization);
    }
    if (output != id && std::ranges::count(graph_.inputs, id) == 0)
      graph_.tensors[id].name = original.name + "/" + name_of(graph_.tensors[id].type);
    graph_.tensors[output].name = original.name;
    graph_.outputs[index] = output;
  }

  const Subgraph& source_;
  const Plan& plan_;
  Emitted result_;
  Subgraph& graph_;
  // For each float tensor, those that hold its values. The first is what its producer writes.
  std::vector<std::vector<TensorId>> forms_;
  std::map<TensorId, std::vector<TensorId>> stored_weights_;
};

}  // namespace

Emitted emit_quantized(const Model& source, const Plan& plan) {
  return Emitter(source, plan).run();
}

LayerFormat format_of(const Subgraph& graph, NodeId layer, const Plan& plan) {
  const Node& node = graph.nodes[layer];
  const TensorId input = node.inputs[LayerSlots::of(node).value_or(LayerSlots{}).input];
  return {plan.nodes.types[layer],
          plan.has_channel_scales(graph, node),
          graph.tensors[input].is_constant() ? constant_grid(graph.tensors[input], node.op)
                                             : grid_of(plan, input),
          grid_of(plan, node.outputs[0]),
          plan.target ? plan.target->least_scale_share() : 0,
          plan.sparse};
}

}  // namespace pare
