#include "converter/building/shared_weights.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "graph/ops.h"

namespace pare {
namespace {

// Smaller constants may be equal by chance, and tying those would hinder fine-tuning.
constexpr size_t kLeastSharedBytes = 256;
// BATCH_MATMUL is slower than FULLY_CONNECTED, which a smaller saving is not worth.
constexpr size_t kLeastTransposedBytes = 4096;
// Of the constants with one fingerprint. Real graphs have two.
constexpr size_t kMostCompared = 16;

bool is_weight(const Tensor& tensor) {
  if (!tensor.is_constant() || tensor.type != DataType::kFloat32 ||
      tensor.data.size() < kLeastSharedBytes)
    return false;
  const std::span<const uint32_t> words = tensor.data.as<uint32_t>();
  return std::ranges::adjacent_find(words, std::not_equal_to()) != words.end();
}

// The same for any order of the elements.
std::pair<size_t, uint64_t> fingerprint(const Tensor& tensor) {
  const std::span<const uint32_t> words = tensor.data.as<uint32_t>();
  return {words.size(), std::accumulate(words.begin(), words.end(), uint64_t{0})};
}

bool is_transpose(const Tensor& a, const Tensor& b) {
  if (a.shape.size() != 2 || b.shape != Shape{a.shape[1], a.shape[0]}) return false;
  const size_t rows = a.shape[0];
  const size_t columns = a.shape[1];
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      if (a.data.as<uint32_t>()[row * columns + column] !=
          b.data.as<uint32_t>()[column * rows + row])
        return false;
    }
  }
  return true;
}

struct Weight {
  Subgraph* graph;
  TensorId id;
  std::vector<Node*> readers;

  Tensor& tensor() const { return graph->tensors[id]; }

  bool only_multiplies() const {
    constexpr size_t kHighestRank = 4;
    return std::ranges::all_of(readers, [&](const Node* node) {
      const size_t rank = graph->tensors[node->inputs[0]].shape.size();
      return node->op == Op::FULLY_CONNECTED && node->inputs[0] != id &&
             node->input(2) == kAbsent && rank >= 2 && rank <= kHighestRank;
    });
  }

  // Makes its readers multiply by `transposed`, which is [in, out].
  void turn(const Tensor& transposed) const {
    tensor().shape = transposed.shape;
    tensor().data = transposed.data;
    for (Node* node : readers) {
      node->op = Op::BATCH_MATMUL;
      node->options = Options::make(fb::CreateBatchMatMulOptions, false, false, false);
      node->inputs.resize(2);
    }
  }

  // `other` has the same bytes.
  void join(Weight& other) const {
    tensor().data = other.tensor().data;
    if (graph != other.graph || tensor().shape != other.tensor().shape ||
        tensor().quantization.min != other.tensor().quantization.min)
      return;
    for (Node* node : readers) std::ranges::replace(node->inputs, id, other.id);
    other.readers.insert(other.readers.end(), readers.begin(), readers.end());
  }
};

std::vector<Weight> weights_of(Subgraph& graph) {
  std::map<TensorId, std::vector<Node*>> readers;
  for (Node& node : graph.nodes) {
    for (const TensorId id : node.inputs) {
      if (id != kAbsent && graph.tensors[id].is_constant()) readers[id].push_back(&node);
    }
  }
  std::vector<Weight> weights;
  for (auto& [id, nodes] : readers) {
    if (is_weight(graph.tensors[id]) && std::ranges::count(graph.outputs, id) == 0)
      weights.push_back({&graph, id, std::move(nodes)});
  }
  return weights;
}

void share_transposed(Weight& first, Weight& second) {
  if (first.tensor().data.size() < kLeastTransposedBytes ||
      !is_transpose(first.tensor(), second.tensor()))
    return;
  for (const auto& [turned, kept] : {std::pair(&second, &first), std::pair(&first, &second)}) {
    if (!turned->only_multiplies()) continue;
    turned->turn(kept->tensor());
    return turned->join(*kept);
  }
}

}  // namespace

void share_weights(Model& model) {
  std::map<std::pair<size_t, uint64_t>, std::vector<Weight>> groups;
  for (Subgraph& graph : model.subgraphs) {
    for (Weight& weight : weights_of(graph)) {
      std::vector<Weight>& group = groups[fingerprint(weight.tensor())];
      const auto same = std::ranges::find_if(group, [&](const Weight& other) {
        return other.tensor().data.text() == weight.tensor().data.text();
      });
      if (same != group.end()) {
        weight.join(*same);
      } else if (group.size() < kMostCompared) {
        group.push_back(std::move(weight));
      }
    }
  }
  for (auto& [key, group] : groups) {
    if (group.size() == 2) share_transposed(group[0], group[1]);
  }
}

}  // namespace pare
