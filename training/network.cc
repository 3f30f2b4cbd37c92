#include "training/network.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "training/data/feed.h"
#include "training/kernels.h"

namespace pare {
namespace {

constexpr size_t kActivationBytes = 4 << 20;

SubgraphRunner& no_runner(NodeId /*node*/, int32_t /*subgraph*/) { fail("it has no gradient"); }

// Their float results do not change with small changes to their inputs.
bool is_flat(Op op) {
  return op == Op::ZEROS_LIKE || op == Op::SIGN || op == Op::FLOOR || op == Op::CEIL ||
         op == Op::ROUND;
}

bool is_trainable(const Subgraph& graph, TensorId id) {
  return id != kAbsent && graph.tensors[id].is_constant() && !graph.tensors[id].sparsity &&
         graph.tensors[id].type == DataType::kFloat32;
}

std::vector<TensorId> present(std::vector<TensorId> ids) {
  std::erase(ids, kAbsent);
  return ids;
}

}  // namespace

Network::Network(const Subgraph& graph, const Plan& plan)
    : graph_(graph),
      inferred_(graph, plan.input_shapes, custom_ops_, no_runner, resources_),
      results_(plan.results),
      slots_(graph.tensors.size()) {
  for (const TensorId id : plan.parameters) slots_[id].needs_gradient = true;
  add_steps(plan.results);
  allocate(plan.most_samples);
}

void Network::add_steps(const std::vector<TensorId>& results) {
  std::vector<bool> needed(slots_.size());
  for (const TensorId id : results) needed[id] = true;
  std::vector<NodeId> nodes;
  for (auto id = static_cast<NodeId>(graph_.nodes.size()) - 1; id >= 0; --id) {
    const Node& node = graph_.nodes[id];
    if (inferred_.timing(id) == Timing::kAtLoad ||
        std::ranges::none_of(node.outputs, [&](TensorId output) { return needed[output]; }))
      continue;
    for (const TensorId input : present(node.inputs)) needed[input] = true;
    nodes.push_back(id);
  }
  std::vector<std::string> without_gradient;
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    with_context([&] { return graph_.describe(graph_.nodes[*id]); },
                 [&] { add_step(*id, without_gradient); });
  }
  constexpr size_t kMostNamed = 12;
  require(without_gradient.empty(), "there is no gradient for {}",
          join(without_gradient, ", ", kMostNamed));
}

bool Network::runs_as_layer(const Node& node) const {
  return PatchLayer::is_layer(node) && !inferred_.is_constant(node.inputs[0]) &&
         inferred_.is_constant(node.inputs[1]) &&
         inferred_.value(node.inputs[1]).type == DataType::kFloat32 &&
         (node.input(2) == kAbsent || inferred_.is_constant(node.input(2)));
}

void Network::add_step(NodeId id, std::vector<std::string>& without_gradient) {
  const Node& node = graph_.nodes[id];
  require(inferred_.timing(id) == Timing::kStatic, "its shape depends on the data");
  Step& step = steps_.emplace_back(Step{id});
  for (const TensorId input : present(node.inputs)) {
    require(!graph_.tensors[input].is_variable, "it keeps state, and has no gradient");
    inferred_.unpack(input);
    step.goes_backward |= slots_[input].needs_gradient && !is_flat(node.op);
  }
  // Integer results, such as indices, end the path. Quantized ones would break it.
  step.goes_backward &= std::ranges::any_of(node.outputs, [&](TensorId output) {
    return is_float(graph_.tensors[output].type) || graph_.tensors[output].is_quantized();
  });
  for (const TensorId output : node.outputs) slots_[output].needs_gradient = step.goes_backward;
  if (runs_as_layer(node)) {
    Clamp::of(node.activation());
    step.layer.emplace(PatchLayer::of(node, shape(node.inputs[0]), shape(node.inputs[1])));
    step.layer->set_weights(floats(node.inputs[1]));
    return;
  }
  step.kernel = inferred_.reference_kernel(id);
  if (!step.goes_backward) return;
  const auto rule = std::ranges::find(gradient_rules(), node.op, &GradientRule::op);
  if (rule == gradient_rules().end()) {
    without_gradient.push_back(graph_.describe(node));
  } else if (graph_.tensors[node.outputs[0]].type == DataType::kFloat32) {
    step.backward = rule->prepare(inferred_.context(id));
  }
}

