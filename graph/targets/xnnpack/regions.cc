#include "graph/targets/xnnpack/regions.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace pare {
namespace {

class RegionFinder {
 public:
  explicit RegionFinder(const Subgraph& graph) : graph_(graph), rules_(graph) {
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id)
      has_form_.push_back(!rules_.constants().unpacks(graph.nodes[id]) && !rules_.check(id));
  }

  std::vector<XnnpackRegion> find() const {
    // Each node joins the regions of the nodes that it reads.
    std::vector<NodeId> leaders(has_form_.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader = [&](NodeId id) {
      while (leaders[id] != id) id = leaders[id] = leaders[leaders[id]];
      return id;
    };
    bool has_end = false;
    bool has_joined_end = false;
    for (NodeId id = 0; id < std::ssize(leaders); ++id) {
      if (!reads_chw(id)) continue;
      has_end = has_end || rules_.closes(id);
      for (const TensorId input : rules_.activations_of(id)) {
        const NodeId producer = rules_.producer_of(input);
        if (!writes_chw(producer)) continue;
        leaders[leader(producer)] = id;
        has_joined_end = has_joined_end || rules_.closes(id);
      }
    }
    if (!has_end) return {};
    std::map<NodeId, XnnpackRegion> by_leader;
    for (NodeId id = 0; id < std::ssize(leaders); ++id) {
      if (has_form_[id]) add(id, by_leader[leader(id)]);
    }
    std::vector<XnnpackRegion> regions;
    for (auto& [id, region] : by_leader) {
      // XNNPACK then gives up before it can go wrong.
      if (!has_joined_end)
        std::ranges::move(std::exchange(region.faults, {}), std::back_inserter(region.broken));
      regions.push_back(std::move(region));
    }
    return regions;
  }

 private:
  bool reads_chw(NodeId id) const { return has_form_[id] && !rules_.opens(id); }
  bool writes_chw(NodeId id) const {
    return id != kAbsent && has_form_[id] && graph_.nodes[id].op != Op::DEPTH_TO_SPACE;
  }

  void add(NodeId id, XnnpackRegion& region) const {
    const Node& node = graph_.nodes[id];
    region.nodes.push_back(id);
    if (reads_chw(id)) check_inputs(id, region.broken);
    if (writes_chw(id)) check_result(id, region);
    if (!rules_.is_pointwise(id)) return;
    const Array weights = rules_.constants().real_value(node.inputs[1]);
    region.pointwise.push_back(id);
    region.weights += weights.size();
    region.zeros += std::ranges::count(weights.as<float>(), 0.0F);
  }

  void check_inputs(NodeId id, std::vector<BrokenRule>& broken) const {
    for (const TensorId input : rules_.activations_of(id)) {
      const NodeId producer = rules_.producer_of(input);
      if (writes_chw(producer)) continue;
      const BrokenRule opening{id, "opening",
                               "its input must come from a 3x3 convolution at stride 2 on three "
                               "channels, by way of nodes with a CHW kernel"};
      broken.push_back(producer == kAbsent ? opening : rules_.check(producer).value_or(opening));
    }
  }

  void check_result(NodeId id, XnnpackRegion& region) const {
    const std::vector<NodeId> readers = rules_.readers_of(id);
    const bool is_output = rules_.is_output(graph_.nodes[id].outputs[0]);
    const auto inside = std::ranges::count_if(readers, [&](NodeId r) { return reads_chw(r); });
    if (inside > 0 && (is_output || inside < std::ssize(readers))) {
      region.broken.push_back({id, "closing", "its result is needed outside the region too"});
    } else if (rules_.closes(id)) {
      if (!is_sound_reduction(id, readers, inside > 0)) {
        region.faults.push_back(
            {id, "closing",
             "it must be over height and width. It may keep those axes only for a reshape, or for "
             "1x1 convolutions that lead back into the region"});
      }
    } else if (inside == 0 && !rules_.opens(id)) {
      region.faults.push_back({id, "closing",
                               "its result leaves the region, which only that of a mean over "
                               "height and width or of DEPTH_TO_SPACE may do"});
    }
  }

  // With kept axes, XNNPACK gives the result a wrong shape, which only some readers ignore.
  bool is_sound_reduction(NodeId id, const std::vector<NodeId>& readers, bool stays_chw) const {
    const Node& node = graph_.nodes[id];
    if (!rules_.reduces_image(id)) return false;
    if (!node.options.as<fb::ReduceOptions>().keep_dims()) return !stays_chw;
    return !rules_.is_output(node.outputs[0]) && std::ranges::all_of(readers, [&](NodeId reader) {
      const Op op = graph_.nodes[reader].op;
      return stays_chw ? rules_.is_pointwise(reader)
                       : op == Op::RESHAPE || op == Op::FULLY_CONNECTED;
    });
  }

  const Subgraph& graph_;
  XnnpackRules rules_;
  std::vector<bool> has_form_;
};

// LiteRT asks for sparse kernels only if it hands XNNPACK a layer whose weights are stored sparse.
bool is_hinted(const Subgraph& graph) {
  const Constants constants(graph);
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return (node.op == Op::CONV_2D || node.op == Op::DEPTHWISE_CONV_2D) &&
           constants.contains(node.input(1)) &&
           graph.tensors[constants.stored_as(node.inputs[1])].sparsity != nullptr;
  });
}

