#pragma once

#include "graph/targets/xnnpack/rules.h"

// What XNNPACK does with a whole graph on a phone. The source is xnn_subgraph_rewrite_for_nchw in
// its subgraph.c, and the faults were found by running stock LiteRT.
namespace pare {

// Connected nodes with a CHW form, which XNNPACK runs in that layout together or not at all.
struct XnnpackRegion {
  std::vector<NodeId> nodes;
  // Its 1x1 convolutions, and their weights counted together.
  std::vector<NodeId> pointwise;
  int64_t weights = 0;
  int64_t zeros = 0;
  // What keeps it dense, whatever its zeros.
  std::vector<BrokenRule> broken;
  // What XNNPACK does not check. If it runs the region sparse, it fails or gives wrong results.
  std::vector<BrokenRule> faults;

  bool is_sparse_enough() const { return 3 * zeros > 2 * weights; }
  // Whether enough zeros would make it run sparse, and right.
  bool can_qualify() const { return broken.empty() && faults.empty() && !pointwise.empty(); }
};

// Empty if the graph has no node that can close a region, since XNNPACK then looks no further.
std::vector<XnnpackRegion> xnnpack_regions(const Subgraph& graph);

SparseVerdict xnnpack_verdict(const Subgraph& graph);

// For a model whose weights are stored sparse. Makes XNNPACK run dense each region that it would
// get wrong. What the model computes stays the same. Returns whether there was one.
bool avoid_xnnpack_faults(Model& model);

}  // namespace pare
