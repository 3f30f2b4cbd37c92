#pragma once

#include <vector>

#include "runtime/bindings/delegate/stock_abi.h"
#include "runtime/model/model.h"

namespace pare::stock {

// A subgraph of a stock interpreter, as Pare's model. Constants view stock's memory.
struct Graph {
  // Tensors have stock's numbers, and nodes are in the order of its plan.
  Subgraph subgraph;
  // For each node: stock's number for it, and whether Pare knows all about it and its operands.
  std::vector<int> node_numbers;
  std::vector<bool> is_understood;
};

// Fails if stock's structs are laid out otherwise than in stock_abi.h.
Graph read_graph(Context& context);

Shape shape_of(const Tensor& tensor);

// The items with their count in front, in memory that `free` releases.
struct Free {
  void operator()(IntList* list) const;
};
std::unique_ptr<IntList, Free> make_list(std::span<const int> items);

}  // namespace pare::stock