bool goes_sparse(const XnnpackRegion& region) {
  return region.broken.empty() && region.is_sparse_enough();
}

// The last node that could close a region. What follows it is a head, which is meant to run dense.
NodeId last_end(const Subgraph& graph) {
  const XnnpackRules rules(graph);
  auto id = static_cast<NodeId>(graph.nodes.size()) - 1;
  while (id >= 0 && !rules.closes(id)) --id;
  return id;
}

BrokenRule missing_end(const Subgraph& graph) {
  NodeId pool = kAbsent;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (graph.nodes[id].op == Op::AVERAGE_POOL_2D) pool = id;
  }
  return {pool, "closing",
          "a region must end in a float MEAN over height and width or in DEPTH_TO_SPACE, and the "
          "model has neither"};
}

// XNNPACK does not take PADV2, so the first convolution then lacks the padding to open a region.
void keep_dense(Subgraph& graph, const XnnpackRegion& region) {
  const Subgraph before = graph;
  const XnnpackRules rules(before);
  for (const NodeId id : region.nodes) {
    if (!rules.opens(id)) continue;
    Node& pad = graph.nodes[rules.producer_of(before.nodes[id].inputs[0])];
    pad = {Op::PADV2, pad.inputs, pad.outputs};
    pad.inputs.push_back(
        graph.add_tensor(Tensor::constant(Array::scalar(0.0F), graph.name_of(pad) + "/zero")));
  }
}

}  // namespace

std::vector<XnnpackRegion> xnnpack_regions(const Subgraph& graph) {
  return RegionFinder(graph).find();
}

SparseVerdict xnnpack_verdict(const Subgraph& graph) {
  SparseVerdict verdict;
  const auto report = [&](const std::vector<BrokenRule>& rules) {
    verdict.broken.insert(verdict.broken.end(), rules.begin(), rules.end());
  };
  const std::vector<XnnpackRegion> regions = xnnpack_regions(graph);
  if (regions.empty()) report({missing_end(graph)});
  const bool hinted = is_hinted(graph);
  const NodeId end = last_end(graph);
  for (const XnnpackRegion& region : regions) {
    if (hinted && goes_sparse(region)) {
      report(region.faults);
      verdict.is_faulty = verdict.is_faulty || !region.faults.empty();
      std::ranges::copy(region.pointwise, std::back_inserter(verdict.sparse_layers));
      continue;
    }
    const bool is_closed = std::ranges::any_of(region.nodes, [&](NodeId id) {
      const Op op = graph.nodes[id].op;
      return op == Op::MEAN || op == Op::SUM || op == Op::DEPTH_TO_SPACE;
    });
    // Arithmetic on the model's input, or a head, was never going to run sparse.
    if (!is_closed && (region.pointwise.empty() || region.nodes.front() > end)) continue;
    report(region.broken);
    if (!is_closed) continue;
    report(region.faults);
    if (region.is_sparse_enough()) continue;
    report({{region.nodes.back(), "sparsity",
             fmt::format("more than 2/3 of the 1x1 weights in its region must be zero, and {} of "
                         "{} are",
                         region.zeros, region.weights)}});
  }
  if (!hinted) {
    report({{kAbsent, "storage",
             "LiteRT asks for sparse kernels only if a convolution's weights are stored sparse"}});
  }
  if (verdict.is_faulty) verdict.sparse_layers.clear();
  return verdict;
}

bool avoid_xnnpack_faults(Model& model) {
  bool found = false;
  for (Subgraph& graph : model.subgraphs) {
    if (!is_hinted(graph)) continue;
    for (const XnnpackRegion& region : xnnpack_regions(graph)) {
      if (!goes_sparse(region) || region.faults.empty()) continue;
      keep_dense(graph, region);
      found = true;
    }
  }
  return found;
}

}  // namespace pare
