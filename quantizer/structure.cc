#include "quantizer/structure.h"

#include <algorithm>

#include "quantizer/regions.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

std::optional<size_t> index_operand(Op op) {
  if (op == Op::GATHER || op == Op::GATHER_ND) return 1;
  if (op == Op::EMBEDDING_LOOKUP || op == Op::ONE_HOT || op == Op::SCATTER_ND) return 0;
  if (op == Op::HASHTABLE_FIND) return 1;
  return std::nullopt;
}

}  // namespace

Structure::Structure(const Subgraph& graph) : graph_(graph), producers_(graph.producers()) {}

const Node* Structure::origin_of(TensorId id) const {
  constexpr std::array kArithmetic = {Op::ADD, Op::MUL, Op::DIV, Op::MAXIMUM};
  while (producers_[id] != kAbsent) {
    const Node& node = graph_.nodes[producers_[id]];
    const std::vector<TensorId> operands = float_activations(graph_, node.inputs);
    const bool passes = only_moves(node.op) || std::ranges::count(kArithmetic, node.op) > 0;
    if (!passes || operands.size() != 1) return &node;
    id = operands[0];
  }
  return nullptr;
}

bool Structure::is_root_of_variance(const Node& node) const {
  if (node.op != Op::RSQRT && node.op != Op::SQRT) return false;
  const Node* mean = origin_of(node.inputs[0]);
  if (!mean || (mean->op != Op::MEAN && mean->op != Op::SUM && mean->op != Op::SUB)) return false;
  // Also as the mean square less the squared mean.
  if (mean->op == Op::SUB) mean = origin_of(mean->inputs[0]);
  if (!mean || (mean->op != Op::MEAN && mean->op != Op::SUM)) return false;
  const Node* square = origin_of(mean->inputs[0]);
  return square && (square->op == Op::SQUARED_DIFFERENCE || square->op == Op::SQUARE ||
                    square->op == Op::POW ||
                    (square->op == Op::MUL && square->inputs[0] == square->inputs[1]));
}

bool Structure::weighs_by_attention(const Node& node) const {
  if (node.op != Op::BATCH_MATMUL || float_activations(graph_, node.inputs).size() != 2)
    return false;
  return std::ranges::any_of(node.inputs, [&](TensorId id) {
    const Node* origin = origin_of(id);
    // A mask may be multiplied in after the softmax.
    if (origin && origin->op == Op::MUL) origin = origin_of(origin->inputs[0]);
    return origin && origin->op == Op::SOFTMAX;
  });
}

std::vector<TensorId> Structure::index_inputs() const {
  std::vector<bool> is_index(graph_.tensors.size());
  for (auto id = static_cast<NodeId>(graph_.nodes.size()); id-- > 0;) {
    const Node& node = graph_.nodes[id];
    if (const std::optional<size_t> operand = index_operand(node.op))
      is_index[node.inputs.at(*operand)] = true;
    if (std::ranges::none_of(node.outputs, [&](TensorId output) { return is_index[output]; }))
      continue;
    // Integer arithmetic passes an index on, as in the wrapping of negative ones.
    const bool is_integer_work = float_activations(graph_, node.inputs).empty();
    if (!is_integer_work && node.op != Op::CAST && !only_moves(node.op)) continue;
    for (const TensorId input : node.inputs) {
      if (input != kAbsent) is_index[input] = true;
    }
  }
  std::vector<TensorId> inputs = float_activations(graph_, graph_.inputs);
  std::erase_if(inputs, [&](TensorId id) { return !is_index[id]; });
  return inputs;
}

}  // namespace pare
