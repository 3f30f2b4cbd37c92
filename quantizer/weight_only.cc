#include "quantizer/weight_only.h"

#include <cmath>
#include <set>

#include "graph/edit.h"
#include "quantizer/delicate_layers.h"
#include "training/data/metrics.h"

namespace pare {
namespace {

// A smaller constant that is not a layer's weights is a bias or a setting, and saves next to
// nothing.
constexpr int64_t kFewestValues = 1024;
constexpr float kLargestHalf = 65504;

bool is_weights_of(const Node& node, TensorId id) {
  const std::optional<LayerSlots> slots = quantized_slots(node);
  return slots && node.input(slots->weights) == id && std::ranges::count(node.inputs, id) == 1;
}

// What is added, compared or multiplied value by value, such as anchors, masks and means, has no
// sum in which its rounding errors would cancel.
bool may_read_weights(Op op) {
  switch (op) {
    case Op::FULLY_CONNECTED:
    case Op::CONV_2D:
    case Op::DEPTHWISE_CONV_2D:
    case Op::TRANSPOSE_CONV:
    case Op::CONV_3D:
    case Op::CONV_3D_TRANSPOSE:
    case Op::BATCH_MATMUL:
    case Op::GATHER:
    case Op::GATHER_ND:
    case Op::EMBEDDING_LOOKUP:
    case Op::TRANSPOSE:
    case Op::RESHAPE:
    case Op::LSTM:
    case Op::UNIDIRECTIONAL_SEQUENCE_LSTM:
    case Op::BIDIRECTIONAL_SEQUENCE_LSTM:
    case Op::RNN:
    case Op::UNIDIRECTIONAL_SEQUENCE_RNN:
    case Op::BIDIRECTIONAL_SEQUENCE_RNN:
    case Op::SVDF:
    case Op::WHILE:
    case Op::IF:
      return true;
    default:
      return false;
  }
}

// Whether stock multiplies floats by int8 weights for this node, quantizing them on the fly.
bool has_hybrid_kernel(const Subgraph& graph, const Node& node) {
  const Shape& input = graph.tensors[node.inputs[0]].shape;
  // The default delegate fails on an input whose rank is known only when the model runs.
  if (input.empty()) return false;
  return node.op == Op::FULLY_CONNECTED ||
         (node.op == Op::CONV_2D && input.back() == graph.tensors[node.inputs[1]].shape.back());
}

Quantization symmetric_scales(const Tensor& tensor, std::optional<int> axis) {
  const int64_t channels = axis ? tensor.shape[*axis] : 1;
  const int64_t run = element_count(tensor.shape, axis ? *axis + 1 : 0, rank_of(tensor.shape));
  const std::span<const float> values = tensor.data.as<float>();
  std::vector<Range> ranges(channels);
  for (int64_t start = 0; start < std::ssize(values); start += run)
    ranges[start / run % channels].include(Range::of(values.subspan(start, run)));
  Quantization quantization{.zero_points = std::vector<int64_t>(channels),
                            .axis = channels > 1 ? axis.value_or(0) : 0};
  for (const Range& range : ranges)
    quantization.scales.push_back(Grid::symmetric(range.peak()).scale);
  return quantization;
}

// Whether a few huge values, such as masks among biases, would take up a table's one scale.
bool has_sentinels(const Tensor& table) {
  // Of normally distributed values, under 2% round to zero.
  constexpr int64_t kValuesPerLostOne = 4;
  const std::span<const float> values = table.data.as<float>();
  const float half_step = Grid::symmetric(Range::of(values).peak()).scale / 2;
  const int64_t zeros = std::ranges::count(values, 0.0F);
  const int64_t small =
      std::ranges::count_if(values, [&](float x) { return std::abs(x) < half_step; });
  return kValuesPerLostOne * (small - zeros) > std::ssize(values) - zeros;
}

double relative_error(const Tensor& packed, const Array& real) {
  ErrorEnergy error;
  error.add(dequantize(packed.values(), packed.quantization).as<float>(), real.as<float>());
  return error.relative();
}

// The 8-bit form that another subgraph has of the same weights, if one has.
const Tensor* packed_copy_of(const Tensor& weights, const Model& model) {
  // Rounding costs about 1%. Far more means that the copy was made for its own reader alone.
  constexpr double kMostError = 0.05;
  if (weights.shared_number == 0) return nullptr;
  for (const Subgraph& graph : model.subgraphs) {
    for (const Tensor& copy : graph.tensors) {
      if (copy.shared_number == weights.shared_number && copy.is_constant() && is_8bit(copy.type) &&
          copy.shape == weights.shape && relative_error(copy, weights.values()) < kMostError)
        return &copy;
    }
  }
  return nullptr;
}

// Whether a hybrid kernel can read the stored weights as they are.
bool suits_hybrid_kernel(const Tensor& packed) {
  const Quantization& q = packed.quantization;
  return packed.type == DataType::kInt8 && q.zero_point() == 0 && (!q.per_channel() || q.axis == 0);
}

class WeightPacker {
 public:
  WeightPacker(Model& model, size_t index, DelicateLayers delicate, const QuantizeOptions& options,
               std::span<const FloatChoice> spared, std::vector<LayerError>& errors,
               std::vector<TypeFallback>& exceptions)
      : model_(model),
        graph_(model.subgraphs[index]),
        options_(options),
        spared_(spared),
        errors_(errors),
        exceptions_(exceptions),
        consumers_(graph_.consumers()),
        delicate_(std::move(delicate)) {
    for (TensorId id = 0; id < std::ssize(consumers_); ++id) {
      if (is_worth_packing(id) && may_pack(id)) chosen_.insert(id);
    }
  }

