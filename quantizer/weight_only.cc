#include "quantizer/weight_only.h"

#include <cmath>
#include <set>

#include "quantizer/levels.h"
#include "quantizer/tables.h"
#include "runtime/ops/constant_value.h"
#include "training/data/metrics.h"

namespace pare {
namespace {

constexpr float kLargestHalf = 65504;

bool is_only_weights_of(const Node& node, TensorId id) {
  const std::optional<LayerSlots> slots = quantized_slots(node);
  return slots && node.input(slots->weights) == id && std::ranges::count(node.inputs, id) == 1;
}

// Whether a few huge values, such as masks among biases, would take up a table's scales, each of
// which is for `run` values.
bool has_sentinels(const Tensor& table, size_t run) {
  // Of normally distributed values, under 2% round to zero.
  constexpr int64_t kValuesPerLostOne = 4;
  const std::span<const float> all = table.data.as<float>();
  const int64_t zeros = std::ranges::count(all, 0.0F);
  int64_t small = 0;
  for (size_t first = 0; first < all.size(); first += run) {
    const std::span<const float> values = all.subspan(first, run);
    const float half_step = Grid::symmetric(Range::of(values).peak()).scale / 2;
    small +=
        std::ranges::count_if(values, [&](float x) { return x != 0 && std::abs(x) < half_step; });
  }
  return kValuesPerLostOne * small > std::ssize(all) - zeros;
}

double relative_error(const Array& stored, const Array& real) {
  ErrorEnergy error;
  error.add(stored.as<float>(), real.as<float>());
  return error.relative();
}

// The int8 form that another subgraph has of the same weights, if one has. In TensorFlow 2.19 the
// default delegate fails on a float layer whose weights are unpacked from uint8.
const Tensor* packed_copy_of(const Tensor& weights, const Model& model) {
  // Rounding costs about 1%. Far more means that the copy was made for its own reader alone.
  constexpr double kMostError = 0.05;
  if (weights.shared_number == 0) return nullptr;
  for (const Subgraph& graph : model.subgraphs) {
    for (const Tensor& copy : graph.tensors) {
      if (copy.shared_number == weights.shared_number && copy.is_constant() &&
          copy.type == DataType::kInt8 && copy.shape == weights.shape &&
          relative_error(dequantize(copy.values(), copy.quantization), weights.values()) <
              kMostError)
        return &copy;
    }
  }
  return nullptr;
}

// Whether a hybrid kernel can read the stored weights as they are.
bool suits_hybrid_kernel(const Tensor& packed) {
  const Quantization& q = packed.quantization;
  if (packed.type == DataType::kInt4) return true;
  return packed.type == DataType::kInt8 && q.zero_point() == 0 && (!q.per_channel() || q.axis == 0);
}

class WeightPacker {
 public:
  // `nodes` has an entry for each node of that subgraph.
  WeightPacker(Emitted& emitted, size_t index, std::vector<Placed> nodes, bool per_channel)
      : emitted_(emitted),
        graph_(emitted.model.subgraphs[index]),
        nodes_(std::move(nodes)),
        per_channel_(per_channel),
        consumers_(graph_.consumers()) {
    for (TensorId id = 0; id < std::ssize(consumers_); ++id) {
      if (is_worth_packing(id) && may_pack(id)) chosen_.insert(id);
    }
  }

  bool would_pack(TensorId id) const { return chosen_.contains(id); }

  // Shared weights with a number in `needed_in_float` would only be stored twice. Returns the
  // number of nodes that it has put before the others.
  NodeId run(const std::set<int32_t>& needed_in_float) {
    std::vector<std::pair<TensorId, Array>> originals;
    for (const TensorId id : chosen_) {
      if (needed_in_float.contains(graph_.tensors[id].shared_number)) {
        add_exception(id, "another subgraph needs its weights in float");
      } else {
        const Array real = graph_.tensors[id].values();
        originals.emplace_back(pack(id), real);
        emitted_.weight_errors.push_back(
            {graph_.name_of(first_reader(id)), op_name(first_reader(id))});
        if (!widest(id).reason.empty()) add_exception(id, widest(id).reason);
        name_overruled_readers(id);
      }
    }
    graph_.nodes.insert(graph_.nodes.begin(), unpacking_.begin(), unpacking_.end());
    const Constants constants(graph_);
    auto error = emitted_.weight_errors.end() - std::ssize(originals);
    for (const auto& [stored, real] : originals)
      (error++)->own = relative_error(constants.real_value(stored), real);
    return static_cast<NodeId>(unpacking_.size());
  }

