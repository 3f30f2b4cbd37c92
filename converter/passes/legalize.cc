#include <algorithm>
#include <set>

#include "converter/graph/edit.h"
#include "converter/graph/error_function.h"
#include "converter/passes/fewer_axes.h"
#include "converter/passes/passes.h"
#include "runtime/base/limits.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "runtime/ops/op.h"

namespace pare {
namespace {

using enum DataType;

// What stock LiteRT's kernel for an op takes besides float32, without quantization.
struct Support {
  std::vector<Op> ops;
  std::vector<DataType> types;
  // The operands that hold data, as opposed to sizes, indices or conditions.
  uint32_t data = operands(0);
  int highest_rank = limits::kRank;
  // The highest rank at which the operands may differ in shape.
  int highest_broadcast = limits::kRank;
};

constexpr uint32_t kAll = ~0U;

const std::vector<Support>& supports() {
  static const std::vector<Support> kTable = {
      {{Op::ADD, Op::SUB, Op::MUL}, {kInt32, kInt64}, kAll, limits::kRank, 5},
      {{Op::MAXIMUM, Op::MINIMUM}, {kInt32, kInt64}, kAll, 5, 5},
      {{Op::DIV}, {kInt32}, kAll, limits::kRank, 5},
      {{Op::FLOOR_DIV, Op::POW, Op::SQUARED_DIFFERENCE, Op::BITWISE_XOR, Op::RIGHT_SHIFT},
       {kInt32},
       kAll,
       limits::kRank,
       4},
      {{Op::FLOOR_MOD, Op::LESS, Op::LESS_EQUAL, Op::GREATER, Op::GREATER_EQUAL},
       {kInt32, kInt64},
       kAll,
       limits::kRank,
       4},
      {{Op::EQUAL, Op::NOT_EQUAL, Op::LOGICAL_AND, Op::LOGICAL_OR},
       {kInt32, kInt64, kBool},
       kAll,
       limits::kRank,
       4},
      {{Op::ATAN2}, {}, kAll, limits::kRank, -1},
      {{Op::SELECT_V2}, {kInt32, kInt64, kBool}, operands(1, 2), 5, 5},
      {{Op::NEG, Op::SUM, Op::MEAN, Op::REDUCE_PROD, Op::REDUCE_MAX, Op::REDUCE_MIN, Op::CUMSUM,
        Op::TOPK_V2, Op::MIRROR_PAD, Op::REVERSE_SEQUENCE, Op::DEPTH_TO_SPACE, Op::SPACE_TO_DEPTH,
        Op::SPACE_TO_BATCH_ND, Op::BATCH_TO_SPACE_ND, Op::UNIQUE, Op::SPLIT_V, Op::MATRIX_DIAG},
       {kInt32, kInt64}},
      {{Op::PACK, Op::MATRIX_SET_DIAG, Op::RANGE}, {kInt32, kInt64}, kAll},
      {{Op::CONCATENATION}, {kInt32, kInt64, kBool}, kAll},
      {{Op::PAD, Op::PADV2}, {kInt32, kInt64}, operands(0, 2), 5},
      {{Op::ARG_MAX, Op::ARG_MIN, Op::UNSORTED_SEGMENT_SUM, Op::UNSORTED_SEGMENT_PROD,
        Op::UNSORTED_SEGMENT_MAX, Op::UNSORTED_SEGMENT_MIN},
       {kInt32}},
      {{Op::UNPACK}, {kInt32, kBool}},
      {{Op::SPLIT}, {kInt32, kInt64}, operands(1)},
      {{Op::SCATTER_ND}, {kInt32, kInt64}, operands(1)},
      {{Op::FILL}, {kInt32, kInt64, kBool}, operands(1)},
      {{Op::ONE_HOT, Op::SPARSE_TO_DENSE}, {kInt32, kInt64}, operands(2, 3)},
      {{Op::DYNAMIC_UPDATE_SLICE}, {kInt32, kInt64, kBool}, operands(0, 1)},
      {{Op::SLICE, Op::STRIDED_SLICE}, {kInt32, kInt64, kBool, kUInt8}, operands(0), 5},
      {{Op::TRANSPOSE}, {kInt32, kInt64, kBool, kUInt8}, operands(0), 6},
      {{Op::GATHER, Op::GATHER_ND, Op::TILE, Op::BROADCAST_TO, Op::REVERSE_V2},
       {kInt32, kInt64, kBool, kUInt8}},
      {{Op::BATCH_MATMUL}, {}, kAll, 5},
      {{Op::LOCAL_RESPONSE_NORMALIZATION, Op::L2_NORMALIZATION, Op::PRELU}, {}, kAll, 4},
  };
  return kTable;
}

class Legalizer {
 public:
  explicit Legalizer(Builder& builder) : builder_(builder) {}

