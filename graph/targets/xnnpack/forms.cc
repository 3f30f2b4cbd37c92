#include "graph/targets/xnnpack/forms.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/window.h"

namespace pare {
namespace {

constexpr std::array kAxisNames = {"height", "width"};

bool is_mirrored(Mirroring mirroring) { return mirroring[0] || mirroring[1]; }

// For each node, whether a later one that depends on it could close a region.
std::vector<bool> find_inner_nodes(const Subgraph& graph, const XnnpackRules& rules) {
  std::vector<bool> is_inner(graph.nodes.size());
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const Node& node = graph.nodes[id];
    const bool closes = rules.closes(id) || node.op == Op::AVERAGE_POOL_2D;
    if (rules.opens(id) || !(closes || is_inner[id])) continue;
    for (const TensorId input : node.inputs) {
      if (input != kAbsent && rules.producer_of(input) != kAbsent)
        is_inner[rules.producer_of(input)] = true;
    }
  }
  return is_inner;
}

class FormWriter {
 public:
  explicit FormWriter(const Subgraph& source)
      : source_(source), rules_(source), is_inner_(find_inner_nodes(source, rules_)) {
    result_.graph = source;
    result_.graph.nodes.clear();
  }

  XnnpackForms write(const std::map<NodeId, Mirroring>& wanted) && {
    for (id_ = 0; id_ < std::ssize(source_.nodes); ++id_) {
      const auto entry = wanted.find(id_);
      if (entry == wanted.end() || !rewrite(entry->second)) add(node());
    }
    drop_unread_nodes();
    return std::move(result_);
  }

 private:
  const Node& node() const { return source_.nodes[id_]; }
  const Tensor& tensor(TensorId id) const { return result_.graph.tensors[id]; }
  std::string name_for(std::string_view role) const {
    return fmt::format("{}/{}", source_.name_of(node()), role);
  }
  void note(std::string_view change) {
    result_.changes.push_back(fmt::format("{} {}", source_.describe(node()), change));
  }

  void add(Node added) {
    result_.graph.nodes.push_back(std::move(added));
    result_.origins.push_back(id_);
  }
  TensorId add_constant(std::string_view role, Array values) {
    return result_.graph.add_tensor(Tensor::constant(std::move(values), name_for(role)));
  }
  TensorId add_ints(std::string_view role, std::vector<int32_t> values) {
    return add_constant(role, Array::vector(std::move(values)));
  }
  TensorId add_activation(std::string_view role, const Shape& signature) {
    Tensor added{.name = name_for(role)};
    added.set_signature(signature);
    return result_.graph.add_tensor(std::move(added));
  }
  TensorId add_like(std::string_view role, TensorId other) {
    Tensor added = tensor(other);
    added.name = name_for(role);
    return result_.graph.add_tensor(std::move(added));
  }
  void add_reshape(TensorId from, TensorId to) {
    add({Op::RESHAPE, {from, add_ints("shape", tensor(to).signature())}, {to}});
  }
  TensorId add_reversal(TensorId from, int32_t axis) {
    const TensorId to = add_like("mirrored", from);
    add({Op::REVERSE_V2, {from, add_ints("axis", {axis})}, {to}});
    return to;
  }

  // False if the node stays as it is.
  bool rewrite(Mirroring mirroring) {
    if (node().outputs.size() != 1 || tensor(node().outputs[0]).type != DataType::kFloat32)
      return false;
    switch (node().op) {
      case Op::CONV_2D:
      case Op::DEPTHWISE_CONV_2D:
        return pad_evenly(mirroring);
      case Op::AVERAGE_POOL_2D:
        return average_by_mean();
      case Op::MEAN:
      case Op::SUM:
        return close_without_kept_axes();
      case Op::RESHAPE:
        return keep_axes_of_inner_mean();
      case Op::DEPTH_TO_SPACE:
        return undo_mirroring(mirroring);
      case Op::ADD:
      case Op::SUB:
      case Op::MUL:
      case Op::DIV:
        return put_constant_first(mirroring);
      default:
        return false;
    }
  }

