// TFLite Micro's arena has tensors and scratch at its head, which are planned by lifetime, and all
// that lasts at its tail. The sizes of its structs were measured on x86-64.
#include "graph/targets/micro/arena.h"

#include "graph/targets/outline.h"
#include "graph/targets/table.h"
#include "runtime/base/limits.h"
#include "runtime/interpreter/arena_planner.h"
#include "runtime/ops/custom_options.h"
#include "runtime/ops/lstm.h"

namespace pare {
namespace {

constexpr size_t kAlignment = 16;

// In the tail.
constexpr size_t kInterpreterBytes = 496;
constexpr size_t kSubgraphBytes = 24;
constexpr size_t kNodeBytes = 64;
constexpr size_t kTensorBytes = 24;
constexpr size_t kScratchHandleBytes = 8;
constexpr size_t kVariableBytes = 48;
// The full description that an input or an output keeps, and that a kernel borrows as it prepares.
constexpr size_t kFullTensorBytes = 72;
constexpr size_t kGridBytes = 32;
// Two tables of 513 int16 values.
constexpr size_t kSoftmaxTableBytes = 2080;

// Only while the model loads.
constexpr size_t kRecordBytes = 32;
constexpr size_t kPlannerBytes = 40;
constexpr size_t kRequestBytes = 16;
constexpr size_t kSpareRequests = 12;

size_t aligned(size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }
size_t count_in(const Tensor& tensor) { return static_cast<size_t>(element_count(tensor.shape)); }
size_t bytes_of(const Tensor& tensor) {
  return count_in(tensor) * std::max<size_t>(size_of(tensor.type), 1);
}

size_t description_bytes(const Tensor& tensor) {
  const size_t channels = tensor.quantization.scales.size();
  return kFullTensorBytes + (channels > 0 ? kGridBytes + sizeof(int32_t) * (channels - 1) : 0);
}

std::vector<size_t> detection_scratch(const NodeFacts& f) {
  require(f.rank(1) == 3, "the scores of a detector must have three axes");
  const CustomOptions options(f.node);
  const auto most = static_cast<size_t>(std::max(options.integer("max_detections"), 0));
  const auto classes = static_cast<size_t>(std::max(options.integer("num_classes"), 0));
  const auto boxes = static_cast<size_t>(f.in(1).shape[1]);
  const size_t row = boxes * sizeof(float);
  return {boxes,
          4 * row,
          bytes_of(f.in(1)),
          row,
          row,
          row,
          most * row,
          most * row,
          most * row,
          std::max(classes, most) * row,
          std::min(boxes, most) * row};
}

// What a node needs only as it runs.
std::vector<size_t> scratch_of(const NodeFacts& f) {
  using enum Op;
  constexpr size_t kWord = sizeof(int32_t);

  switch (f.node.op) {
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case FULLY_CONNECTED:
      if (f.in(1).type != DataType::kInt4) return {};
      return {count_in(f.in(1))};
    case TRANSPOSE_CONV:
      if (is_float(f.out().type)) return {};
      return {bytes_of(f.out()) * kWord};
    case MEAN:
    case SUM:
      if (!is_float(f.out().type))
        return {count_in(f.out()) * kWord, f.rank() * kWord, count_in(f.in(1)) * kWord};
      [[fallthrough]];
    case REDUCE_MAX:
    case REDUCE_MIN:
    case REDUCE_ALL:
      return {f.rank() * kWord, count_in(f.in(1)) * kWord};
    case MIRROR_PAD:
      return {f.rank() * kWord, f.rank() * kWord};
    case ADD_N:
      return {f.node.inputs.size() * sizeof(int64_t)};
    case UNIDIRECTIONAL_SEQUENCE_LSTM:
      return std::vector(4, bytes_of(f.in(lstm::kCellState)));
    case SVDF: {
      const size_t filtered = kWord * f.in(0).shape.at(0) * f.in(1).shape.at(0);
      if (is_float(f.out().type)) return {filtered};
      return {filtered, count_in(f.out()) * kWord};
    }
    case CUSTOM:
      return detection_scratch(f);
    default:
      return {};
  }
}

// What a node keeps beyond its op's fixed share.
size_t lasting_bytes(const NodeFacts& f) {
  using enum Op;
  const auto multipliers = [&] {
    const Shape& shape = f.out().shape;
    return 2 * aligned(sizeof(int32_t) * (shape.empty() ? 1 : shape.back()));
  };
  const auto transposed = [&](bool is_needed, size_t operand) {
    constexpr size_t kHeaderBytes = 64;
    return is_needed ? kHeaderBytes + aligned(bytes_of(f.in(operand))) : 0;
  };
  switch (f.node.op) {
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case TRANSPOSE_CONV:
      return multipliers();
    case FULLY_CONNECTED:
      return f.in(1).quantization.per_channel() ? multipliers() : 0;
    case SOFTMAX:
      return f.in(0).type == DataType::kInt16 ? kSoftmaxTableBytes : 0;
    case BATCH_MATMUL: {
      const auto& o = f.options<fb::BatchMatMulOptions>();
      return transposed(o.transpose_a(), 0) + transposed(!o.transpose_b(), 1);
    }
    default:
      return 0;
  }
}

// What a node borrows as it prepares. Some kernels ask for their operands twice.
size_t borrowed_bytes(const NodeFacts& f) {
  using enum Op;
  constexpr std::array kAskTwice = {CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, MEAN,
                                    SUM,     REDUCE_MAX,        REDUCE_MIN,     REDUCE_ALL};
  size_t bytes = 0;
  for (const Tensor* tensor : f.tensors()) bytes += description_bytes(*tensor);
  return std::ranges::count(kAskTwice, f.node.op) > 0 ? 2 * bytes : bytes;
}

// Follows the nodes in the order in which they run, through loops and branches.
class Timeline {
 public:
  explicit Timeline(const Model& model) : model_(model) {
    for (const Subgraph& graph : model.subgraphs) {
      std::vector<Lifetime>& lives = tensors_.emplace_back();
      for (const Tensor& tensor : graph.tensors) {
        const bool is_planned = !tensor.is_constant() && !tensor.is_variable;
        lives.push_back({is_planned ? bytes_of(tensor) : 0, kNever, kNever});
      }
    }
    visit(0, 0);
  }

