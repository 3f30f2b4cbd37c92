#include "quantizer/emission.h"

#include <cmath>

#include "graph/targets/stock/scales.h"
#include "quantizer/constant_grids.h"
#include "quantizer/weight_only.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

Grid grid_of(const Plan& plan, TensorId id) { return plan.grids[id].value_or(Grid{}); }

Grid written_grid(const Plan& plan, TensorId id) {
  const auto detour = plan.detours.find(id);
  return detour != plan.detours.end() ? detour->second : grid_of(plan, id);
}

// For an operand that may have any grid.
Grid own_grid(const Subgraph& graph, const Plan& plan, TensorId id, Op reader) {
  if (!graph.tensors[id].is_constant()) return grid_of(plan, id);
  const bool must_be_centred = reader == Op::BATCH_MATMUL;
  const auto shared = plan.shared_constants.find(id);
  if (shared != plan.shared_constants.end() &&
      (!must_be_centred || shared->second.zero_point == Grid::kMiddle))
    return shared->second;
  const Range range = finite_range(graph.tensors[id]);
  return must_be_centred ? Grid::symmetric(range.peak()) : Grid::covering(range);
}

// Stock has an older int16 kernel for sums whose scales are powers of two, which fails on most.
void ask_for_any_scales(Node& node) {
  if (node.op == Op::ADD)
    node.options = Options::make(fb::CreateAddOptions, node.activation(), false);
  if (node.op == Op::SUB)
    node.options = Options::make(fb::CreateSubOptions, node.activation(), false);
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
    graph_.tensors[id].quantization = written_grid(plan_, id).as(type);
  }

  TensorId convert(TensorId from, DataType type, const Quantization& quantization) {
    // TensorFlow 2.19 goes from int16 to uint8 only by way of int8, and from 8 bits to int16 only
    // by way of floats.
    const DataType old = graph_.tensors[from].type;
    if (old == DataType::kInt16 && type == DataType::kUInt8) {
      Quantization between = quantization;
      between.zero_points[0] -= Grid::kMiddle;
      from = convert(from, DataType::kInt8, between);
    } else if (is_8bit(old) && type == DataType::kInt16) {
      from = convert(from, DataType::kFloat32, {});
    }
    Tensor copy = graph_.tensors[from];
    copy.type = type;
    copy.quantization = quantization;
    if (copy.is_constant()) {
      copy.data = quantize(graph_.tensors[from].values(), quantization, type).data;
      return graph_.add_tensor(std::move(copy));
    }
    copy.name += "/" + name_of(type);
    const TensorId id = graph_.add_tensor(std::move(copy));
    graph_.nodes.push_back({is_float(type) ? Op::DEQUANTIZE : Op::QUANTIZE, {from}, {id}});
    return id;
  }

  TensorId form(TensorId id, DataType type, const Grid& grid) {
    const Quantization quantization = is_float(type) ? Quantization{} : grid.as(type);
    for (const TensorId known : forms_[id]) {
      const Tensor& tensor = graph_.tensors[known];
      if (tensor.type == type && (is_float(type) || tensor.quantization.same_grid(quantization)))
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
    Grid grid = own_grid(source_, plan_, id, node.op);
    // Rounding may take a small value below zero, if the grid reaches there.
    if (rule && rule->scales == ScaleRule::kTakesRoot) grid.zero_point = 0;
    return grid;
  }

  NodeId add_node(NodeId id) {
    Node node = source_.nodes[id];
    const DataType type = plan_.recipes.type_of(id);
    const bool is_integer = plan_.recipes.is_quantized(id);
    if (is_integer) {
      node.version = 0;
      if (type == DataType::kInt16) ask_for_any_scales(node);
      const OpRule& rule = *find_rule(node.op);
      if (rule.scales == ScaleRule::kCompares) return add_comparison(std::move(node), type);
      if (rule.grid == GridRule::kLookedUp) return add_look_up(node, type);
      if (plan_.fine_softmaxes.contains(id)) return add_fine_softmax(std::move(node), type);
    }
    const std::optional<LayerSlots> layer = is_integer ? quantized_slots(node) : std::nullopt;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      TensorId& input = node.inputs[slot];
      if (input == kAbsent || source_.tensors[input].type != DataType::kFloat32) continue;
      input = layer && slot != layer->input
                  ? graph_.add_tensor(source_.tensors[input])
                  : form(input, type, is_integer ? operand_grid(node, type, input) : Grid{});
    }
    if (is_integer && node.op == Op::FAKE_QUANT) {
      forms_[node.outputs[0]] = {node.inputs[0]};
      return kAbsent;
    }
    for (const TensorId output : float_tensors(source_, node.outputs)) retype(output, type);
    if (layer) store_weights(id, node, *layer);
    return append(std::move(node));
  }

  NodeId append(Node node) {
    graph_.nodes.push_back(std::move(node));
    return static_cast<NodeId>(graph_.nodes.size()) - 1;
  }

  TensorId add_constant(const Array& real, const Grid& grid, DataType type, std::string name) {
    Tensor tensor = Tensor::constant(quantize(real, grid.as(type), type), std::move(name));
    tensor.quantization = grid.as(type);
    return graph_.add_tensor(std::move(tensor));
  }

  // Both operands are multiplied by the factor that stock needs. That changes only their scales.
  NodeId add_comparison(Node node, DataType type) {
    std::array<Grid, 2> grids;
    std::array<TensorId, 2> operands{};
    for (const size_t side : {0, 1}) {
      const TensorId id = node.inputs.at(side);
      if (const Tensor& tensor = source_.tensors[id]; tensor.is_constant()) {
        const Grid other = own_grid(source_, plan_, node.inputs.at(1 - side), node.op);
        const Thresholds thresholds = Thresholds::of(tensor, node.op, side, other);
        grids[side] = thresholds.grid;
        operands[side] = add_constant(thresholds.values, thresholds.grid, type, tensor.name);
      } else {
        grids[side] = grid_of(plan_, id);
        operands[side] = form(id, type, grids[side]);
      }
    }
    const float factor = comparison_factor(grids[0].scale, grids[1].scale);
    for (const size_t side : {0, 1})
      node.inputs[side] = factor == 1 ? operands[side] : multiplied(operands[side], factor);
    return append(std::move(node));
  }

  // The same stored values on a scale that is `factor` times as large, a power of two.
  TensorId multiplied(TensorId id, float factor) {
    // The factor is this many steps. Another power of two keeps the product exact.
    constexpr float kSteps = 64;
    Tensor copy = graph_.tensors[id];
    copy.name += "/scaled";
    copy.quantization.scales[0] *= factor;
    const TensorId product = graph_.add_tensor(copy);
    if (copy.is_constant()) return product;
    const TensorId by =
        add_constant(Array::scalar(factor), {factor / kSteps, 0}, copy.type, copy.name + "/factor");
    append({Op::MUL, {id, by}, {product}, Options::make(fb::CreateMulOptions, Activation::NONE)});
    return product;
  }

  // GATHER from a table of the op's results, with the stored uint8 value as the index. No one node
  // is the op's counterpart.
  NodeId add_look_up(const Node& node, DataType type) {
    const TensorId output = node.outputs[0];
    const Grid grid = grid_of(plan_, node.inputs[0]);
    std::vector<float> values;
    for (int32_t stored = 0; stored <= Grid::kSteps; ++stored)
      values.push_back(grid.scale * static_cast<float>(stored - grid.zero_point));
    const Tensor arguments = Tensor::constant(Array::vector(std::move(values)));
    const Array results =
        evaluate(node, std::array{&arguments}, std::array{&source_.tensors[output]})[0];

    const std::string& name = source_.tensors[output].name;
    Tensor places = source_.tensors[output];
    places.name = name + "/index";
    places.type = DataType::kInt32;
    places.quantization = {};
    const TensorId index = graph_.add_tensor(std::move(places));
    append({Op::CAST, {form(node.inputs[0], DataType::kUInt8, grid)}, {index}});
    const TensorId table = add_constant(results, grid_of(plan_, output), type, name + "/table");
    retype(output, type);
    append({Op::GATHER, {table, index}, {output}, Options::make(fb::CreateGatherOptions, 0, 0)});
    return kAbsent;
  }

  // Stock fixes the int16 grid too. No one node is the op's counterpart.
  NodeId add_fine_softmax(Node node, DataType type) {
    const TensorId output = node.outputs[0];
    Tensor wide = source_.tensors[output];
    wide.name += "/int16";
    wide.type = DataType::kInt16;
    wide.quantization = Quantization::per_tensor(0x1p-16F, INT16_MIN);
    node.inputs[0] = form(node.inputs[0], type, grid_of(plan_, node.inputs[0]));
    const TensorId probabilities = node.outputs[0] = graph_.add_tensor(std::move(wide));
    append(std::move(node));
    retype(output, type);
    append({Op::QUANTIZE, {probabilities}, {output}});
    return kAbsent;
  }

  void store_weights(NodeId id, Node& node, const LayerSlots& slots) {
    const LayerFormat format = format_of(source_, id, plan_);
    const RealLayer layer = RealLayer::read(source_, source_.nodes[id]);
    format.store(layer, format.weight_grids(layer), graph_, node);
    // Weights that several nodes share, as in an unrolled loop or a tied embedding, stay shared.
    TensorId& weights = node.inputs[slots.weights];
    const Tensor& stored = graph_.tensors[weights];
    std::vector<TensorId>& earlier = forms_[source_.nodes[id].inputs[slots.weights]];
    const auto same = std::ranges::find_if(earlier, [&](TensorId other) {
      return graph_.tensors[other].type == stored.type &&
             graph_.tensors[other].quantization.same_grid(stored.quantization);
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
};

}  // namespace

Emitted emit_quantized(const Model& source, const Plan& plan) {
  Emitted emitted = Emitter(source, plan).run();
  pack_float_weights(plan, emitted);
  return emitted;
}

LayerFormat format_of(const Subgraph& graph, NodeId layer, const Plan& plan) {
  const Node& node = graph.nodes[layer];
  const TensorId input = node.inputs[slots_of(node).input];
  float least_share = plan.rules.least_scale_share;
  if (const auto shared = plan.least_scale_shares.find(layer);
      shared != plan.least_scale_shares.end())
    least_share = std::max(least_share, shared->second);
  const Placed& placed = plan.recipes.nodes[layer];
  LayerFormat format{.type = placed.recipe.activations,
                     .per_channel = plan.has_channel_scales(graph, layer),
                     .least_scale_share = least_share,
                     .sparse = plan.sparse,
                     .keeps_levels = placed.has_levels};
  if (format.per_channel)
    std::tie(format.bits, format.block) = std::tie(placed.recipe.bits, placed.recipe.block);
  if (placed.recipe.is_integer()) {
    format.input = own_grid(graph, plan, input, node.op);
    format.output = written_grid(plan, node.outputs[0]);
  }
  return format;
}

}  // namespace pare