  bool would_pack(TensorId id) const { return chosen_.contains(id); }

  // Shared weights with a number in `needed_in_float` would only be stored twice.
  void run(const std::set<int32_t>& needed_in_float) {
    for (const TensorId id : chosen_) {
      if (needed_in_float.contains(graph_.tensors[id].shared_number)) {
        leave_in_float(id, "another subgraph needs its weights in float");
      } else {
        pack(id);
      }
    }
    graph_.nodes.insert(graph_.nodes.begin(), unpacking_.begin(), unpacking_.end());
  }

 private:
  bool all_readers(TensorId id, const std::function<bool(const Node&)>& test) const {
    return std::ranges::all_of(consumers_[id], [&](NodeId n) { return test(graph_.nodes[n]); });
  }
  const Node& first_reader(TensorId id) const { return graph_.nodes[consumers_[id][0]]; }

  bool is_worth_packing(TensorId id) const {
    const Tensor& tensor = graph_.tensors[id];
    if (!tensor.is_constant() || tensor.type != DataType::kFloat32 || tensor.is_variable ||
        tensor.data.empty() || consumers_[id].empty() ||
        std::ranges::count(graph_.outputs, id) > 0) {
      return false;
    }
    const bool is_large = element_count(tensor.shape) >= kFewestValues && tensor.shape.size() >= 2;
    // Tiny layers, such as a network's first, are the most sensitive to 8 bits.
    if (is_weights_of(first_reader(id), id)) return is_large || options_.scheme == Scheme::kFloat16;
    return is_large && all_readers(id, [&](const Node& node) {
             return options_.scheme == Scheme::kFloat16 ? node.op != Op::CUSTOM
                                                        : may_read_weights(node.op);
           });
  }

  bool may_pack(TensorId id) {
    const float most =
        options_.scheme == Scheme::kFloat16 ? kLargestHalf : std::numeric_limits<float>::max();
    const std::string name = graph_.name_of(first_reader(id));
    const auto delicate =
        std::ranges::find_if(consumers_[id], [&](NodeId n) { return delicate_.contains(n); });
    const char* reason = nullptr;
    if (!all_readers(id, [&](const Node& node) { return !is_skipped(graph_, node, options_); })) {
      reason = kSkipped;
    } else if (std::ranges::count(spared_, name, &FloatChoice::name) > 0) {
      reason = kOverBudget;
    } else if (delicate != consumers_[id].end()) {
      reason = delicate_.at(*delicate);
    } else if (!std::ranges::all_of(graph_.tensors[id].data.as<float>(),
                                    [&](float value) { return std::abs(value) <= most; })) {
      reason = "its weights are too large for the type";
    } else if (options_.scheme == Scheme::kDynamic && !is_weights_of(first_reader(id), id) &&
               has_sentinels(graph_.tensors[id])) {
      reason = "its largest values would round the others away";
    }
    if (reason) leave_in_float(id, reason);
    return reason == nullptr;
  }

  void leave_in_float(TensorId id, const char* reason) {
    const Node& reader = first_reader(id);
    exceptions_.push_back({graph_.name_of(reader), op_name(reader), DataType::kFloat32, reason});
  }

