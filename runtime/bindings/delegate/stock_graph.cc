#include "runtime/bindings/delegate/stock_graph.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/base/limits.h"
#include "runtime/bindings/delegate/stock_ops.h"

namespace pare::stock {
namespace {

template <typename T>
std::vector<T> copy_of(const List<T>* list) {
  if (!list) return {};
  return {list->items().begin(), list->items().end()};
}

// If the struct has another size, fields of all tensors but the first are read from wrong places.
// Fields that have few possible values show it before any pointer is followed.
void require_known_layout(std::span<const Tensor> tensors) {
  const auto is_enum = [](auto value) {
    constexpr unsigned kMostValues = 64;  // the longest, that of types, has 24
    return static_cast<unsigned>(value) < kMostValues;
  };
  const auto has_marks = [&](const Tensor& tensor) {
    return is_enum(tensor.type) && is_enum(tensor.memory) && is_enum(tensor.quantization.scheme) &&
           (tensor.buffer_handle == kNoBuffer || tensor.delegate != nullptr);
  };
  const auto has_its_size = [](const Tensor& tensor) {
    if (type_of_number(tensor.type) != DataType::kFloat32 || tensor.memory != Memory::kConstant)
      return true;
    return tensor.shape &&
           (tensor.sparsity || tensor.bytes >= byte_count(DataType::kFloat32, shape_of(tensor)));
  };
  require(std::ranges::all_of(tensors, has_marks) && std::ranges::all_of(tensors, has_its_size),
          "this build of LiteRT lays its tensors out in a way that Pare does not know");
}

Quantization quantization_of(const AffineQuantization& source) {
  const std::vector<int> zero_points = copy_of(source.zero_points);
  Quantization result{.scales = copy_of(source.scales),
                      .zero_points = {zero_points.begin(), zero_points.end()},
                      .axis = source.axis};
  // Later releases keep one zero point where all are the same.
  if (zero_points.size() == 1) result.zero_points.resize(result.scales.size(), zero_points[0]);
  return result;
}

pare::Sparsity sparsity_of(const Sparsity& source) {
  pare::Sparsity result{.order = copy_of(source.order),
                        .blocked_axes = copy_of(source.blocked_axes)};
  for (const SparseLevel& level : std::span(source.levels, source.level_count)) {
    result.levels.push_back({.compressed = level.is_compressed != 0,
                             .dense_size = level.dense_size,
                             .segments = copy_of(level.segments),
                             .indices = copy_of(level.indices)});
  }
  return result;
}

// The app keeps its model for as long as its interpreter, so these bytes need no owner.
Buffer constant_of(const Tensor& source, DataType type) {
  static const auto kNoOwner = std::make_shared<int>();
  const size_t width = size_of(type);
  size_t bytes = source.bytes;
  if (width > 0 && !source.sparsity) bytes = std::min(bytes, byte_count(type, shape_of(source)));
  if (reinterpret_cast<uintptr_t>(source.data) % std::max<size_t>(width, 1) != 0)
    return Buffer::copy_of(source.data, bytes);
  return {kNoOwner, source.data, bytes};
}

// Nothing for a tensor that only stock's kernels can use.
std::optional<pare::Tensor> tensor_of(const Tensor& source) {
  const std::optional<DataType> type = type_of_number(source.type);
  const Scheme scheme = source.quantization.scheme;
  if (!type || !source.shape || source.shape->size > limits::kRank || source.is_variable ||
      (scheme != Scheme::kNone && scheme != Scheme::kAffine))
    return std::nullopt;
  pare::Tensor tensor{
      .name = source.name ? source.name : "", .type = *type, .shape = shape_of(source)};
  const Shape signature = copy_of(source.signature);
  for (size_t axis = 0; signature.size() == tensor.shape.size() && axis < signature.size();
       ++axis) {
    if (signature[axis] < 0) tensor.dynamic_axes |= 1U << axis;
  }
  if (scheme == Scheme::kAffine && source.quantization.parameters) {
    tensor.quantization =
        quantization_of(*static_cast<const AffineQuantization*>(source.quantization.parameters));
    if (tensor.shape.size() == 1) tensor.quantization.axis = 0;
  }
  if (source.memory == Memory::kConstant) tensor.data = constant_of(source, *type);
  if (source.sparsity)
    tensor.sparsity = std::make_shared<pare::Sparsity>(sparsity_of(*source.sparsity));
  return tensor;
}

// The context does not list them. As one partition, the whole plan has no other outputs.
std::vector<TensorId> outputs_of(Context& context, const std::vector<int>& plan) {
  const Partition* partitions = nullptr;
  int count = 0;
  require(context.preview_partitions(&context, make_list(plan).get(), &partitions, &count) ==
              Status::kOk,
          "LiteRT cannot partition the graph");
  std::vector<TensorId> outputs;
  for (const Partition& partition : std::span(partitions, count))
    std::ranges::copy(partition.outputs->items(), std::back_inserter(outputs));
  return outputs;
}

}  // namespace

Graph read_graph(Context& context) {
  const std::span<const Tensor> tensors(context.tensors, context.tensor_count);
  require_known_layout(tensors);
  Graph graph;
  std::vector<bool> is_usable;
  for (const Tensor& source : tensors) {
    std::optional<pare::Tensor> tensor = tensor_of(source);
    is_usable.push_back(tensor.has_value());
    graph.subgraph.tensors.push_back(std::move(tensor).value_or(pare::Tensor()));
  }
  const auto all_usable = [&](const std::vector<TensorId>& ids) {
    return std::ranges::all_of(ids, [&](TensorId id) { return id == kAbsent || is_usable.at(id); });
  };

  const IntList* plan = nullptr;
  require(context.get_plan(&context, &plan) == Status::kOk, "LiteRT does not give its plan");
  graph.node_numbers = copy_of(plan);
  for (const int number : graph.node_numbers) {
    const Node* source = nullptr;
    const Registration* registration = nullptr;
    require(context.get_node(&context, number, &source, &registration) == Status::kOk,
            "LiteRT does not give node {}", number);
    pare::Node node{.op = static_cast<Op>(registration->op),
                    .inputs = copy_of(source->inputs),
                    .outputs = copy_of(source->outputs),
                    .version = registration->version};
    // A loop's body has these in place of results that nothing reads.
    const bool lacks_output = std::erase(node.outputs, kAbsent) > 0;
    bool is_understood = !lacks_output && all_usable(node.inputs) && all_usable(node.outputs);
    try {
      node.options = options_of(*source, *registration);
    } catch (const Error&) {
      is_understood = false;
    }
    graph.subgraph.nodes.push_back(std::move(node));
    graph.is_understood.push_back(is_understood);
  }
  graph.subgraph.outputs = outputs_of(context, graph.node_numbers);
  return graph;
}

Shape shape_of(const Tensor& tensor) { return copy_of(tensor.shape); }

void Free::operator()(IntList* list) const { std::free(list); }

std::unique_ptr<IntList, Free> make_list(std::span<const int> items) {
  std::unique_ptr<IntList, Free> list(
      static_cast<IntList*>(std::malloc(sizeof(IntList) + items.size_bytes())));
  if (!list) throw std::bad_alloc();
  list->size = static_cast<int>(items.size());
  copy_bytes(list.get() + 1, items.data(), items.size_bytes());
  return list;
}

}  // namespace pare::stock