  // In the order in which Micro adds them to its plan.
  std::vector<Lifetime> buffers() const {
    std::vector<Lifetime> all;
    for (const std::vector<Lifetime>& lives : tensors_)
      all.insert(all.end(), lives.begin(), lives.end());
    std::erase_if(all, [](const Lifetime& life) { return life.bytes == 0; });
    all.insert(all.end(), scratch_.begin(), scratch_.end());
    return all;
  }

 private:
  // Tensors that nothing uses still get memory, all at this time.
  static constexpr int kNever = 0;

  void touch(int32_t graph, const std::vector<TensorId>& ids) {
    for (const TensorId id : ids) {
      if (id == kAbsent) continue;
      Lifetime& life = tensors_[graph][id];
      if (life.first == kNever) life.first = now_;
      life.last = now_;
    }
  }

  void visit(int32_t index, int depth) {
    require(depth <= limits::kNesting && std::cmp_less(now_, limits::kNodes),
            "loops and branches nest too deeply");
    const Subgraph& graph = model_.subgraphs[index];
    ++now_;
    touch(index, graph.inputs);
    for (const Node& node : graph.nodes) {
      ++now_;
      touch(index, node.outputs);
      for (const int32_t callee : callees_of(node)) visit(callee, depth + 1);
      touch(index, node.inputs);
      touch(index, node.outputs);
      for (const size_t bytes : scratch_of({graph, node})) scratch_.push_back({bytes, now_, now_});
    }
    touch(index, graph.outputs);
  }

  const Model& model_;
  std::vector<std::vector<Lifetime>> tensors_;
  std::vector<Lifetime> scratch_;
  int now_ = kNever;
};

// Pare's planner places buffers as Micro's does, but aligns them more widely, and among equals
// starts with the first.
size_t head_bytes(std::vector<Lifetime> buffers) {
  constexpr size_t kWidening = AlignedBytes::kAlignment / kAlignment;
  for (Lifetime& buffer : buffers) buffer.bytes = aligned(buffer.bytes) * kWidening;
  std::ranges::reverse(buffers);
  return plan_arena(buffers).bytes / kWidening;
}

// Each variable is set aside once, by the first node that assigns to it.
size_t variable_bytes(const Model& model) {
  std::map<std::string, size_t> sizes;
  for (const Subgraph& graph : model.subgraphs) {
    const std::vector<NodeId> producers = graph.producers();
    for (const Node& node : graph.nodes) {
      if (node.op != Op::ASSIGN_VARIABLE) continue;
      const NodeFacts f{graph, node};
      const NodeId handle = f.has(0) ? producers[node.inputs[0]] : kAbsent;
      const std::string key =
          handle != kAbsent ? graph.nodes[handle].options.bytes() : graph.name + f.in(0).name;
      sizes[key] = std::max(sizes[key], kVariableBytes + aligned(bytes_of(f.in(1))));
    }
  }
  size_t total = 0;
  for (const auto& [key, bytes] : sizes) total += bytes;
  return total;
}

}  // namespace

std::optional<Arena> micro_arena(const Model& model) {
  size_t tail = kInterpreterBytes + variable_bytes(model);
  size_t records = 0;
  size_t requests = kSpareRequests;
  size_t preparing = 0;
  for (const Subgraph& graph : model.subgraphs) {
    tail += kSubgraphBytes + kTensorBytes * graph.tensors.size();
    records += graph.tensors.size();
    for (const Tensor& tensor : graph.tensors)
      tail += tensor.is_variable ? aligned(bytes_of(tensor)) : 0;
    for (const Node& node : graph.nodes) {
      if (node.op == Op::CUSTOM && node.custom_name != kDetectionPostProcess) return std::nullopt;
      const NodeFacts f{graph, node};
      const size_t scratch = scratch_of(f).size();
      tail += kNodeBytes + micro_bytes_per_node(node.op) + lasting_bytes(f) +
              kScratchHandleBytes * scratch;
      records += scratch;
      requests += scratch;

      preparing = std::max(preparing, borrowed_bytes(f));
    }
  }
  size_t ends = 0;
  for (const auto* ids : {&model.main().inputs, &model.main().outputs}) {
    for (const TensorId id : *ids) ends += description_bytes(model.main().tensors[id]);
  }
  const std::vector<Lifetime> buffers = Timeline(model).buffers();
  const size_t planning = kRecordBytes * records + kPlannerBytes * buffers.size() +
                          sizeof(int64_t) * model.subgraphs.size() + kAlignment;
  const size_t used = aligned(tail + ends + head_bytes(buffers));
  const size_t loading = aligned(tail + kRequestBytes * requests + std::max(planning, preparing));
  return Arena{.used = used, .needed = std::max(used, loading)};
}

}  // namespace pare
