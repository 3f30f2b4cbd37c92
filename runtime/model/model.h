#pragma once

#include <climits>
#include <memory>
#include <string>
#include <vector>

#include "runtime/base/array.h"
#include "runtime/model/options.h"
#include "runtime/model/quantization.h"
#include "runtime/model/sparsity.h"

// In the <climits> of musl, Android and macOS it is a macro, and here it is an op.
#undef ARG_MAX
#include "schema/ops_generated.h"

// The one intermediate representation: a .tflite file as plain, copyable structs.
namespace pare {

using fb::Op;

// Indices into a subgraph's tensors and nodes.
using TensorId = int32_t;
using NodeId = int32_t;
// In place of an optional operand.
inline constexpr TensorId kAbsent = -1;

// Parts of a tensor that Pare does not use, and keeps so that saving does not lose them.
struct TensorExtras {
  struct VariantElement {
    Shape shape;
    DataType type;
    bool has_rank;
  };
  // A quantization scheme other than scale and zero point; `scheme` is its union tag.
  struct QuantizationDetails {
    uint8_t scheme = 0;
    Buffer custom;
    TensorId scales = kAbsent;
    TensorId zero_points = kAbsent;
    int32_t block = 0;
    // The shape of a block, or the quantized axes.
    std::vector<int32_t> axes;
  };
  std::vector<VariantElement> variant_elements;
  QuantizationDetails details;
};

struct Origin;

struct Tensor {
  std::string name;
  DataType type = DataType::kFloat32;
  // Always static: a dynamic dimension has its default size here.
  Shape shape;
  // Bit i is set if dimension i may change.
  uint32_t dynamic_axes = 0;
  Quantization quantization;
  // Null unless the tensor is a constant.
  Buffer data;
  // If set, `data` holds only the stored values.
  std::shared_ptr<const Sparsity> sparsity;
  // State that lasts from one run to the next.
  bool is_variable = false;
  bool has_rank = true;
  // Not in the file: see `number_shared_weights`.
  int32_t shared_number = 0;
  std::shared_ptr<const TensorExtras> extras;
  // Not in the file: how a constant follows from the variables of the model that was converted.
  std::shared_ptr<const Origin> origin;

  static Tensor constant(Array values, std::string name = "");

  bool is_constant() const { return !data.is_null(); }
  bool is_quantized() const { return !quantization.empty() && !is_float(type); }
  // The shape with kDynamic for each dimension that may change.
  Shape signature() const;
  // Whether the file leaves even the number of axes open, so that any shape will do.
  bool takes_any_shape() const { return !has_rank && shape.empty(); }
  // Dynamic dimensions get the default size 1.
  void set_signature(const Shape& signature);
  // A constant's dense values.
  Array values() const;
};

struct Node {
  Op op = Op::CUSTOM;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  Options options;
  std::string custom_name;
  Buffer custom_options;
  // As read from a file, which is written back unchanged. Reset it to 0 when the node or its
  // operands' types change, and the writer works out the lowest valid version.
  int32_t version = 0;
  std::vector<TensorId> intermediates;
  std::vector<uint8_t> mutated_inputs;
  int32_t debug_index = -1;
  // Set where the op alone does not say so: for a file's custom ops and calls, and for nodes that
  // keep state in an operand.
  bool may_change_state = false;

  // Whether running it does more than give its outputs, or gives others on each run. Such a node
  // is never removed, merged, folded or moved past another of its kind.
  bool has_side_effects() const;
  // kAbsent also where the list is too short.
  TensorId input(size_t index) const { return index < inputs.size() ? inputs[index] : kAbsent; }
  Activation activation() const { return options.activation().value_or(Activation::NONE); }
};

// Nodes are in an order in which they can run.
struct Subgraph {
  std::string name;
  std::vector<Tensor> tensors;
  std::vector<Node> nodes;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  int32_t debug_index = -1;

  TensorId add_tensor(Tensor tensor);
  // For each tensor, the node that writes it, or kAbsent.
  std::vector<NodeId> producers() const;
  // For each tensor, the nodes that read it, once per operand.
  std::vector<std::vector<NodeId>> consumers() const;
  // A node goes by the name of its first output.
  std::string name_of(const Node& node) const;
  // Such as "CONV_2D 'block1/Relu6'".
  std::string describe(const Node& node) const;
};

struct NamedTensor {
  std::string name;
  TensorId tensor = kAbsent;
};

struct Signature {
  std::string key;
  int32_t subgraph = 0;
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
};

struct Metadata {
  // Empty for an entry of the format's older, unnamed list.
  std::string name;
  Buffer data;
};

struct Model {
  // The first is the main graph. Options refer to the others by index.
  std::vector<Subgraph> subgraphs;
  std::vector<Signature> signatures;
  std::vector<Metadata> metadata;
  std::string description;
  // A zip archive of associated files, such as labels, that follows the flatbuffer.
  Buffer archive;
  // Other bytes that follow the flatbuffer, such as an NPU's bytecode, and their place in the file.
  Buffer appendix;
  size_t appendix_offset = 0;
  // If not empty, a part of the file that Pare could not read, and that saving would lose.
  std::string unread_part;

  Subgraph& main() { return subgraphs.front(); }
  const Subgraph& main() const { return subgraphs.front(); }
  // Null if there is no such entry.
  const Buffer* find_metadata(std::string_view name) const;
  void set_metadata(const std::string& name, Buffer data);
};

std::string name_of(Op op);
// The custom name for a custom op.
std::string op_name(const Node& node);

}  // namespace pare
