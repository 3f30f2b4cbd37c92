#include "graph/targets/stock/sparse_weights.h"

#include "graph/edit.h"
#include "graph/targets/xnnpack/regions.h"
#include "graph/tflite/sparse_storage.h"
#include "runtime/ops/constant_value.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

// Which constants stock LiteRT reads correctly from behind DENSIFY, with its XNNPACK delegate and
// without. No sparse tensor goes straight into FULLY_CONNECTED, where most layouts crash stock or
// give wrong numbers.
class StockRules {
 public:
  StockRules(const Subgraph& graph, bool is_main)
      : graph_(graph), constants_(graph), consumers_(graph.consumers()), is_main_(is_main) {}

  bool may_be_sparse(TensorId id) const {
    const Tensor& tensor = graph_.tensors[id];
    return constants_.stored_as(id) == id && tensor.shape.size() >= 2 && !tensor.data.empty() &&
           !tensor.extras && (!needs_quantize(id) || tensor.quantization.scales.size() == 1) &&
           all_readers(id, [&](const Node& node) {
             return node.op == Op::DEQUANTIZE ? takes_dequantized(node) : takes_directly(node, id);
           });
  }

  // Whether QUANTIZE must follow DENSIFY. Besides uint8 weights, those of an int8 dense layer need
  // it, on an unchanged grid: the delegate fails if that layer reads DENSIFY's result itself.
  bool needs_quantize(TensorId id) const {
    const DataType type = graph_.tensors[id].type;
    return type == DataType::kUInt8 ||
           (type == DataType::kInt8 &&
            !all_readers(id, [](const Node& node) { return node.op != Op::FULLY_CONNECTED; }));
  }

 private:
  template <typename Test>
  bool all_readers(TensorId id, const Test& test) const {
    return !consumers_[id].empty() && std::ranges::count(graph_.outputs, id) == 0 &&
           std::ranges::all_of(consumers_[id], [&](NodeId n) { return test(graph_.nodes[n]); });
  }

  static bool has_weights(const Node& node, TensorId id) {
    return node.input(1) == id && node.input(0) != kAbsent &&
           std::ranges::count(node.inputs, id) == 1;
  }

  bool takes_directly(const Node& node, TensorId id) const {
    if (!has_weights(node, id)) return false;
    const DataType input = graph_.tensors[node.inputs[0]].type;
    const DataType weights = graph_.tensors[id].type;
    // The delegate fails on a layer of floats with unpacked int8 weights.
    if (input != weights || (input != DataType::kFloat32 && !is_8bit(input))) return false;
    return is_patch_layer(node.op);
  }

  // The delegate claims DENSIFY and DEQUANTIZE, and when it then refuses their reader it hands back
  // only DEQUANTIZE, which reads memory that nothing wrote. It refuses every FULLY_CONNECTED with
  // sparse weights, so only convolutions that it is sure to take are safe.
  bool takes_dequantized(const Node& dequantize) const {
    if (!is_main_ || !constants_.unpacks(dequantize)) return false;
    const TensorId id = dequantize.outputs[0];
    const DataType stored = graph_.tensors[dequantize.inputs[0]].type;
    return (stored == DataType::kFloat16 || stored == DataType::kInt8) &&
           all_readers(id, [&](const Node& node) {
             if (node.op != Op::CONV_2D || !has_weights(node, id)) return false;
             const Tensor& input = graph_.tensors[node.inputs[0]];
             return input.type == DataType::kFloat32 && input.shape.size() == 4 &&
                    input.shape.back() == graph_.tensors[id].shape.back() &&
                    constants_.contains(node.input(2)) && node.activation() != Activation::TANH &&
                    node.activation() != Activation::SIGN_BIT;
           });
  }

  const Subgraph& graph_;
  Constants constants_;
  std::vector<std::vector<NodeId>> consumers_;
  bool is_main_;
};

std::vector<Unpacking> stock_unpacking(const Subgraph& graph, bool is_main) {
  const StockRules rules(graph, is_main);
  std::vector<Unpacking> ways(graph.tensors.size(), Unpacking::kNone);
  for (TensorId id = 0; id < std::ssize(ways); ++id) {
    if (rules.may_be_sparse(id))
      ways[id] = rules.needs_quantize(id) ? Unpacking::kDensifyAndQuantize : Unpacking::kDensify;
  }
  return ways;
}

}  // namespace

void store_sparse_for_stock(Model& model) {
  store_sparse(model, stock_unpacking);
  if (avoid_xnnpack_faults(model)) tidy(model);
}

}  // namespace pare
