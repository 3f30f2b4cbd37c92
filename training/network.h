#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/interpreter/inferred_graph.h"
#include "runtime/ops/resources.h"
#include "training/gradients/gradient.h"
#include "training/gradients/layer_pass.h"

namespace pare {

// Runs a float graph forward and backward on one thread, for several samples at a time. The graph
// itself keeps a batch of 1: each tensor holds its samples one after another.
class Network {
 public:
  struct Plan {
    std::vector<Shape> input_shapes;
    // Only what these depend on is run.
    std::vector<TensorId> results;
    // Constants whose gradients are wanted.
    std::vector<TensorId> parameters;
    // The network takes fewer at a time if they would not stay in the cache.
    int most_samples = 1;
  };

  // `graph` must outlive this. Fails, naming them all, if ops between a parameter and a result
  // have no gradient.
  Network(const Subgraph& graph, const Plan& plan);

  int capacity() const { return capacity_; }
  const Shape& shape(TensorId id) const { return inferred_.value(id).shape; }
  // Whether the tensor is an input or is computed.
  bool holds(TensorId id) const { return slots_[id].stride > 0; }

  // `values` must stay in place, and be set again when they change.
  void set_parameter(TensorId id, const float* values);
  void set_inputs(int sample, const std::vector<Array>& inputs);
  // Also zeroes the gradients of the results.
  void forward(int samples);
  // Call it once the gradients of the results are written. Adds to those of the parameters.
  // `observe` sees each layer's node while its output's gradient is that after the activation.
  void backward(const std::function<void(NodeId)>& observe = {});

  std::span<const float> values(TensorId id, int sample) const;
  // Empty for a tensor that no parameter changes. A parameter has one for all samples.
  std::span<float> gradient(TensorId id, int sample = 0) const;

 private:
  struct Slot {
    int64_t size = 0;
    // Bytes from one sample to the next; 0 for a constant.
    size_t stride = 0;
    bool needs_gradient = false;
    bool gradient_is_stale = false;
    AlignedBytes values;
    AlignedBytes gradient;
  };
  struct Step {
    NodeId node;
    std::optional<LayerPass> layer;
    Kernel kernel;
    bool goes_backward = false;
    Backward backward;
  };

  void add_steps(const std::vector<TensorId>& results);
  void add_step(NodeId id, std::vector<std::string>& without_gradient);
  bool runs_as_layer(const Node& node) const;
  void allocate(int most_samples);
  void point_at(const Node& node, int sample);
  float* floats(TensorId id) const;
  // Zeroed on the first call after `forward`, which is when it is about to be in the cache anyway.
  float* live_gradient(TensorId id);
  void backward_by_sample(const Step& step);

  const Subgraph& graph_;
  std::vector<OpDef> custom_ops_;
  Resources resources_;
  InferredGraph inferred_;
  std::vector<TensorId> results_;
  std::vector<Slot> slots_;
  std::vector<Step> steps_;
  int capacity_ = 1;
  int samples_ = 0;
};

// The float32 weights and biases of the graph's convolutions and dense layers.
std::vector<TensorId> layer_parameters(const Subgraph& graph);
// Its other learnt float32 constants: embedding tables, and the scales and offsets of layer norms.
std::vector<TensorId> embedding_and_norm_parameters(const Subgraph& graph);

}  // namespace pare
