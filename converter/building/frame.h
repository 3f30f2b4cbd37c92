#pragma once

#include <functional>
#include <map>
#include <set>

#include "converter/building/symbol.h"

namespace pare {

// Why a tensor's rank is known only when the model runs.
struct OpenRank {
  // The message for a reader that needs the rank.
  std::string problem;
  // Whether the node that makes it can run at all, or only a Reshape can mend it.
  bool can_run = true;
};

// A subgraph under construction. It may use tensors of the frames around it: constants are copied
// in, and the rest become extra inputs.
class Frame {
 public:
  // Finished inner frames are appended to `subgraphs`.
  explicit Frame(std::vector<Subgraph>& subgraphs) : subgraphs_(subgraphs) {}
  explicit Frame(Frame* parent) : subgraphs_(parent->subgraphs_), parent_(parent) {}

  Builder& builder() { return builder_; }
  std::vector<Subgraph>& subgraphs() { return subgraphs_; }

  // The same value in this frame.
  Wire import(Wire wire);
  Symbol import(const Symbol& symbol);
  // The parent's tensors that have become inputs.
  const Wires& captures() const { return captures_; }

  // Fails if the rank of `wire` is open.
  void require_rank(Wire wire) const;

  // Ends the subgraph, and gives its index.
  int32_t finish(const std::string& name, const Wires& inputs, const Wires& outputs);

  // What the checks in lowering/faithful.h know of this frame's tensors.
  std::map<TensorId, OpenRank> open_ranks;
  // How far off a float64 value is in float32, as a constant.
  std::map<TensorId, Wire> lost_digits;
  // The float64 values that come from an int64 input.
  std::set<TensorId> wide_integers;
  // The float64 values that were float32 before, and so have no digits to lose.
  std::set<TensorId> widened;
  // The float64 values that come from the difference of two inputs' elements.
  std::set<TensorId> differences;

 private:
  std::vector<Subgraph>& subgraphs_;
  Frame* parent_ = nullptr;
  Builder builder_;
  std::map<TensorId, Wire> imported_;
  std::map<std::shared_ptr<const TensorList>, Symbol> imported_lists_;
  Wires captures_;
};

// Lowers a loop's body or condition, or a branch, into a frame.
using RegionFunction = std::function<Symbols(Frame&, const Symbols& arguments)>;

// Unrolls the loop if its trip count is known and that stays small, and emits a WHILE otherwise.
Symbols lower_loop(Frame& frame, const Symbols& initial, const RegionFunction& condition,
                   const RegionFunction& body);

// The same without trying to unroll.
Symbols lower_to_while(Frame& frame, const Symbols& initial, const RegionFunction& condition,
                       const RegionFunction& body);

// Lowers one branch if the predicate is a constant, and emits an IF otherwise. The branches get no
// arguments: they import what they need.
Symbols lower_branches(Frame& frame, Wire predicate, const RegionFunction& if_true,
                       const RegionFunction& if_false);

}  // namespace pare