  void visit(NodeId id) {
    const Node& node = *builder_.node(id);
    const Wire first(builder_, node.outputs[0]);
    builder_.insert_at(id);
    builder_.set_name_hint(first.tensor().name);
    if (is_error_function(first))
      return builder_.replace(first, spell_out_error_function(first.in(0)));
    const auto support = std::ranges::find_if(
        supports(), [&](const Support& row) { return std::ranges::count(row.ops, node.op) > 0; });
    if (support == supports().end()) return;

    const Wires original = first.operands();
    if (std::max(first.rank(), original[0].rank()) > support->highest_rank)
      return builder_.replace(first, in_fewer_axes(first));
    Wires operands = original;
    for (size_t i = 0; i < operands.size(); ++i) {
      Wire& x = operands[i];
      if (support->data != kAll && (i >= 32 || ((support->data >> i) & 1U) == 0)) continue;
      if (x.type() != kFloat32 && std::ranges::count(support->types, x.type()) == 0) {
        if (x.type() == kComplex64 || support->types.empty())
          fail("LiteRT cannot run it on {} values", name_of(x.type()));
        if (x.type() == kInt64) narrowed.insert(name_of(node.op));
        x = cast(x, kInt32);
      }
      if (first.rank() > support->highest_broadcast &&
          (x.shape() != first.shape() || !is_static(x.shape())) && !broadcast_.contains(x.id())) {
        x = broadcast_to(x, joint_shape(original));
        broadcast_.insert(x.id());
      }
    }
    if (operands != original) replace_node(node, operands);
  }

  std::set<std::string> narrowed;

 private:
  static Wire joint_shape(const Wires& operands) {
    return emit(Op::BROADCAST_ARGS, {shape_of(operands[0]), shape_of(operands[1])});
  }

  void replace_node(Node node, const Wires& operands) {
    const std::vector<TensorId> old = node.outputs;
    const Wires results =
        builder_.add_node(std::move(node), operands, std::vector(old.size(), kInt32));
    for (size_t i = 0; i < old.size(); ++i) {
      const Wire before(builder_, old[i]);
      const Wire after = cast(results[i], before.type());
      builder_.annotate(after).name = before.tensor().name;
      builder_.replace(before, after);
    }
  }

  Builder& builder_;
  // Operands that have been given their node's full shape, though it may be dynamic.
  std::set<TensorId> broadcast_;
};

}  // namespace

void legalize(Model& model) {
  std::set<std::string> narrowed;
  for (size_t index = 0; index < model.subgraphs.size(); ++index) {
    edit(model, index, [&](Builder& builder) {
      builder.remove_unused();
      Legalizer legalizer(builder);
      for (NodeId id = 0; id < builder.node_count(); ++id) {  // which includes those that this adds
        if (const Node* node = builder.node(id); node && !node->outputs.empty()) {
          with_context(
              [&] {
                return fmt::format("{} '{}'", op_name(*node),
                                   Wire(builder, node->outputs[0]).tensor().name);
              },
              [&] { legalizer.visit(id); });
        }
      }
      narrowed.merge(legalizer.narrowed);
    });
  }
  if (!narrowed.empty())
    log_warning("LiteRT lacks {} for int64, so int32 stands in: values there must fit in 32 bits",
                join({narrowed.begin(), narrowed.end()}));
}

}  // namespace pare
