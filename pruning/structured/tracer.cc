#include "pruning/structured/tracer.h"

#include <algorithm>

#include "pruning/structured/reshape_size.h"
#include "runtime/ops/traits.h"
#include "runtime/ops/unary.h"

namespace pare {
namespace {

constexpr int kImageChannelAxis = 3;

int64_t stride_of(const Shape& shape, int axis) {
  return element_count(shape, axis + 1, rank_of(shape));
}

}  // namespace

ChannelTracer::ChannelTracer(const Subgraph& graph)
    : graph_(graph),
      producers_(graph.producers()),
      consumers_(graph.consumers()),
      axes_(graph.tensors.size()) {}

int32_t ChannelTracer::set_of(int32_t number) {
  while (parents_[number] != number) number = parents_[number] = parents_[parents_[number]];
  return number;
}

void ChannelTracer::unite(int32_t a, int32_t b) {
  const int32_t first = set_of(a);
  const int32_t second = set_of(b);
  parents_[std::max(first, second)] = std::min(first, second);
}

void ChannelTracer::pin(TensorId id) {
  if (id == kAbsent || !axes_[id]) return;
  for (const int32_t number : axes_[id]->numbers) unite(number, kPinned);
}

std::optional<std::vector<int64_t>> ChannelTracer::ints_of(TensorId id) const {
  if (id == kAbsent || !graph_.tensors[id].is_constant()) return std::nullopt;
  return graph_.tensors[id].values().to_vector<int64_t>();
}

bool ChannelTracer::can_cut(TensorId id) const {
  const Tensor& tensor = graph_.tensors[id];
  return tensor.is_constant() && tensor.type == DataType::kFloat32;
}

std::vector<int32_t> ChannelTracer::visit_layer(NodeId id) {
  const Node& node = graph_.nodes[id];
  const Shape& weights = shape_of(node.inputs[1]);
  std::vector<int32_t> inputs;
  if (const std::optional<Axis>& given = axes_[node.inputs[0]]) {
    // A dense layer flattens its input by itself.
    const Shape& shape = shape_of(node.inputs[0]);
    const Shape rows = {static_cast<int32_t>(element_count(shape) / weights.back()),
                        weights.back()};
    const std::optional<Axis> flat = reshaped(*given, shape, rows);
    if (flat && flat->axis == 1) {
      inputs = flat->numbers;
      constants_.push_back({id, 1, {rank_of(weights) - 1, inputs}});
    } else {
      pin(node.inputs[0]);
    }
  }
  Axis made{rank_of(shape_of(node.outputs[0])) - 1};
  for (int32_t i = 0; i < weights[0]; ++i)
    made.numbers.push_back(parents_.emplace_back(static_cast<int32_t>(parents_.size())));
  constants_.push_back({id, 1, {0, made.numbers}});
  if (node.input(2) != kAbsent) constants_.push_back({id, 2, {0, made.numbers}});
  axes_[node.outputs[0]] = std::move(made);
  return inputs;
}

void ChannelTracer::visit(NodeId id) {
  const Node& node = graph_.nodes[id];
  const bool meets_channels = std::ranges::any_of(
      node.inputs, [&](TensorId input) { return input != kAbsent && axes_[input]; });
  if (!meets_channels || follow(id)) return;
  for (const TensorId input : node.inputs) pin(input);
}

bool ChannelTracer::follow(NodeId id) {
  const Node& node = graph_.nodes[id];
  const std::optional<Axis>& first = axes_[node.inputs[0]];
  if (is_unary(node.op)) return follow_unchanged(node, true);
  if (is_reshape(node.op)) return first && follow_reshape(node);
  switch (node.op) {
    case Op::ADD:
    case Op::SUB:
    case Op::MUL:
    case Op::DIV:
    case Op::POW:
    case Op::MAXIMUM:
    case Op::MINIMUM:
    case Op::SQUARED_DIFFERENCE:
    case Op::PRELU:
    case Op::SELECT_V2:
      return follow_elementwise(id);
    case Op::AVERAGE_POOL_2D:
    case Op::MAX_POOL_2D:
    case Op::RESIZE_BILINEAR:
    case Op::RESIZE_NEAREST_NEIGHBOR:
      return follow_unchanged(node, first && first->axis == kImageChannelAxis);
    case Op::SOFTMAX:
      return follow_unchanged(node, first && first->axis + 1 < rank_of(shape_of(node.inputs[0])));
    case Op::PAD:
    case Op::PADV2:
    case Op::MIRROR_PAD: {
      const auto paddings = ints_of(node.inputs[1]);
      const size_t before = first ? 2 * first->axis : 0;
      return follow_unchanged(
          node, first && paddings && (*paddings)[before] == 0 && (*paddings)[before + 1] == 0);
    }
    case Op::TRANSPOSE: {
      const auto order = ints_of(node.inputs[1]);
      if (!first || !order || std::ranges::count(*order, first->axis) != 1) return false;
      const auto axis = static_cast<int>(std::ranges::find(*order, first->axis) - order->begin());
      axes_[node.outputs[0]] = {axis, first->numbers};
      return true;
    }
    case Op::MEAN:
    case Op::SUM:
    case Op::REDUCE_MAX:
      return first && follow_reduction(node);
    case Op::DEPTHWISE_CONV_2D:
      return first && first->axis == kImageChannelAxis && follow_depthwise(id);
    case Op::CONCATENATION:
      return follow_concatenation(id);
    case Op::SPLIT:
      return follow_split(node);
    case Op::BATCH_MATMUL:
      return follow_matrix_product(id);
    case Op::SHAPE:
      return reads_only_other_sizes(node);
    default:
      return false;
  }
}

bool ChannelTracer::follow_unchanged(const Node& node, bool keeps_axis) {
  if (keeps_axis) axes_[node.outputs[0]] = axes_[node.inputs[0]];
  return keeps_axis;
}

// The operands' places along this axis of the output go together, unless they are broadcast. Shapes
// are aligned at their ends.
bool ChannelTracer::follow_together(NodeId id, int axis) {
  const Node& node = graph_.nodes[id];
  const Shape& result = shape_of(node.outputs[0]);
  std::optional<Axis> joined;
  std::vector<std::pair<size_t, int>> cut;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const TensorId input = node.inputs[i];
    const int own = axis - (rank_of(result) - rank_of(shape_of(input)));
    if (axes_[input] && (axes_[input]->axis != own || shape_of(input)[own] != result[axis]))
      return false;
    if (own < 0 || shape_of(input)[own] != result[axis]) continue;
    if (!axes_[input]) {
      if (!can_cut(input)) return false;
      cut.emplace_back(i, own);
      continue;
    }
    if (!joined) joined = {axis, axes_[input]->numbers};
    for (int32_t k = 0; k < result[axis]; ++k) unite(joined->numbers[k], axes_[input]->numbers[k]);
  }
  for (const auto& [operand, own] : cut)
    constants_.push_back({id, operand, {own, joined->numbers}});
  axes_[node.outputs[0]] = std::move(joined);
  return true;
}

