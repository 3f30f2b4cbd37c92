#pragma once

#include <map>

#include "runtime/delegates/simd/program.h"
#include "runtime/interpreter/delegate.h"

namespace pare::simd {

// Who reads and writes a graph's tensors.
class Wiring {
 public:
  explicit Wiring(const GraphView& view);

  const GraphView& graph;
  const std::vector<NodeId> producers;
  const std::vector<std::vector<NodeId>> consumers;

  bool is_output(TensorId tensor) const { return is_output_[tensor]; }
  // Splits nodes into groups that pass tensors to each other. Each keeps the order given.
  std::vector<std::vector<NodeId>> regions_of(std::span<const NodeId> nodes) const;

 private:
  std::vector<bool> is_output_;
};

struct Product;

// Turns the nodes of one region into a program.
class Lowering {
 public:
  // How much of the work is done: weights are not read, are read, or are packed.
  enum class Depth { kCheck, kEstimate, kPack };
  struct Remark {
    std::string kernel;
    std::string why_dense;
  };

  // Fails with the reason if a node cannot be lowered.
  Lowering(const Wiring& wiring, const Kernels& kernels, std::span<const NodeId> nodes,
           Depth depth);

  // Has the program write a tensor to its place outside the region.
  void add_output(TensorId tensor);
  Program& program() { return program_; }
  const Remark& remark(NodeId node) const { return remarks_.at(node); }

  // The rest is for the functions that lower one node, which is "the node".
  const GraphView& graph() const { return wiring_.graph; }
  const OpContext& context() const { return graph().context(node_); }
  const Node& node() const { return *context().node; }
  const Kernels& kernels() const { return kernels_; }
  const CellKernels& kernels_for(const Image& image) const {
    return image.is_8bit ? kernels_.bytes : kernels_.floats;
  }
  Depth depth() const { return depth_; }
  Layer& layer(LayerId id) { return program_.layers[id]; }

  // Fails unless the tensor can be held in planes.
  Image image_of(const Value& value) const;
  // The layer that holds an operand.
  LayerId input(size_t operand);
  // The same, if this region computes the operand and only the node reads it. Otherwise null.
  Layer* private_input(size_t operand);
  LayerId add(Layer layer);
  // Makes a layer hold one of the node's outputs.
  void set_output(LayerId layer, std::string kernel, size_t output = 0);
  void set_why_dense(std::string reason) { remarks_[node_].why_dense = std::move(reason); }

  // The windows with the zero padding that made `source`, which then becomes that padding's input.
  Sweep sweep_through_padding(LayerId& source, const Window& height, const Window& width);
  // A layer with one input whose rows follow the sweep. `cycles` are for one vector.
  Layer sweeping_layer(LayerId source, const Sweep& sweep, int32_t channels, double cycles);
  // Puts each tap of a window into planes of its own.
  LayerId unfold(LayerId source, const Window& height, const Window& width);

  // The node's weights for images of this size. Steps of an unrolled RNN get the same, so that they
  // are packed once and stay in the cache.
  std::shared_ptr<Product>& shared_product(int32_t pixels);

  // Cycles for a pass over an image, at `each` per vector.
  double cycles_for(const Image& image, double each) const;

 private:
  bool is_flat(NodeId node) const;

  const Wiring& wiring_;
  const Kernels& kernels_;
  Depth depth_;
  // Whether the batch becomes the rows of one image, as it can if each sample is one pixel.
  bool folds_batch_;
  NodeId node_ = kAbsent;
  Program program_;
  std::map<TensorId, LayerId> layers_;
  std::map<NodeId, Remark> remarks_;
  std::map<std::array<int32_t, 5>, std::shared_ptr<Product>> products_;
};

// The byte that stands for zero in an 8-bit tensor's cells.
int32_t zero_byte(const Value& value);
// The cell that stands for zero.
Cell zero_cell(const Value& value);
// For a tensor that is written under a fused activation.
Finish finish_of(const Value& output, Activation activation);
// Cycles to take a tensor into planes, or out of them.
double conversion_cycles(const Value& value);

// Each of these lowers the node, or fails with the reason.
void lower_convolution(Lowering& lowering);
void lower_fully_connected(Lowering& lowering);
void lower_pooling(Lowering& lowering);
void lower_mean(Lowering& lowering);
void lower_resize(Lowering& lowering);
void lower_concatenation(Lowering& lowering);
void lower_split(Lowering& lowering);
void lower_slice(Lowering& lowering);
void lower_pad(Lowering& lowering);
void lower_reshape(Lowering& lowering);
void lower_fake_quant(Lowering& lowering);
void lower_elementwise(Lowering& lowering);
bool is_elementwise(Op op);

}  // namespace pare::simd
