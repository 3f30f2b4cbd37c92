#include "graph/targets/stock/default_sizes.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "runtime/interpreter/interpreter.h"

namespace pare {
namespace {

// Powers of two suit most graphs. This one holds four seconds of speech.
constexpr uint32_t kLargestPowerOfTwo = 1 << 16;
// A tensor that is still empty at this size is taken to be empty at every size.
constexpr uint32_t kSizeThatFillsAll = 1 << 10;
// Other sizes are tried one by one, up to the tiles of the original U-Net.
constexpr int32_t kLargestOtherSize = 572;
// Of nodes inferred for those other sizes, which keeps a vain search under a second or so.
constexpr size_t kMostInferredNodes = 200'000;
// Of one input, since stock allocates the whole graph at its default sizes.
constexpr double kMostValues = 1 << 24;

// By tensor, with kDynamic where a size depends on the data.
using Shapes = std::vector<Shape>;

class SizeSearch {
 public:
  explicit SizeSearch(const Model& model) : model_(std::make_shared<Model>(model)) {}

  std::optional<Shapes> run() && {
    for (uint32_t size = 1; size <= kLargestPowerOfTwo; size *= 2) {
      if (suits(static_cast<int32_t>(size))) return best_;
      if (best_ && size >= kSizeThatFillsAll) break;
    }
    if (best_) return best_;
    const size_t nodes = model_->main().nodes.size();
    for (int32_t size = 3; size <= kLargestOtherSize && size * nodes <= kMostInferredNodes;
         ++size) {
      if (!std::has_single_bit(static_cast<uint32_t>(size)) && suits(size)) break;
    }
    return best_;
  }

 private:
  // The first axis is most often a batch, which stays at 1 if it can.
  bool suits(int32_t size) { return suits(1, size) || (size > 1 && suits(size, size)); }

  bool suits(int32_t first_axis, int32_t other_axes) {
    const std::optional<Shapes> shapes = infer(first_axis, other_axes);
    if (!shapes) return false;
    bool is_ideal = true;
    for (size_t id = 0; id < shapes->size(); ++id) {
      const bool is_empty = std::ranges::count((*shapes)[id], 0) > 0;
      if (is_empty && std::ranges::count(model_->main().tensors[id].shape, 0) == 0)
        is_ideal = false;
    }
    if (is_ideal || !best_) best_ = shapes;
    return is_ideal;
  }

  std::optional<Shapes> infer(int32_t first_axis, int32_t other_axes) const {
    const Subgraph& graph = model_->main();
    Shapes inputs;
    for (const TensorId id : graph.inputs) {
      Shape& shape = inputs.emplace_back(graph.tensors[id].signature());
      double values = 1;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == kDynamic) shape[axis] = axis == 0 ? first_axis : other_axes;
        values *= shape[axis];
      }
      if (values > kMostValues) return std::nullopt;
    }
    try {
      Interpreter interpreter(model_, {}, inputs);
      Shapes shapes;
      for (TensorId id = 0; id < std::ssize(graph.tensors); ++id)
        shapes.push_back(interpreter.graph().value(id).shape);
      return shapes;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  std::shared_ptr<const Model> model_;
  std::optional<Shapes> best_;
};

}  // namespace

void choose_default_sizes(Model& model) {
  Subgraph& graph = model.main();
  const auto is_fixed = [&](TensorId id) { return graph.tensors[id].dynamic_axes == 0; };
  if (std::ranges::all_of(graph.inputs, is_fixed)) return;
  const std::optional<Shapes> shapes = SizeSearch(model).run();
  for (size_t id = 0; shapes && id < graph.tensors.size(); ++id) {
    Tensor& tensor = graph.tensors[id];
    const Shape& shape = (*shapes)[id];
    if (is_static(shape) && are_compatible(shape, tensor.signature())) tensor.shape = shape;
  }
}

}  // namespace pare
