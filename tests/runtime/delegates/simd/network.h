#pragma once

#include <functional>
#include <random>

#include "runtime/interpreter/interpreter.h"

namespace pare::testing {

struct Zeros {
  double share = 0;
  // Output channels by input channels.
  int32_t rows = 1;
  int32_t columns = 1;
};

struct Slide {
  int32_t height = 1;
  int32_t width = 1;
  int32_t stride = 1;
  Padding padding = Padding::SAME;
  int32_t dilation = 1;
};

// Builds a graph of one type, with scales that keep 8-bit results spread over their range. It needs
// only the runtime, so that these tests cross-build without the converter.
class Network {
 public:
  explicit Network(DataType type) : type_(type) {}

  bool is_float() const { return type_ == DataType::kFloat32; }
  const Shape& shape(TensorId tensor) const { return graph_.tensors[tensor].shape; }
  Tensor& tensor(TensorId id) { return graph_.tensors[id]; }

  TensorId input(const Shape& shape);
  TensorId constant(const Shape& shape);
  TensorId scalar(float value);
  TensorId ints(const Shape& shape, std::vector<int32_t> values);
  // A node whose output has a grid of its own, or that of its first input.
  TensorId compute(Op op, std::vector<TensorId> inputs, Options options = {});
  TensorId move(Op op, std::vector<TensorId> inputs, Options options = {});
  std::vector<TensorId> split(TensorId x, int32_t count);

  TensorId conv(TensorId x, int32_t channels, Slide slide = {}, Zeros zeros = {},
                Activation activation = Activation::NONE);
  TensorId depthwise(TensorId x, Slide slide, int32_t multiplier = 1,
                     Activation activation = Activation::NONE);
  // A CONV_2D with one group for each channel.
  TensorId grouped(TensorId x, Slide slide);
  TensorId transposed_conv(TensorId x, const Shape& output, Slide slide);
  TensorId dense(TensorId x, int32_t depth, int32_t channels, Zeros zeros = {});
  // Over the last axis, which keeps the others.
  TensorId project(TensorId x, int32_t channels, Zeros zeros = {});
  TensorId reshape(TensorId x, const Shape& shape);
  TensorId transpose(TensorId x, const std::vector<int32_t>& axes);
  TensorId over_channels(Op op, TensorId x);
  TensorId pool(Op op, TensorId x, Slide slide);
  TensorId mean(TensorId x, bool keep_dims);
  TensorId pad(TensorId x, std::vector<int32_t> amounts);
  TensorId concat(std::vector<TensorId> parts);

  // Later float layers store their weights as int8. Those with a scale per channel round their
  // inputs asymmetrically, as TensorFlow's converter has them do.
  void use_hybrid_weights(bool per_channel = false) {
    hybrid_ = true;
    per_channel_ = per_channel;
  }
  std::shared_ptr<const Model> model(std::vector<TensorId> outputs) const;

 private:
  Tensor activation_tensor(const Shape& shape);
  std::vector<TensorId> add_node(Node node, const Tensor& like, int32_t outputs);
  TensorId layer(Op op, TensorId x, const Shape& weights, Zeros zeros, Options options,
                 const Shape& transposed_output = {});

  DataType type_;
  bool hybrid_ = false;
  bool per_channel_ = false;
  Subgraph graph_;
  std::minstd_rand random_;
};

// The outputs for seeded inputs.
std::vector<Array> run(Interpreter& interpreter);
InterpreterOptions on_xnnpack();
InterpreterOptions on_simd(const std::string& instruction_set = "", int threads = 1);
double largest_difference(const std::vector<Array>& a, const std::vector<Array>& b);

// On each instruction set: all nodes run on the simd backend and agree with the reference, 8-bit
// values within `steps` and floats within `steps` * 2e-5. Returns the nodes' kernels on the best
// set.
std::vector<std::string> check(const std::shared_ptr<const Model>& model, double steps = 1,
                               int threads = 1);

// The same for XNNPACK.
void check_on_xnnpack(const std::shared_ptr<const Model>& model, double steps = 1);

// Calls `test` with a new network of each type.
void for_each_type(const std::function<void(Network&)>& test);

}  // namespace pare::testing
