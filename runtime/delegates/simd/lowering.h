#pragma once

#include <functional>
#include <map>

#include "runtime/delegates/simd/program.h"
#include "runtime/delegates/simd/wiring.h"

namespace pare::simd {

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
  const Wiring& wiring() const { return wiring_; }
  const GraphView& graph() const { return wiring_.graph; }
  WeightCache& cache() const { return graph().cache_for(node_); }
  const OpContext& context() const { return graph().context(node_); }
  const Node& node() const { return *context().node; }
  const Kernels& kernels() const { return kernels_; }
  const CellKernels& kernels_for(const Image& image) const {
    return image.is_8bit ? kernels_.bytes : kernels_.floats;
  }
  Depth depth() const { return depth_; }
  Layer& layer(LayerId id) { return program_.layers[id]; }

  // Fails unless the tensor can be held in planes.
  Image image_of(TensorId tensor) const;
  Image output_image(size_t output = 0) const { return image_of(node().outputs[output]); }
  // The layer that holds a tensor, or an operand.
  LayerId layer_of(TensorId tensor);
  LayerId input(size_t operand) { return layer_of(node().inputs[operand]); }
  // The same, if this region computes the operand and only the node reads it. Otherwise null.
  Layer* private_input(size_t operand);
  // Whether the region has read or computed the tensor already. A fusion may then go back to it:
  // layers that it leaves without a reader never run.
  bool holds(TensorId tensor) const { return layers_.contains(tensor); }
  // A constant that holds this image once, or once for each sample.
  LayerId constant_layer(TensorId tensor, const Image& image);
  LayerId add(Layer layer);
  // The same as `make()`, which is called only once for each key.
  LayerId add_once(const std::array<int32_t, 2>& key, const std::function<LayerId()>& make);
  // Makes a layer hold one of the node's outputs.
  void set_output(LayerId layer, std::string kernel, size_t output = 0);
  void set_why_dense(std::string reason) { remarks_[node_].why_dense = std::move(reason); }

  // The windows with the zero padding that made `source`, which then becomes that padding's input.
  Sweep sweep_through_padding(LayerId& source, const Window& height, const Window& width);
  // For what kernels read beside an image under this window. Fails if it is too large.
  void leave_room_for(const Sweep& sweep);
  // A layer with one input whose rows follow the sweep. `cycles` are for one vector.
  Layer sweeping_layer(LayerId source, const Sweep& sweep, int32_t channels, double cycles);
  // Puts each tap of a window into planes of its own.
  // With `grid`, the layer of a hybrid layer's grid, padding holds that grid's zero.
  LayerId unfold(LayerId source, Sweep sweep, std::optional<LayerId> grid = std::nullopt);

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
  std::map<std::array<int32_t, 2>, LayerId> shared_layers_;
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
void lower_depthwise(Lowering& lowering, const Geometry& geometry);
void lower_transposed_convolution(Lowering& lowering);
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
void lower_conversion(Lowering& lowering);
void lower_channel_sum(Lowering& lowering);
void lower_elementwise(Lowering& lowering);
// These lower an elementwise node together with earlier ones, or give false.
bool lower_as_lookup(Lowering& lowering);
bool lower_as_normalization(Lowering& lowering);

bool is_elementwise(Op op);
// A MEAN or SUM over the last axis alone, which it keeps.
bool sums_channels(const OpContext& context);

}  // namespace pare::simd
