#pragma once

#include <algorithm>

#include "graph/targets/stock/rules.h"
#include "graph/targets/target.h"

// What the tables of the GPU, NNAPI and TFLite Micro are written with. A row names ops and says
// what they may be given. Its check fails with the rule that a node breaks.
namespace pare {

inline constexpr TypeSet kFloats = set_of(DataType::kFloat32);
inline constexpr TypeSet kInt8s = set_of(DataType::kInt8);
inline constexpr TypeSet kUInt8s = set_of(DataType::kUInt8);
inline constexpr TypeSet kInt16s = set_of(DataType::kInt16);
inline constexpr TypeSet kInt32s = set_of(DataType::kInt32);
inline constexpr TypeSet kInt64s = set_of(DataType::kInt64);
inline constexpr TypeSet kBools = set_of(DataType::kBool);

// For an op whose version the target does not look at.
inline constexpr int kAnyVersion = std::numeric_limits<int>::max();

// Batch, height, width and channels: the most axes that a GPU's or NNAPI's tensor has.
inline constexpr int kImageRank = 4;

struct NodeFacts {
  const Subgraph& graph;
  const Node& node;

  bool has(size_t operand) const { return node.input(operand) != kAbsent; }
  // These fail for a missing operand.
  const Tensor& in(size_t operand = 0) const;
  const Tensor& out() const;
  int rank(size_t operand = 0) const { return rank_of(in(operand).shape); }
  // The first operand that holds data, as opposed to sizes, indices or conditions.
  const Tensor& data() const;
  // Its inputs, then its outputs.
  std::vector<const Tensor*> tensors() const;
  int highest_rank() const;
  int computed_inputs() const;
  bool reads_a_tensor_twice() const;
  // Whether a layer multiplies floats by integer weights.
  bool is_hybrid() const;
  // As the file has it, or will have it.
  int version() const;
  // Fails unless the operand is an int32 constant. `role` names it in the message.
  std::vector<int32_t> constant_ints(size_t operand, std::string_view role) const;
  template <typename Table>
  const Table& options() const {
    return node.options.as<Table>();
  }

  void require_constant(size_t operand, std::string_view role) const;
  void require_data_among(TypeSet types) const;
  void require_version(int newest) const;
  void require_rank(int highest) const;
  void require_no_activation() const;
  void require_true_depth_multiplier() const;
};

// Null if no row has the op.
template <typename Row>
const Row* row_for(const std::vector<Row>& table, Op op) {
  const auto found = std::ranges::find_if(
      table, [&](const Row& row) { return std::ranges::count(row.ops, op) > 0; });
  return found == table.end() ? nullptr : &*found;
}

// The message with which `check` fails, if it does.
Refusal refusal_by(const std::function<void()>& check);

}  // namespace pare