 private:
  bool all_readers(TensorId id, const std::function<bool(const Node&)>& test) const {
    return std::ranges::all_of(consumers_[id], [&](NodeId n) { return test(graph_.nodes[n]); });
  }
  const Node& first_reader(TensorId id) const { return graph_.nodes[consumers_[id][0]]; }
  // Of a constant's readers, the one that wants the most bits decides.
  const Placed& widest(TensorId id) const {
    return nodes_[std::ranges::max(consumers_[id], {}, [&](NodeId n) {
      return std::pair(nodes_[n].recipe.bits, nodes_[n].recipe.block == 0);
    })];
  }

  bool is_worth_packing(TensorId id) const {
    const Tensor& tensor = graph_.tensors[id];
    if (!tensor.is_constant() || tensor.type != DataType::kFloat32 || tensor.is_variable ||
        tensor.data.empty() || consumers_[id].empty() ||
        std::ranges::count(graph_.outputs, id) > 0) {
      return false;
    }
    const Placed& placed = widest(id);
    const bool is_half = placed.recipe.bits == 16;
    const bool is_large = element_count(tensor.shape) >= kFewestWeights && tensor.shape.size() >= 2;
    if (is_only_weights_of(first_reader(id), id)) return is_large || is_half || placed.is_given;
    return is_large && all_readers(id, [&](const Node& node) {
             return is_half ? node.op != Op::CUSTOM : may_read_weights(node.op);
           });
  }

  bool may_pack(TensorId id) {
    const Placed& placed = widest(id);
    const bool is_half = placed.recipe.bits == 16;
    const float most = is_half ? kLargestHalf : std::numeric_limits<float>::max();
    if (placed.recipe.bits == NodeRecipe::kFloatBits) {
      if (!placed.reason.empty()) add_exception(id, placed.reason);
    } else if (!std::ranges::all_of(graph_.tensors[id].data.as<float>(),
                                    [&](float value) { return std::abs(value) <= most; })) {
      add_exception(id, "its weights are too large for the type");
    } else if (!is_half && !is_only_weights_of(first_reader(id), id) &&
               has_sentinels(graph_.tensors[id], values_per_scale(id))) {
      add_exception(id, "its largest values would round the others away");
    } else {
      return true;
    }
    return false;
  }

  void add_exception(TensorId id, const std::string& reason) {
    const Node& reader = first_reader(id);
    emitted_.exceptions.push_back(
        {graph_.name_of(reader), op_name(reader), DataType::kFloat32, reason});
  }

  void name_overruled_readers(TensorId id) {
    for (const NodeId n : consumers_[id]) {
      if (!nodes_[n].is_given || nodes_[n].recipe.bits == widest(id).recipe.bits) continue;
      const Node& reader = graph_.nodes[n];
      emitted_.exceptions.push_back({graph_.name_of(reader), op_name(reader), DataType::kFloat32,
                                     "another node needs its weights in more bits"});
    }
  }

  // The axis that counts output channels or a table's rows.
  std::optional<int> scaled_axis(TensorId id) const {
    const Node& reader = first_reader(id);
    if (is_only_weights_of(reader, id)) return slots_of(reader).channel_axis;
    if (looks_up_rows(graph_, reader)) return 0;
    if (reader.op == Op::CONV_3D && reader.inputs[1] == id)
      return rank_of(graph_.tensors[id].shape) - 1;
    return std::nullopt;
  }

  size_t values_per_scale(TensorId table) const {
    const Shape& shape = graph_.tensors[table].shape;
    const bool by_rows = per_channel_ && scaled_axis(table) == 0;
    return element_count(shape) / (by_rows ? shape[0] : 1);
  }

  bool reads_as_stored(NodeId reader, TensorId id) const {
    const Node& node = graph_.nodes[reader];
    return nodes_[reader].recipe.is_dynamic && is_only_weights_of(node, id) &&
           has_hybrid_kernel(graph_, node);
  }

