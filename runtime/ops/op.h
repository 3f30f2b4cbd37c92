#pragma once

#include <functional>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/model/model.h"

// The contract between ops and those who run them: the interpreter and constant folding.
namespace pare {

// An element of a shape-like operand that is not known during conversion.
inline constexpr int64_t kUnknown = std::numeric_limits<int32_t>::min();

// A tensor as an op sees it.
struct Value {
  DataType type = DataType::kFloat32;
  // During conversion it may hold kDynamic. Kernels only ever see static input shapes.
  Shape shape;
  const Quantization* quantization = nullptr;
  // Before a run, null unless the values are known already. Kernels must read it anew on each run.
  std::byte* data = nullptr;
  // During conversion: `data` holds kUnknown in places, as SHAPE of a dynamic tensor does.
  bool partial = false;
  // State that an op may change in place, and that lasts between runs.
  bool is_variable = false;
  // Backs `data` for a tensor outside the arena.
  AlignedBytes storage;

  // `tensor` must outlive the result.
  static Value describing(const Tensor& tensor, Shape shape) {
    return {.type = tensor.type,
            .shape = std::move(shape),
            .quantization = &tensor.quantization,
            .is_variable = tensor.is_variable};
  }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
  int rank() const { return rank_of(shape); }
  int32_t dim(int axis) const { return shape[normalize_axis(axis, rank())]; }
  int64_t size() const { return element_count(shape); }
  size_t bytes() const { return byte_count(type, shape); }

  bool is_quantized() const { return is_8bit(type) && !quantization->empty(); }
  // The same, or quantized to 16 bits, which only the reference kernels take.
  bool has_scale() const {
    return is_quantized() || (type == DataType::kInt16 && !quantization->empty());
  }
  // For a tensor that must be quantized per tensor; they fail otherwise.
  float scale() const;
  int32_t zero_point() const;

  // Points `data` at enough storage for `shape`; the values are not kept.
  void allocate();
  // Points `data` at constant bytes, which must outlive their use.
  void view(const Buffer& bytes);
  // Takes the bytes of `source`. If `resizable`, also its shape, with storage of its own.
  void assign(const Value& source, bool resizable);
  // A copy of the values.
  Array to_array() const;
};

// How WHILE and IF run another subgraph. Each runner has tensors of its own.
class SubgraphRunner {
 public:
  virtual ~SubgraphRunner() = default;
  // Makes the subgraph ready for inputs of these types and shapes; cheap if it already is.
  virtual void fit_inputs(std::span<Value* const> inputs) = 0;
  virtual std::span<Value* const> inputs() = 0;
  // Shapes that depend on the data hold kDynamic from `fit_inputs` until `run`.
  virtual std::span<Value* const> outputs() = 0;
  virtual bool has_static_outputs() const = 0;
  // Whether an input's values matter. Inputs keep their values until they are fitted to new shapes.
  virtual bool reads(size_t input) const = 0;
  virtual void run() = 0;
};

class Resources;

struct OpContext {
  const Node* node = nullptr;
  // Null for an absent operand.
  std::vector<Value*> inputs;
  // On entry to `infer`, each has its declared type and quantization.
  std::vector<Value*> outputs;
  // Gives this node's runner for a subgraph index. Unset during conversion.
  std::function<SubgraphRunner&(int32_t)> subgraph;
  // The node's own graph, for tensors that it needs beside its operands. Null during conversion.
  const Subgraph* graph = nullptr;
  // The interpreter's variables and tables. Null during conversion.
  Resources* resources = nullptr;

  // These fail for a missing operand.
  const Value& in(size_t index = 0) const;
  Value& out(size_t index = 0) const;
  const Value* optional_in(size_t index) const {
    return index < inputs.size() ? inputs[index] : nullptr;
  }

  template <typename Table>
  const Table& options() const {
    return node->options.as<Table>();
  }

  // The values of an int32 or int64 operand; they fail if those are not known yet.
  std::vector<int64_t> ints(size_t index) const;
  int64_t int_scalar(size_t index) const;
  // The same, with kUnknown for each value that is not known yet.
  std::vector<int64_t> partial_ints(size_t index) const;
  // An operand that holds a shape, with kDynamic for each size that is not known yet.
  Shape shape_operand(size_t index) const;

  void set_output(DataType type, Shape shape, size_t index = 0) const;
};

// Runs a node. It allocates nothing, unless an output's shape was still dynamic after `infer`.
using Kernel = std::function<void()>;

template <typename... Indices>
constexpr uint32_t operands(Indices... indices) {
  return ((1U << indices) | ...);
}

struct OpDef {
  Op op;
  // Checks the operands, and sets each output's type and shape.
  std::function<void(const OpContext&)> infer;
  // Precomputes what it can. The context has been through `infer`, and outlives the kernel.
  std::function<Kernel(const OpContext&)> prepare;
  // The operands whose values `infer` or `prepare` reads. If one is not a constant, both are called
  // again on each run.
  uint32_t read_early = 0;
  std::string_view custom_name = {};
};

// Checks for `infer`. `what` names the operand in the message.
void require_rank(const Value& value, int rank, std::string_view what);
void require_type(const Value& value, DataType type, std::string_view what);
void require_index_type(const Value& value, std::string_view what);
// One scale, or one for each channel of its inferred shape.
void require_scales(const Value& value);
// For an op that moves stored values, which is right only if they mean the same on both sides.
void require_same_grid(const Value& input, const Value& output);

// For a backend whose MEAN is a global average pooling.
void require_spatial_mean(const OpContext& context);

// Fills a tensor with the stored value that stands for zero.
void fill_with_zero(const Value& value);

// The `infer` of an op whose output is like its first input.
void infer_like_input(const OpContext& context);
// The `prepare` of an op whose output holds the bytes of its first input.
Kernel prepare_copy(const OpContext& context);

// Element `index` of an int32 or int64 tensor.
inline int64_t index_at(const Value& value, int64_t index) {
  return value.type == DataType::kInt32 ? value.as<int32_t>()[index] : value.as<int64_t>()[index];
}
inline void set_index(const Value& value, int64_t index, int64_t number) {
  if (value.type == DataType::kInt32) {
    value.as<int32_t>()[index] = static_cast<int32_t>(number);
  } else {
    value.as<int64_t>()[index] = number;
  }
}

}  // namespace pare
