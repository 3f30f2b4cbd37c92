#include "training/data/output_kind.h"

#include <algorithm>

#include "runtime/ops/constant_value.h"
#include "runtime/ops/custom_options.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

// Whether the node gives its first operand's values or some of them, in another type, shape or
// resolution.
bool keeps_meaning(const Subgraph& graph, const Node& node) {
  if (node.input(0) == kAbsent) return false;
  switch (node.op) {
    case Op::QUANTIZE:
    case Op::DEQUANTIZE:
    case Op::FAKE_QUANT:
    case Op::CAST:
    case Op::RESHAPE:
    case Op::SQUEEZE:
    case Op::EXPAND_DIMS:
    case Op::SLICE:
    case Op::STRIDED_SLICE:
    case Op::RESIZE_BILINEAR:
    case Op::RESIZE_NEAREST_NEIGHBOR:
      return !graph.tensors[node.inputs[0]].is_constant();
    default:
      return false;
  }
}

// The tensor at which an output's values were computed.
TensorId origin_of(const Subgraph& graph, const std::vector<NodeId>& producers, TensorId id) {
  return trace_back(graph, producers, id,
                    [&](const Node& node) { return keeps_meaning(graph, node); });
}

bool suppresses(const Node& node) {
  return node.op == Op::NON_MAX_SUPPRESSION_V4 || node.op == Op::NON_MAX_SUPPRESSION_V5 ||
         node.custom_name == kDetectionPostProcess;
}

// For each tensor, whether it is computed from a selection of rows.
std::vector<bool> find_selections(const Subgraph& graph) {
  std::vector<bool> selected(graph.tensors.size());
  for (const Node& node : graph.nodes) {
    const bool selects =
        suppresses(node) || node.op == Op::TOPK_V2 || node.op == Op::WHERE || node.op == Op::UNIQUE;
    // Scattering puts rows back in their places.
    const bool restores = node.op == Op::SCATTER_ND || node.op == Op::SPARSE_TO_DENSE;
    const bool inherits = !restores && std::ranges::any_of(node.inputs, [&](TensorId id) {
      return id != kAbsent && selected[id];
    });
    for (const TensorId id : node.outputs) selected[id] = selects || inherits;
  }
  return selected;
}

int32_t row_length(const Tensor& tensor) { return tensor.shape.empty() ? 1 : tensor.shape.back(); }

OutputKind kind_of(const Tensor& output, const Tensor& origin, const Node* maker) {
  const bool is_real =
      is_float(origin.type) || origin.is_quantized() || origin.type == DataType::kComplex64;
  if (!is_real) return OutputKind::kChoices;
  const bool has_rows = row_length(output) > 1 && row_length(output) == row_length(origin);
  if (maker && maker->op == Op::SOFTMAX && has_rows) return OutputKind::kProbabilities;
  if (maker && maker->op == Op::LOG_SOFTMAX && has_rows) return OutputKind::kLogProbabilities;
  if (maker && (maker->op == Op::LOGISTIC || maker->op == Op::SOFTMAX)) return OutputKind::kShares;
  const int rank = rank_of(output.shape);
  const bool is_one_row = rank <= 2 || element_count(output.shape, 1, rank - 1) == 1;
  const bool is_vector = is_one_row && row_length(output) > 1 && output.dynamic_axes <= 1 &&
                         output.type != DataType::kComplex64;
  return is_vector ? OutputKind::kVector : OutputKind::kValues;
}

// An embedding is brought to unit length, or is a sum of tokens that is divided by their number.
bool makes_an_embedding(const Subgraph& graph, const Constants& constants, const Node* maker) {
  if (!maker) return false;
  const auto is_row_scale = [&](TensorId id) {
    return !constants.contains(id) && row_length(graph.tensors[id]) == 1;
  };
  const bool scales = maker->op == Op::MUL || maker->op == Op::DIV;
  return maker->op == Op::L2_NORMALIZATION ||
         (scales && std::ranges::any_of(maker->inputs, is_row_scale));
}

