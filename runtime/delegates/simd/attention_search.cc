// Finds attention in a graph, however its reshapes and transposes split and join the heads.
#include <algorithm>
#include <set>

#include "runtime/delegates/simd/attention.h"
#include "runtime/ops/traits.h"

namespace pare::simd {
namespace {

// How a tensor's elements, in order, lie in another tensor: as nested loops, outermost first.
class Order {
 public:
  struct Loop {
    int64_t count;
    int64_t step;
    bool operator==(const Loop&) const = default;
  };

  // Drops and merges loops, so that orders that walk alike compare equal.
  explicit Order(const std::vector<Loop>& loops) {
    for (const Loop& loop : loops) {
      if (loop.count == 1) continue;
      if (!loops_.empty() && loops_.back().step == loop.count * loop.step) {
        loops_.back() = {loops_.back().count * loop.count, loop.step};
      } else {
        loops_.push_back(loop);
      }
    }
  }
  bool operator==(const Order&) const = default;

  // Nothing if an axis ends part of the way through a loop.
  std::optional<Order> transposed(const Shape& shape, const std::vector<int>& permutation) const {
    std::vector<Loop> left = loops_;
    std::vector<std::vector<Loop>> by_axis(shape.size());
    for (size_t axis = shape.size(); axis-- > 0;) {
      for (int64_t needed = shape[axis]; needed > 1;) {
        Loop& loop = left.back();
        const int64_t taken = std::min(needed, loop.count);
        if (std::max(needed, loop.count) % taken != 0) return std::nullopt;
        by_axis[axis].insert(by_axis[axis].begin(), {taken, loop.step});
        needed /= taken;
        loop = {loop.count / taken, loop.step * taken};
        if (loop.count == 1) left.pop_back();
      }
    }
    std::vector<Loop> loops;
    for (const int axis : permutation) std::ranges::copy(by_axis[axis], std::back_inserter(loops));
    return Order(loops);
  }

 private:
  std::vector<Loop> loops_;
};

// An operand or result of a BATCH_MATMUL: for each sample and head, a matrix of tokens by depth.
struct Matrices {
  int64_t count;
  int64_t tokens;
  int64_t depth;
  bool is_transposed;

  static Matrices of(const Value& value, bool is_transposed) {
    return {element_count(value.shape, 0, value.rank() - 2), value.dim(is_transposed ? -1 : -2),
            value.dim(is_transposed ? -2 : -1), is_transposed};
  }

  Order own_order() const { return Order({{count * tokens * depth, 1}}); }

  // Whether a tensor that lies so in these matrices has all heads' channels in each row.
  bool has_rows_of_heads(const Value& value, const Order& order) const {
    if (value.rank() < 2 || value.dim(-1) % depth != 0) return false;
    const int64_t heads = value.dim(-1) / depth;
    const int64_t size = tokens * depth;
    return count % heads == 0 && order == Order({{count / heads, heads * size},
                                                 {tokens, is_transposed ? 1 : depth},
                                                 {heads, size},
                                                 {depth, is_transposed ? tokens : 1}});
  }
};

// A tensor with rows of heads, and the nodes between it and a BATCH_MATMUL.
struct End {
  TensorId tensor;
  std::vector<NodeId> nodes;
  float factor = 1;
};

class Search {
 public:
  Search(const Wiring& wiring, std::span<const NodeId> nodes)
      : wiring_(wiring), graph_(wiring.graph), free_(nodes.begin(), nodes.end()) {}

  std::optional<Attention> around(NodeId softmax) {
    Attention found{.softmax = softmax};
    const std::optional<NodeId> mixing = only_reader(node(softmax).outputs[0]);
    if (!mixing || !is_product(*mixing) || node(*mixing).inputs[0] != node(softmax).outputs[0] ||
        !find_scoring(found))
      return std::nullopt;
    found.mixing = *mixing;
    if (!find_ends(found)) return std::nullopt;
    found.nodes.insert(found.nodes.end(), {found.scoring, softmax, found.mixing});
    std::ranges::copy(found.adjustments, std::back_inserter(found.nodes));
    std::ranges::sort(found.nodes);
    for (const NodeId id : found.nodes) free_.erase(id);
    return found;
  }

 private:
  const Node& node(NodeId id) const { return graph_.subgraph().nodes[id]; }
  const fb::BatchMatMulOptions& options(NodeId id) const {
    return node(id).options.as<fb::BatchMatMulOptions>();
  }

  std::optional<NodeId> only_reader(TensorId tensor) const {
    if (!wiring_.is_private(tensor) || !free_.contains(wiring_.consumers[tensor][0]))
      return std::nullopt;
    return wiring_.consumers[tensor][0];
  }
  std::optional<NodeId> private_producer(TensorId tensor) const {
    if (!wiring_.is_private(tensor) || !free_.contains(wiring_.producers[tensor]))
      return std::nullopt;
    return wiring_.producers[tensor];
  }

  bool is_product(NodeId id) const {
    if (node(id).op != Op::BATCH_MATMUL || options(id).transpose_a()) return false;
    const Value& a = graph_.context(id).in(0);
    const Value& b = graph_.context(id).in(1);
    return a.size() > 0 && b.size() > 0 && a.type == b.type &&
           std::equal(a.shape.begin(), a.shape.end() - 2, b.shape.begin(), b.shape.end() - 2);
  }