void Network::allocate(int most_samples) {
  std::vector<TensorId> computed = graph_.inputs;
  for (const Step& step : steps_) {
    for (const TensorId output : graph_.nodes[step.node].outputs) computed.push_back(output);
  }
  size_t sample_bytes = 1;
  for (const TensorId id : computed) {
    slots_[id].stride = inferred_.value(id).bytes();
    sample_bytes += slots_[id].stride;
  }
  capacity_ =
      static_cast<int>(std::clamp<size_t>(kActivationBytes / sample_bytes, 1, most_samples));
  for (TensorId id = 0; id < std::ssize(slots_); ++id) {
    Slot& slot = slots_[id];
    if (!holds(id) && !slot.needs_gradient) continue;
    slot.size = inferred_.value(id).size();
    if (holds(id)) slot.values = AlignedBytes(slot.stride * capacity_);
    if (slot.needs_gradient)
      slot.gradient = AlignedBytes(sizeof(float) * slot.size * (holds(id) ? capacity_ : 1));
  }
}

float* Network::floats(TensorId id) const {
  if (id == kAbsent) return nullptr;
  return holds(id) ? reinterpret_cast<float*>(slots_[id].values.data())
                   : inferred_.value(id).as<float>();
}

std::span<const float> Network::values(TensorId id, int sample) const {
  return {floats(id) + (holds(id) ? sample * slots_[id].size : 0),
          static_cast<size_t>(inferred_.value(id).size())};
}

std::span<float> Network::gradient(TensorId id, int sample) const {
  if (id == kAbsent || !slots_[id].needs_gradient) return {};
  const Slot& slot = slots_[id];
  return {reinterpret_cast<float*>(slot.gradient.data()) + (holds(id) ? sample * slot.size : 0),
          static_cast<size_t>(slot.size)};
}

float* Network::live_gradient(TensorId id) {
  float* data = gradient(id).data();
  if (data != nullptr && std::exchange(slots_[id].gradient_is_stale, false))
    std::fill_n(data, slots_[id].size * samples_, 0.0F);
  return data;
}

void Network::set_parameter(TensorId id, const float* values) {
  inferred_.mutable_value(id).data = reinterpret_cast<std::byte*>(const_cast<float*>(values));
  for (Step& step : steps_) {
    if (step.layer && graph_.nodes[step.node].inputs[1] == id) step.layer->set_weights(values);
  }
}

void Network::set_inputs(int sample, const std::vector<Array>& inputs) {
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    const TensorId id = graph_.inputs[i];
    const Array fitted = fit_to_input(inputs.at(i), graph_.tensors[id]);
    if (fitted.data.size() != slots_[id].stride) {
      fail("training needs samples of one size, but found both {} and {}", to_string(shape(id)),
           to_string(fitted.shape));
    }
    copy_bytes(slots_[id].values.data() + sample * slots_[id].stride, fitted.data.data(),
               fitted.data.size());
  }
}

void Network::point_at(const Node& node, int sample) {
  for (const auto* ids : {&node.inputs, &node.outputs}) {
    for (const TensorId id : *ids) {
      if (id != kAbsent && holds(id))
        inferred_.mutable_value(id).data = slots_[id].values.data() + sample * slots_[id].stride;
    }
  }
}