std::optional<int> joined_axis(const Tensor& output, const Tensor& origin, const Node* maker) {
  if (!maker || output.shape != origin.shape) return std::nullopt;
  if (maker->op != Op::CONCATENATION && maker->op != Op::PACK) return std::nullopt;
  const int axis = maker->op == Op::PACK ? maker->options.as<fb::PackOptions>().axis()
                                         : maker->options.as<fb::ConcatOptions>().axis();
  const int rank = rank_of(output.shape);
  if (axis < -rank || axis >= rank) return std::nullopt;
  return axis < 0 ? axis + rank : axis;
}

}  // namespace

std::vector<TensorId> detection_candidates(const Subgraph& graph) {
  if (std::ranges::none_of(graph.nodes, suppresses)) return {};
  const std::vector<NodeId> producers = graph.producers();
  const std::vector<bool> selected = find_selections(graph);
  const Constants constants(graph);
  std::vector<TensorId> candidates;
  for (const Node& node : graph.nodes) {
    if (node.outputs.empty() || !selected[node.outputs[0]]) continue;
    for (const TensorId id : node.inputs) {
      if (id == kAbsent || selected[id] || producers[id] == kAbsent || constants.contains(id))
        continue;
      const bool is_real = is_float(graph.tensors[id].type) || graph.tensors[id].is_quantized();
      if (is_real && std::ranges::count(candidates, id) == 0) candidates.push_back(id);
    }
  }
  return candidates;
}

std::optional<DetectionOutputs> detection_outputs(const Subgraph& graph) {
  const auto node = std::ranges::find(graph.nodes, kDetectionPostProcess, &Node::custom_name);
  if (node == graph.nodes.end() || node->outputs.size() < 3) return std::nullopt;
  const std::vector<NodeId> producers = graph.producers();
  const auto place_of = [&](size_t result) -> size_t {
    const auto is_result = [&](TensorId id) {
      return origin_of(graph, producers, id) == node->outputs[result];
    };
    return std::ranges::find_if(graph.outputs, is_result) - graph.outputs.begin();
  };
  const DetectionOutputs places{
      .boxes = place_of(0), .classes = place_of(1), .scores = place_of(2)};
  if (std::max({places.boxes, places.classes, places.scores}) == graph.outputs.size())
    return std::nullopt;
  return places;
}

std::vector<OutputRole> output_roles(const Subgraph& graph) {
  const std::vector<NodeId> producers = graph.producers();
  const std::vector<bool> selected = find_selections(graph);
  const std::optional<DetectionOutputs> detections = detection_outputs(graph);
  const NodeId detector =
      detections ? producers[origin_of(graph, producers, graph.outputs[detections->boxes])]
                 : kAbsent;
  const Constants constants(graph);
  std::vector<OutputRole> roles;
  for (const TensorId id : graph.outputs) {
    const TensorId origin = origin_of(graph, producers, id);
    const NodeId maker = producers[origin];
    if (maker != kAbsent && maker == detector) {
      roles.push_back({OutputKind::kDetections});
      continue;
    }
    const Node* node = maker == kAbsent ? nullptr : &graph.nodes[maker];
    const OutputKind kind = kind_of(graph.tensors[id], graph.tensors[origin], node);
    const bool has_classes =
        kind == OutputKind::kProbabilities || kind == OutputKind::kLogProbabilities;
    const bool is_selection = selected[id] && !has_classes;
    const std::optional<int> axis = joined_axis(graph.tensors[id], graph.tensors[origin], node);
    const bool is_row = kind == OutputKind::kVector;
    const bool is_embedding = is_row && makes_an_embedding(graph, constants, node);
    // The largest value of an embedding means nothing, nor that of a row that was selected or
    // joined.
    const bool is_plain = is_embedding || (is_row && (is_selection || axis));
    roles.push_back({is_plain ? OutputKind::kValues : kind, is_selection, axis, is_embedding});
  }
  return roles;
}

}  // namespace pare