  // Layers that shared a filter go on sharing it, and one that was stored in float16 stays so.
  TensorId add_filter(const Array& values) {
    const TensorId old = node().inputs[1];
    const auto is_same = [&](const Array& other) {
      return other.shape == values.shape &&
             std::ranges::equal(other.as<float>(), values.as<float>());
    };
    if (is_same(rules_.constants().real_value(old))) return old;
    for (const auto& [other, id] : filters_[old]) {
      if (is_same(other)) return id;
    }
    TensorId id = result_.graph.add_tensor(Tensor::constant(values, tensor(old).name));
    if (tensor(rules_.constants().stored_as(old)).type == DataType::kFloat16) {
      const TensorId half = add_constant("float16", values.cast(DataType::kFloat16));
      result_.graph.tensors[id].data = {};
      add({Op::DEQUANTIZE, {half}, {id}});
    }
    filters_[old].emplace_back(values, id);
    return id;
  }

  TensorId add_even_padding(TensorId input, int32_t amount) {
    const TensorId padded = add_like("padded", input);
    result_.graph.tensors[padded].shape[1] += 2 * amount;
    result_.graph.tensors[padded].shape[2] += 2 * amount;
    const std::vector<int32_t> amounts = {0, 0, amount, amount, amount, amount, 0, 0};
    add({Op::PAD, {input, add_constant("padding", Array::of({4, 2}, amounts))}, {padded}});
    return padded;
  }

  bool pad_evenly(Mirroring mirroring) {
    const std::optional<ConvolutionWindow> window = rules_.window_of(id_);
    const std::optional<FilterPlacement> placement = place_filter(source_, rules_, id_, mirroring);
    const bool was_even = !rules_.check(id_);
    if (!window || !placement || (was_even && !is_mirrored(mirroring))) return false;
    Node changed = node();
    changed.version = 0;
    changed.inputs[0] = window->source;
    for (int32_t axis = 0; axis < 2 && rules_.opens(id_); ++axis) {
      if (!mirroring[axis]) continue;
      changed.inputs[0] = add_reversal(changed.inputs[0], 1 + axis);
      note(fmt::format("and the layers after it work on the image with its {} reversed",
                       kAxisNames[axis]));
    }
    changed.inputs[1] = add_filter(placed_filter(rules_.constants().real_value(node().inputs[1]),
                                                 *window, *placement, mirroring));
    const int32_t size = placement->size;
    const int32_t stride = window->slides[0].stride;
    const Padding padding = stride == 1 ? Padding::SAME : Padding::VALID;
    if (stride > 1) changed.inputs[0] = add_even_padding(changed.inputs[0], size / 2);
    changed.options = node().op == Op::CONV_2D
                          ? Options::make(fb::CreateConv2DOptions, padding, stride, stride,
                                          node().activation(), 1, 1, 0)
                          : Options::make(fb::CreateDepthwiseOptions, padding, stride, stride, 1,
                                          node().activation(), 1, 1);
    add(std::move(changed));
    if (!was_even || !placement->is_exact || size != window->slides[0].size) {
      note(fmt::format("is now {0}x{0} and padded by {1} on every side{2}", size, size / 2,
                       placement->is_exact ? "" : ", which moves its windows"));
    }
    return true;
  }

  void add_reduction(Op op, TensorId input, TensorId output) {
    add({op,
         {input, add_ints("axes", {1, 2})},
         {output},
         Options::make(fb::CreateReduceOptions, tensor(output).shape.size() == 4)});
  }

  // The reshape also keeps a head's 1x1 convolutions out of the region, whose zeros they would
  // thin.
  void add_closing_reduction(Op op) {
    const Shape kept = tensor(node().outputs[0]).signature();
    const TensorId flat = add_activation("flat", {kept[0], kept[3]});
    add_reduction(op, node().inputs[0], flat);
    add_reshape(flat, node().outputs[0]);
  }

  bool average_by_mean() {
    const Shape input = tensor(node().inputs[0]).signature();
    if (input[1] == kDynamic || input[2] == kDynamic || node().activation() != Activation::NONE ||
        !pooling_geometry(node(), input).is_global())
      return false;
    if (is_inner_[id_]) {
      add_reduction(Op::MEAN, node().inputs[0], node().outputs[0]);
    } else {
      add_closing_reduction(Op::MEAN);
    }
    note("became a MEAN");
    return true;
  }

  bool close_without_kept_axes() {
    if (is_inner_[id_] || !rules_.reduces_image(id_) ||
        !node().options.as<fb::ReduceOptions>().keep_dims())
      return false;
    add_closing_reduction(node().op);
    note("is followed by a reshape, in place of keeping its axes");
    return true;
  }

