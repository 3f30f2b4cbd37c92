#pragma once

#include <functional>
#include <map>

#include "converter/lowering/symbol.h"

namespace pare {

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

  // Ends the subgraph, and gives its index.
  int32_t finish(const std::string& name, const Wires& inputs, const Wires& outputs);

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

// Lowers one branch if the predicate is a constant, and emits an IF otherwise. The branches get no
// arguments: they import what they need.
Symbols lower_branches(Frame& frame, Wire predicate, const RegionFunction& if_true,
                       const RegionFunction& if_false);

}  // namespace pare
