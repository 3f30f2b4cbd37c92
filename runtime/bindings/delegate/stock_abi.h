#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// The public C structs through which stock LiteRT talks to a delegate, as far as Pare uses them.
// Only order and types are stock's. They have grown at their ends alone since TensorFlow 2.2.
namespace pare::stock {

enum class Status : int { kOk = 0, kError = 1 };

// A count, and then that many values. Stock frees the ones that it is given with `free`.
template <typename T>
struct List {
  int size;

  std::span<const T> items() const {
    return {reinterpret_cast<const T*>(this + 1), static_cast<size_t>(size)};
  }
};
using IntList = List<int>;

enum class Memory : int { kNone = 0, kConstant = 1, kArena = 2, kDynamic = 4 };
enum class Scheme : int { kNone = 0, kAffine = 1 };

struct AffineQuantization {
  const List<float>* scales;
  const IntList* zero_points;
  int32_t axis;
};

struct SparseLevel {
  int is_compressed;
  int dense_size;
  const IntList* segments;
  const IntList* indices;
};

struct Sparsity {
  const IntList* order;
  const IntList* blocked_axes;
  const SparseLevel* levels;
  int level_count;
};

struct Delegate;
// The `buffer_handle` of a tensor that is in ordinary memory.
inline constexpr int kNoBuffer = -1;

// Stock keeps these in an array, so the size must be right too. `require_known_layout` checks it.
struct Tensor {
  int type;
  void* data;
  const IntList* shape;
  float first_scale;
  int32_t first_zero_point;
  Memory memory;
  size_t bytes;
  const void* file;
  const char* name;
  Delegate* delegate;
  int buffer_handle;
  bool is_stale;
  bool is_variable;
  struct {
    Scheme scheme;
    const void* parameters;
  } quantization;
  const Sparsity* sparsity;
  // Null or empty if no size may change.
  const IntList* signature;
};

struct Node {
  const IntList* inputs;
  const IntList* outputs;
  const IntList* intermediates;
  const IntList* temporaries;
  // What the registration's `init` returned.
  void* kernel;
  // A struct of the op's own: see stock_ops.cc.
  const void* options;
};

// Zeros in place of the fields that Pare does not set, and of those that later releases will add.
using SpareFields = std::array<void*, 16>;

struct Context;

struct Registration {
  void* (*init)(Context*, const char* partition, size_t);
  void (*free)(Context*, void* kernel);
  Status (*prepare)(Context*, Node*);
  Status (*invoke)(Context*, Node*);
  const void* profiling_name;
  int32_t op;
  const char* custom_name;
  int version;
  SpareFields spare;
};

// Nodes that stock has made into one, with the tensors that cross its edge.
struct Partition {
  Delegate* delegate;
  const IntList* nodes;
  const IntList* inputs;
  const IntList* outputs;
};

// One subgraph.
struct Context {
  size_t tensor_count;
  Status (*get_plan)(Context*, const IntList** nodes);
  Tensor* tensors;
  void* subgraph;
  Status (*resize_tensor)(Context*, Tensor*, IntList* shape);
  void (*report_error)(Context*, const char* format, ...);
  const void* add_tensors;
  Status (*get_node)(Context*, int number, const Node**, const Registration**);
  Status (*replace_nodes)(Context*, Registration, const IntList* nodes, Delegate*);
  // What the app gave its interpreter, or -1.
  int threads;
  std::array<const void*, 9> not_used;
  Status (*preview_partitions)(Context*, const IntList* nodes, const Partition** all, int* count);
};

// With this flag, a resize keeps the kernels, and a graph may have sizes that depend on the data.
inline constexpr int64_t kAllowsDynamicTensors = 1;

struct Delegate {
  void* owner;
  Status (*prepare)(Context*, Delegate*);
  std::array<const void*, 3> buffer_functions;
  int64_t flags;
  SpareFields spare;
};

}  // namespace pare::stock