bool ChannelTracer::follow_elementwise(NodeId id) {
  const Node& node = graph_.nodes[id];
  const TensorId traced =
      *std::ranges::find_if(node.inputs, [&](TensorId input) { return axes_[input].has_value(); });
  return follow_together(
      id, axes_[traced]->axis + rank_of(shape_of(node.outputs[0])) - rank_of(shape_of(traced)));
}

// Only along an axis of the batch, as heads lie.
bool ChannelTracer::follow_matrix_product(NodeId id) {
  const bool is_in_matrix = std::ranges::any_of(graph_.nodes[id].inputs, [&](TensorId input) {
    return axes_[input] && axes_[input]->axis + 2 >= rank_of(shape_of(input));
  });
  return !is_in_matrix && follow_elementwise(id);
}

bool ChannelTracer::follow_depthwise(NodeId id) {
  const Node& node = graph_.nodes[id];
  const bool has_bias = node.input(2) != kAbsent;
  if (!can_cut(node.inputs[1]) || (has_bias && !can_cut(node.inputs[2]))) return false;
  const std::vector<int32_t>& given = axes_[node.inputs[0]]->numbers;
  const size_t multiplier = shape_of(node.outputs[0]).back() / given.size();
  Axis made{kImageChannelAxis};
  for (const int32_t number : given) made.numbers.insert(made.numbers.end(), multiplier, number);
  constants_.push_back({id, 1, made});
  if (has_bias) constants_.push_back({id, 2, {0, made.numbers}});
  axes_[node.outputs[0]] = std::move(made);
  return true;
}

bool ChannelTracer::follow_reduction(const Node& node) {
  const auto listed = ints_of(node.inputs[1]);
  if (!listed) return false;
  const int rank = rank_of(shape_of(node.inputs[0]));
  std::vector<bool> is_reduced(rank);
  for (const int64_t axis : *listed)
    is_reduced[normalize_axis(static_cast<int>(axis), rank)] = true;
  Axis result = *axes_[node.inputs[0]];
  if (is_reduced[result.axis]) return false;
  if (rank_of(shape_of(node.outputs[0])) < rank)
    result.axis -=
        static_cast<int>(std::count(is_reduced.begin(), is_reduced.begin() + result.axis, true));
  axes_[node.outputs[0]] = std::move(result);
  return true;
}