  // Squeeze-and-excitation, as Keras's EfficientNet spells it.
  bool keep_axes_of_inner_mean() {
    const NodeId mean = rules_.producer_of(node().inputs[0]);
    if (!is_inner_[id_] || mean == kAbsent || !rules_.reduces_image(mean)) return false;
    const TensorId input = source_.nodes[mean].inputs[0];
    const Shape& shape = tensor(input).shape;
    if (tensor(node().outputs[0]).shape != Shape{shape[0], 1, 1, shape[3]}) return false;
    add_reduction(source_.nodes[mean].op, input, node().outputs[0]);
    return true;
  }

  // The blocks come out in reverse order, but each is the right way round.
  bool undo_mirroring(Mirroring mirroring) {
    if (!is_mirrored(mirroring)) return false;
    const Shape input = tensor(node().inputs[0]).signature();
    const int32_t block = node().options.as<fb::DepthToSpaceOptions>().block();
    Node changed = node();
    changed.outputs = {add_like("mirrored", node().outputs[0])};
    TensorId blocks =
        add_activation("blocks", {input[0], input[1], block, input[2], input[3] / block});
    add(changed);
    add_reshape(changed.outputs[0], blocks);
    if (mirroring[0]) blocks = add_reversal(blocks, 1);
    if (mirroring[1]) blocks = add_reversal(blocks, 3);
    add_reshape(blocks, node().outputs[0]);
    return true;
  }

  // x - c becomes -c + x, and x / c becomes 1/c * x.
  bool put_constant_first(Mirroring mirroring) {
    const Op op = node().op;
    const bool commutes = op == Op::ADD || op == Op::MUL;
    const size_t slot = commutes && rules_.constants().contains(node().inputs[0]) ? 0 : 1;
    const TensorId image = node().inputs[1 - slot];
    if (!rules_.constants().contains(node().inputs[slot]) || tensor(image).shape.size() != 4)
      return false;
    const Array constant = rules_.constants().real_value(node().inputs[slot]);
    if (constant.shape.size() > 4) return false;
    Shape shape = constant.shape;
    shape.insert(shape.begin(), 4 - shape.size(), 1);
    if (std::ranges::count(shape, 1) < 3) return false;
    std::vector<float> values = constant.to_vector<float>();
    for (float& value : values) {
      if (op == Op::SUB) value = -value;
      if (op == Op::DIV) value = 1 / value;
      if (op == Op::DIV && !std::isnormal(value)) return false;
    }
    if ((mirroring[0] && shape[1] > 1) || (mirroring[1] && shape[2] > 1))
      std::ranges::reverse(values);
    const bool adds = op == Op::ADD || op == Op::SUB;
    add({adds ? Op::ADD : Op::MUL,
         {add_constant("operand", Array::of(shape, std::move(values))), image},
         node().outputs,
         adds ? Options::make(fb::CreateAddOptions, node().activation(), true)
              : Options::make(fb::CreateMulOptions, node().activation())});
    return true;
  }

  // A PAD or a mean that was replaced would count as a reader outside the region.
  void drop_unread_nodes() {
    const std::vector<std::vector<NodeId>> consumers = result_.graph.consumers();
    const std::vector<Node> nodes = std::exchange(result_.graph.nodes, {});
    const std::vector<NodeId> origins = std::exchange(result_.origins, {});
    for (size_t i = 0; i < nodes.size(); ++i) {
      const Node& kept = nodes[i];
      const bool may_go = kept.op == Op::PAD || kept.op == Op::MEAN || kept.op == Op::SUM;
      if (may_go && consumers[kept.outputs[0]].empty() && !rules_.is_output(kept.outputs[0]))
        continue;
      result_.graph.nodes.push_back(kept);
      result_.origins.push_back(origins[i]);
    }
  }

  const Subgraph& source_;
  XnnpackRules rules_;
  std::vector<bool> is_inner_;
  // The node of the source that is being written.
  NodeId id_ = 0;
  // By the source's filter: the values and the tensor of each form that it was given.
  std::map<TensorId, std::vector<std::pair<Array, TensorId>>> filters_;
  XnnpackForms result_;
};

}  // namespace

XnnpackForms XnnpackForms::of(const Subgraph& source, const std::map<NodeId, Mirroring>& wanted) {
  return FormWriter(source).write(wanted);
}

bool can_mirror(const Subgraph& graph, const Node& node) {
  if (node.op == Op::RESIZE_BILINEAR) {
    const auto& options = node.options.as<fb::ResizeBilinearOptions>();
    return options.align_corners() || options.half_pixel_centers();
  }
  // Its result is put in order by reshapes, which need to know all sizes but the batch.
  return node.op != Op::DEPTH_TO_SPACE || graph.tensors[node.inputs[0]].dynamic_axes <= 1;
}

}  // namespace pare