  // Goes back from the SOFTMAX, along the operands that have the scores' shape.
  bool find_scoring(Attention& found) const {
    constexpr size_t kMostAdjustments = 8;
    const Shape& shape = graph_.context(found.softmax).in().shape;
    std::optional<NodeId> id = private_producer(node(found.softmax).inputs[0]);
    while (id && !is_product(*id) && found.adjustments.size() < kMostAdjustments) {
      const Op op = node(*id).op;
      if (op != Op::ADD && op != Op::SUB && op != Op::MUL && op != Op::DIV) return false;
      found.adjustments.insert(found.adjustments.begin(), *id);
      const auto scores = std::ranges::find_if(node(*id).inputs, [&](TensorId input) {
        return !graph_.is_constant(input) && graph_.value(input).shape == shape;
      });
      id = scores == node(*id).inputs.end() ? std::nullopt : private_producer(*scores);
    }
    found.scoring = id.value_or(kAbsent);
    return id && is_product(*id);
  }

  std::vector<int> permutation_of(NodeId transpose, bool inverse) const {
    const std::vector<int64_t> axes = graph_.context(transpose).ints(1);
    const int rank = static_cast<int>(axes.size());
    std::vector<int> permutation(rank);
    for (int i = 0; i < rank; ++i) {
      const int axis = normalize_axis(axes[i], rank);
      permutation[inverse ? axis : i] = inverse ? i : axis;
    }
    return permutation;
  }

  // The ends that an operand can be traced back to, by their number of heads.
  std::map<int32_t, End> sources_of(TensorId operand, const Matrices& matrices) const {
    std::map<int32_t, End> ends;
    End end{operand};
    for (std::optional<Order> order = matrices.own_order(); order;) {
      const Value& value = graph_.value(end.tensor);
      if (matrices.has_rows_of_heads(value, *order) && !graph_.is_constant(end.tensor))
        ends.insert_or_assign(static_cast<int32_t>(value.dim(-1) / matrices.depth), end);
      const std::optional<NodeId> id = private_producer(end.tensor);
      if (!id) break;
      if (node(*id).op == Op::TRANSPOSE) {
        order = order->transposed(value.shape, permutation_of(*id, true));
      } else if (const std::optional<float> factor = factor_of(*id)) {
        end.factor *= *factor;
      } else if (!is_reshape(node(*id).op)) {
        break;
      }
      end.nodes.push_back(*id);
      end.tensor = node(*id).inputs[0];
    }
    return ends;
  }

  std::optional<float> factor_of(NodeId id) const {
    if (node(id).op != Op::MUL || node(id).activation() != Activation::NONE) return std::nullopt;
    return wiring_.scalar(node(id).inputs[1]);
  }

  std::optional<End> result_of(NodeId mixing, int32_t heads) const {
    End end{node(mixing).outputs[0]};
    const Matrices matrices = Matrices::of(graph_.value(end.tensor), false);
    for (std::optional<Order> order = matrices.own_order(); order;) {
      const Value& value = graph_.value(end.tensor);
      if (matrices.has_rows_of_heads(value, *order) && value.dim(-1) == heads * matrices.depth)
        return end;
      const std::optional<NodeId> id = only_reader(end.tensor);
      if (!id || (node(*id).op != Op::TRANSPOSE && !is_reshape(node(*id).op))) break;
      if (node(*id).op == Op::TRANSPOSE)
        order = order->transposed(value.shape, permutation_of(*id, false));
      end.nodes.push_back(*id);
      end.tensor = node(*id).outputs[0];
    }
    return std::nullopt;
  }

  bool find_ends(Attention& found) const {
    const auto matrices_of = [&](NodeId id, size_t operand, bool is_transposed) {
      return Matrices::of(graph_.context(id).in(operand), is_transposed);
    };
    const Matrices q = matrices_of(found.scoring, 0, false);
    const Matrices k = matrices_of(found.scoring, 1, !options(found.scoring).transpose_b());
    const Matrices v = matrices_of(found.mixing, 1, options(found.mixing).transpose_b());
    const std::map<int32_t, End> queries = sources_of(node(found.scoring).inputs[0], q);
    const std::map<int32_t, End> keys = sources_of(node(found.scoring).inputs[1], k);
    const std::map<int32_t, End> values = sources_of(node(found.mixing).inputs[1], v);
    // The most heads come first: any tensor of matrices would pass for samples of one head each.
    for (auto entry = queries.rbegin(); entry != queries.rend(); ++entry) {
      const auto& [heads, query] = *entry;
      const std::optional<End> result = result_of(found.mixing, heads);
      if (!result || !keys.contains(heads) || !values.contains(heads)) continue;
      const std::array<End, 4> ends = {query, keys.at(heads), values.at(heads), *result};
      const auto has_batch = [&, batch = q.count / heads](const End& end) {
        return wiring_.batch_of(end.tensor) == batch;
      };
      if (ends[2].factor != 1 || !std::ranges::all_of(ends, has_batch)) continue;
      for (const End& end : ends) std::ranges::copy(end.nodes, std::back_inserter(found.nodes));
      found.query = ends[0].tensor;
      found.key = ends[1].tensor;
      found.value = ends[2].tensor;
      found.heads = heads;
      found.queries = static_cast<int32_t>(q.tokens);
      found.keys = static_cast<int32_t>(k.tokens);
      found.factor = ends[0].factor * ends[1].factor;
      return true;
    }
    return false;
  }

  const Wiring& wiring_;
  const GraphView& graph_;
  // The nodes that no attention has yet.
  std::set<NodeId> free_;
};

}  // namespace

std::vector<Attention> find_attentions(const Wiring& wiring, std::span<const NodeId> nodes) {
  std::vector<NodeId> sorted(nodes.begin(), nodes.end());
  std::ranges::sort(sorted);
  Search search(wiring, sorted);
  std::vector<Attention> attentions;
  for (const NodeId id : sorted) {
    if (wiring.graph.subgraph().nodes[id].op != Op::SOFTMAX) continue;
    if (std::optional<Attention> found = search.around(id)) attentions.push_back(std::move(*found));
  }
  return attentions;
}

}  // namespace pare::simd