  void pack(TensorId id) {
    const Node& reader = first_reader(id);
    const Array real = graph_.tensors[id].values();
    Tensor packed = graph_.tensors[id];
    packed.quantization = {};
    if (options_.scheme == Scheme::kFloat16) {
      packed.type = DataType::kFloat16;
      packed.data = real.cast(packed.type).data;
    } else if (const Tensor* copy = packed_copy_of(packed, model_)) {
      packed.type = copy->type;
      packed.quantization = copy->quantization;
      packed.data = copy->data;
    } else {
      const std::optional<LayerSlots> slots =
          is_weights_of(reader, id) ? quantized_slots(reader) : std::nullopt;
      packed.quantization = symmetric_scales(packed, slots && options_.per_channel
                                                         ? std::optional(slots->channel_axis)
                                                         : std::nullopt);
      packed.type = DataType::kInt8;
      packed.data = quantize(real, packed.quantization, packed.type).data;
    }
    errors_.push_back(
        {consumers_[id][0], graph_.name_of(reader), op_name(reader), relative_error(packed, real)});

    if (suits_hybrid_kernel(packed) && all_readers(id, [&](const Node& node) {
          return is_weights_of(node, id) && has_hybrid_kernel(graph_, node);
        })) {
      graph_.tensors[id] = std::move(packed);
      for (const NodeId n : consumers_[id]) ask_for_asymmetric_inputs(graph_.nodes[n]);
      return;
    }
    graph_.tensors[id].data = {};
    graph_.tensors[id].quantization = {};
    packed.name += "/" + name_of(packed.type);
    unpacking_.push_back({Op::DEQUANTIZE, {graph_.add_tensor(std::move(packed))}, {id}});
  }

  // After a ReLU, a symmetric grid would waste half of its steps.
  static void ask_for_asymmetric_inputs(Node& node) {
    node.version = 0;
    if (node.op != Op::FULLY_CONNECTED) return;
    const auto& o = node.options.as<fb::FullyConnectedOptions>();
    node.options = Options::make(fb::CreateFullyConnectedOptions, o.activation(),
                                 o.weights_format(), o.keep_dims(), true, o.bias_type());
  }

  const Model& model_;
  Subgraph& graph_;
  const QuantizeOptions& options_;
  std::span<const FloatChoice> spared_;
  std::vector<LayerError>& errors_;
  std::vector<TypeFallback>& exceptions_;
  std::vector<std::vector<NodeId>> consumers_;
  DelicateLayers delicate_;
  std::set<TensorId> chosen_;
  std::vector<Node> unpacking_;
};

// Packs the subgraphs from `first` on.
std::vector<LayerError> pack_subgraphs(Model& model, size_t first, const QuantizeOptions& options,
                                       std::span<const FloatChoice> spared,
                                       std::vector<TypeFallback>& exceptions) {
  std::vector<LayerError> errors;
  const std::vector<DelicateLayers> delicate =
      options.scheme == Scheme::kDynamic ? find_delicate_layers(model)
                                         : std::vector<DelicateLayers>(model.subgraphs.size());
  std::vector<WeightPacker> packers;
  std::set<int32_t> needed_in_float;
  for (size_t index = 0; index < model.subgraphs.size(); ++index) {
    if (index >= first)
      packers.emplace_back(model, index, delicate[index], options, spared, errors, exceptions);
    const Subgraph& graph = model.subgraphs[index];
    for (const Node& node : graph.nodes) {
      for (const TensorId id : float_tensors(graph, node.inputs)) {
        const Tensor& tensor = graph.tensors[id];
        if (tensor.is_constant() && tensor.shared_number != 0 &&
            (index < first || !packers.back().would_pack(id)))
          needed_in_float.insert(tensor.shared_number);
      }
    }
  }
  for (WeightPacker& packer : packers) packer.run(needed_in_float);
  std::ranges::stable_sort(errors, std::greater(), &LayerError::own);
  return errors;
}

}  // namespace

std::vector<LayerError> quantize_weights_only(Model& model, const QuantizeOptions& options,
                                              std::span<const FloatChoice> spared,
                                              std::vector<TypeFallback>& exceptions) {
  std::vector<LayerError> errors = pack_subgraphs(model, 0, options, spared, exceptions);
  tidy(model);
  return errors;
}

std::vector<LayerError> quantize_weights_of_bodies(Model& model, QuantizeOptions options,
                                                   std::span<const FloatChoice> spared,
                                                   std::vector<TypeFallback>& exceptions) {
  options.per_channel = options.has_channel_scales();
  options.scheme = Scheme::kDynamic;
  std::vector<LayerError> layers = pack_subgraphs(model, 1, options, spared, exceptions);
  for (const LayerError& layer : layers) {
    exceptions.push_back({layer.name, layer.op, DataType::kFloat32,
                          "it is in a loop or a branch, where only its weights get 8 bits"});
  }
  return layers;
}

}  // namespace pare