void Network::forward(int samples) {
  samples_ = samples;
  for (Step& step : steps_) {
    const Node& node = graph_.nodes[step.node];
    if (step.layer) {
      float* y = floats(node.outputs[0]);
      step.layer->forward(samples, floats(node.inputs[0]), floats(node.input(2)), y);
      if (node.activation() != Activation::NONE)
        apply_clamp(Clamp::of(node.activation()), y, slots_[node.outputs[0]].size * samples);
    }
    for (int sample = 0; sample < samples && !step.layer; ++sample) {
      point_at(node, sample);
      step.kernel();
    }
    for (const TensorId output : node.outputs) slots_[output].gradient_is_stale = true;
  }
  for (const TensorId id : results_) live_gradient(id);
}

void Network::backward(const std::function<void(NodeId)>& observe) {
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    if (!step->goes_backward) continue;
    const Node& node = graph_.nodes[step->node];
    const TensorId output = node.outputs[0];
    float* dy = live_gradient(output);
    if (step->layer && observe) observe(step->node);
    if (node.activation() != Activation::NONE) {
      gate_by_clamp(Clamp::of(node.activation()), floats(output), dy,
                    slots_[output].size * samples_);
    }
    if (step->layer) {
      step->layer->backward(samples_, floats(node.inputs[0]), dy,
                            {live_gradient(node.inputs[0]), live_gradient(node.inputs[1]),
                             live_gradient(node.input(2))});
    } else {
      backward_by_sample(*step);
    }
  }
}

void Network::backward_by_sample(const Step& step) {
  const Node& node = graph_.nodes[step.node];
  Gradients gradients;
  for (int sample = 0; sample < samples_; ++sample) {
    const auto collect = [&](const std::vector<TensorId>& ids, auto& pointers) {
      pointers.clear();
      for (const TensorId id : ids)
        pointers.push_back(live_gradient(id) ? gradient(id, sample).data() : nullptr);
    };
    collect(node.inputs, gradients.inputs);
    collect(node.outputs, gradients.outputs);
    point_at(node, sample);
    step.backward(gradients);
  }
}

std::vector<TensorId> layer_parameters(const Subgraph& graph) {
  std::vector<TensorId> parameters;
  for (const Node& node : graph.nodes) {
    if (!PatchLayer::is_layer(node) || !is_trainable(graph, node.inputs[1])) continue;
    for (const TensorId id : {node.inputs[1], node.input(2)}) {
      if (is_trainable(graph, id) && std::ranges::count(parameters, id) == 0)
        parameters.push_back(id);
    }
  }
  return parameters;
}

std::vector<TensorId> embedding_and_norm_parameters(const Subgraph& graph) {
  // A layer norm multiplies by an inverse root, and then by its scale, and adds its offset.
  constexpr int kMostOpsAfterRoot = 3;
  std::vector<int> ops_after_root(graph.tensors.size(), kMostOpsAfterRoot);
  std::vector<TensorId> parameters = layer_parameters(graph);
  const auto of_layers = std::ssize(parameters);
  const auto add = [&](TensorId id) {
    if (is_trainable(graph, id) && element_count(graph.tensors[id].shape) > 1 &&
        std::ranges::count(parameters, id) == 0)
      parameters.push_back(id);
  };
  for (const Node& node : graph.nodes) {
    if (node.op == Op::RSQRT) ops_after_root[node.outputs[0]] = 0;
    if (node.op == Op::GATHER && graph.tensors[node.inputs[0]].shape.size() == 2)
      add(node.inputs[0]);
    if (node.op != Op::MUL && node.op != Op::ADD && node.op != Op::SUB) continue;
    const int before = std::min(ops_after_root[node.inputs[0]], ops_after_root[node.inputs[1]]);
    if (before == kMostOpsAfterRoot) continue;
    ops_after_root[node.outputs[0]] = before + 1;
    for (const TensorId id : node.inputs) add(id);
  }
  return {parameters.begin() + of_layers, parameters.end()};
}

}  // namespace pare