  void round_to_integers(TensorId id, TensorId packed, const Placed& placed) {
    const std::optional<int> axis = scaled_axis(id);
    const Tensor& tensor = graph_.tensors[id];
    const RealLayer layer{
        Matrix::copy_of(channel_rows(tensor, axis.value_or(0))), {}, trained_grid(tensor)};
    const LayerFormat format{.type = DataType::kFloat32,
                             .per_channel = axis && per_channel_,
                             .bits = placed.recipe.bits,
                             .block = placed.recipe.block,
                             .keeps_levels = placed.has_levels};
    format.store_weights(layer.weights, format.weight_grids(layer), axis.value_or(0), graph_,
                         packed);
  }

  // Returns the tensor that holds the stored values.
  TensorId pack(TensorId id) {
    const Placed& placed = widest(id);
    const TensorId packed = graph_.add_tensor(Tensor(graph_.tensors[id]));
    graph_.tensors[packed].quantization = {};
    if (placed.recipe.bits == 16) {
      graph_.tensors[packed].type = DataType::kFloat16;
      graph_.tensors[packed].data = graph_.tensors[id].values().cast(DataType::kFloat16).data;
    } else if (const Tensor* copy = packed_copy_of(graph_.tensors[id], emitted_.model)) {
      graph_.tensors[packed] = *copy;
    } else {
      round_to_integers(id, packed, placed);
    }

    // A table that is tied to a layer's weights is looked up in the stored values too.
    const bool is_hybrid =
        suits_hybrid_kernel(graph_.tensors[packed]) &&
        std::ranges::all_of(consumers_[id], [&](NodeId n) {
          return reads_as_stored(n, id) || looks_up_rows(graph_, graph_.nodes[n]);
        });
    bool is_unpacked = false;
    for (const NodeId n : consumers_[id]) {
      if (is_hybrid && reads_as_stored(n, id)) {
        read_with_asymmetric_inputs(graph_.nodes[n], packed);
      } else {
        is_unpacked = true;
      }
    }
    graph_.tensors[id].data = {};
    graph_.tensors[id].quantization = {};
    if (!is_unpacked) return packed;
    graph_.tensors[packed].name += "/" + name_of(graph_.tensors[packed].type);
    unpacking_.push_back({Op::DEQUANTIZE, {packed}, {id}});
    return packed;
  }

  // After a ReLU, a symmetric grid would waste half of its steps.
  static void read_with_asymmetric_inputs(Node& node, TensorId weights) {
    node.inputs[slots_of(node).weights] = weights;
    node.version = 0;
    if (node.op != Op::FULLY_CONNECTED) return;
    const auto& o = node.options.as<fb::FullyConnectedOptions>();
    node.options = Options::make(fb::CreateFullyConnectedOptions, o.activation(),
                                 o.weights_format(), o.keep_dims(), true, o.bias_type());
  }

  Emitted& emitted_;
  Subgraph& graph_;
  std::vector<Placed> nodes_;
  bool per_channel_;
  std::vector<std::vector<NodeId>> consumers_;
  std::set<TensorId> chosen_;
  std::vector<Node> unpacking_;
};

}  // namespace

void pack_float_weights(const Plan& plan, Emitted& emitted) {
  std::vector<Placed> of_main(emitted.model.main().nodes.size());
  for (size_t id = 0; id < emitted.nodes.size(); ++id) {
    if (emitted.nodes[id] != kAbsent) of_main[emitted.nodes[id]] = plan.recipes.nodes[id];
  }
  std::vector<WeightPacker> packers;
  std::set<int32_t> needed_in_float;
  for (size_t index = 0; index < emitted.model.subgraphs.size(); ++index) {
    packers.emplace_back(emitted, index, index == 0 ? of_main : plan.recipes.bodies[index - 1],
                         plan.per_channel);
    const Subgraph& graph = emitted.model.subgraphs[index];
    for (const Node& node : graph.nodes) {
      for (const TensorId id : float_tensors(graph, node.inputs)) {
        const Tensor& tensor = graph.tensors[id];
        if (tensor.is_constant() && tensor.shared_number != 0 && !packers.back().would_pack(id))
          needed_in_float.insert(tensor.shared_number);
      }
    }
  }
  const NodeId added = packers[0].run(needed_in_float);
  for (NodeId& id : emitted.nodes) id += id == kAbsent ? 0 : added;
  for (WeightPacker& packer : std::span(packers).subspan(1)) packer.run(needed_in_float);
}

}  // namespace pare