// The axis may be merged with others, as in flattening. Or it may be split, as into heads, whose
// channels then become one.
std::optional<ChannelTracer::Axis> ChannelTracer::reshaped(const Axis& from, const Shape& before,
                                                           const Shape& after) {
  const int64_t stride = stride_of(before, from.axis);
  const int64_t size = before[from.axis];
  for (int axis = rank_of(after) - 1; axis >= 0 && stride > 0; --axis) {
    const int64_t step = stride_of(after, axis);
    const int64_t span = step * after[axis];
    if (after[axis] == 1 || span < stride * size) continue;
    const bool is_merged = stride % step == 0 && span % (stride * size) == 0;
    const bool is_split = step % stride == 0 && span == stride * size;
    if (!is_merged && !is_split) return std::nullopt;
    Axis result{axis};
    for (int64_t i = 0; i < after[axis]; ++i) {
      const int64_t first = i * step / stride % size;
      result.numbers.push_back(from.numbers[first]);
      for (int64_t k = 1; k < step / stride; ++k)
        unite(from.numbers[first], from.numbers[first + k]);
    }
    return result;
  }
  return std::nullopt;
}

bool ChannelTracer::follow_reshape(const Node& node) {
  const Tensor& output = graph_.tensors[node.outputs[0]];
  std::optional<Axis> result =
      reshaped(*axes_[node.inputs[0]], shape_of(node.inputs[0]), output.shape);
  if (!result || output.signature()[result->axis] == kDynamic) return false;
  // A squeeze becomes a reshape, since it might also drop channels that have shrunk to one.
  if (node.op == Op::SQUEEZE && output.dynamic_axes != 0) return false;
  if (node.op == Op::RESHAPE && !can_set_reshape_size(graph_, producers_, node, result->axis))
    return false;
  axes_[node.outputs[0]] = std::move(result);
  return true;
}

bool ChannelTracer::follow_concatenation(NodeId id) {
  const Node& node = graph_.nodes[id];
  const int along = normalize_axis(node.options.as<fb::ConcatOptions>().axis(),
                                   rank_of(shape_of(node.outputs[0])));
  const auto lies_across = [&](TensorId input) {
    return axes_[input] && axes_[input]->axis != along;
  };
  if (std::ranges::any_of(node.inputs, lies_across)) return follow_elementwise(id);
  Axis result{along};
  for (const TensorId input : node.inputs) {
    const std::vector<int32_t> part =
        axes_[input] ? axes_[input]->numbers : std::vector(shape_of(input)[along], kPinned);
    result.numbers.insert(result.numbers.end(), part.begin(), part.end());
  }
  axes_[node.outputs[0]] = std::move(result);
  return true;
}

// The parts must stay equal in size, so they lose the same places.
bool ChannelTracer::follow_split(const Node& node) {
  const auto along = ints_of(node.inputs[0]);
  if (!along) return false;
  Axis part = *axes_[node.inputs[1]];
  if (normalize_axis(static_cast<int>(along->at(0)), rank_of(shape_of(node.inputs[1]))) ==
      part.axis) {
    const size_t size = part.numbers.size() / node.outputs.size();
    for (size_t i = size; i < part.numbers.size(); ++i)
      unite(part.numbers[i], part.numbers[i % size]);
    part.numbers.resize(size);
  }
  for (const TensorId output : node.outputs) axes_[output] = part;
  return true;
}

bool ChannelTracer::reads_only_other_sizes(const Node& node) const {
  const int axis = axes_[node.inputs[0]]->axis;
  const int rank = rank_of(shape_of(node.inputs[0]));
  const TensorId sizes = node.outputs[0];
  const auto skips_axis = [&](NodeId id) {
    const Node& slice = graph_.nodes[id];
    if (slice.op != Op::STRIDED_SLICE || slice.inputs[0] != sizes) return false;
    const auto begin = ints_of(slice.inputs[1]);
    if (!begin || ints_of(slice.inputs[3]) != std::vector<int64_t>{1}) return false;
    const bool is_from_start = slice.options.as<fb::StridedSliceOptions>().begin_mask() != 0;
    const int64_t first = is_from_start ? 0 : (begin->at(0) + rank) % rank;
    return axis < first || axis >= first + element_count(shape_of(slice.outputs[0]));
  };
  return std::ranges::count(graph_.outputs, sizes) == 0 &&
         std::ranges::all_of(consumers_[sizes], skips_axis);
}

}  // namespace pare
