// Judges a graph, rewrites the nodes that the target objects to, and judges it again.
#include <algorithm>

#include "graph/edit.h"
#include "graph/signatures.h"
#include "graph/targets/forms/forms.h"
#include "graph/targets/forms/whole_graph.h"
#include "graph/targets/stock/check.h"
#include "graph/targets/stock/shared_buffers.h"
#include "graph/targets/table.h"
#include "graph/targets/target.h"
#include "graph/tflite/op_versions.h"
#include "graph/tflite/sparse_storage.h"
#include "runtime/base/text.h"
#include "runtime/ops/transposed_and_3d.h"
#include "runtime/ops/unary.h"

namespace pare {
namespace {

// Each form leads to simpler nodes, and the longest chain is half as long.
constexpr int kMostRounds = 16;
constexpr size_t kMostListed = 10;

struct Aim {
  // Whether nodes that the target takes are rewritten too, where that is worth it.
  bool mends_cautions;
  bool allows_float;
  // Then nodes may be left for later.
  bool precedes_quantizing = false;
};

Wire merged_reshapes(Wire y) {
  if (!y.in(0).is(Op::RESHAPE) || !is_static(y.shape())) return {};
  const Wire x = y.in(0).in(0);
  return y.builder().is_output(y) ? emit(Op::RESHAPE, {x, ints(x, y.shape())})
                                  : reshape(x, y.shape());
}

constexpr Rewrite kCleanUps[] = {{"merged_reshapes", on_one_output<merged_reshapes>, Op::RESHAPE},
                                 {"to_constant", on_one_output<to_constant>, Op::RESHAPE}};
constexpr Rewrite kLookUp[] = {{"to_look_up", on_one_output<to_look_up>}};
constexpr Rewrite kInFloat[] = {{"in_float", in_float}};

// What keeps a graph from running whole and rightly.
std::vector<Delegation::Remark> objections(const Delegation& delegation) {
  std::vector<Delegation::Remark> all = delegation.refused;
  std::erase_if(all, std::mem_fn(&Delegation::Remark::is_left_over));
  all.insert(all.end(), delegation.faults.begin(), delegation.faults.end());
  return all;
}

// Weights aside.
bool is_quantized(const Subgraph& graph, const Node& node) {
  const auto is_quantized_value = [&](TensorId id) {
    return id != kAbsent && graph.tensors[id].is_quantized() && !graph.tensors[id].is_constant();
  };
  return std::ranges::any_of(node.inputs, is_quantized_value) ||
         std::ranges::any_of(node.outputs, is_quantized_value);
}

// Rewrites need sizes that are fixed, and above zero.
bool has_plain_sizes(const Subgraph& graph, const Node& node) {
  return std::ranges::all_of(NodeFacts{graph, node}.tensors(), [](const Tensor* tensor) {
    return tensor->dynamic_axes == 0 && (tensor->is_constant() || element_count(tensor->shape) > 0);
  });
}

class Tailor {
 public:
  Tailor(Model model, const Target& target, const Aim& aim)
      : model_(std::move(model)), target_(target), rules_(*target.tailoring), aim_(aim) {
    if (const int count = inline_composites(model_))
      rewritten_[name_of(Op::STABLEHLO_COMPOSITE)] = count;
    for (const Subgraph& graph : model_.subgraphs) {
      if (const auto count = std::ranges::count(graph.nodes, Op::DENSIFY, &Node::op))
        rewritten_[name_of(Op::DENSIFY)] += static_cast<int>(count);
    }
    store_dense(model_);
    const std::vector<int32_t> entries = entry_graphs(model_);
    for (index_ = 0; index_ < std::ssize(model_.subgraphs); ++index_) {
      const bool is_entry = std::ranges::count(entries, index_) > 0;
      if (is_entry || target.delegate->stands_alone) tailor_graph(is_entry);
    }
    for (const int32_t entry : entries) {
      if (!aim.precedes_quantizing) require_taken(with_entry_as_main(model_, entry));
    }
    if (!aim.precedes_quantizing) require_stock_runs(model_);
  }

  Tailoring into(Model& model) && {
    model = std::move(model_);
    for (const auto& [op, count] : rewritten_)
      tailoring_.changes.push_back(
          fmt::format("{} {} node(s) rewritten for {}", count, op, target_.name));
    if (!floats_.empty() && !rules_.computes_in_float) {
      tailoring_.warnings.push_back(
          fmt::format("{} lacks the quantized form of {} node(s), which run in float: {}",
                      target_.name, floats_.size(), join(floats_, ", ", kMostListed)));
    }
    return std::move(tailoring_);
  }

 private:
  Subgraph& graph() { return model_.subgraphs[index_]; }

  // An 8-bit op that can become a table, or a float node at no cost, is more exact left whole.
  // The quantizer needs FAKE_QUANT for its range.
  bool waits_for_grids(const Node& node) const {
    const OpRule* rule = stock_rule(node.op);
    return aim_.precedes_quantizing && rule && rule->grid != GridRule::kNone &&
           (rules_.computes_in_float || is_unary(node.op) || rule->grid == GridRule::kTrained);
  }

  std::vector<NodeId> misfits(bool with_cautions) {
    const Delegation delegation = Delegation::of(graph(), *target_.delegate);
    std::vector<NodeId> nodes = with_cautions ? delegation.worth_mending : std::vector<NodeId>();
    for (const Delegation::Remark& remark : objections(delegation)) nodes.push_back(remark.node);
    return nodes;
  }

  void tailor_graph(bool is_entry) {
    if (!target_.delegate->stands_alone && misfits(aim_.mends_cautions).empty()) return;
    if (is_entry) announce_fixed_inputs();
    // A file's custom ops are taken to have side effects, which no rewrite would pass.
    for (Node& node : graph().nodes) {
      if (node.custom_name == kMediaPipeTransposedConvolution) node.may_change_state = false;
    }
    fix_shapes(graph());
    edit(model_, index_, [](Builder&) {});
    if (is_entry) narrow_if_refused();
    originals_.clear();
    for (const Node& node : graph().nodes) originals_.emplace(graph().name_of(node), op_name(node));
    for (int round = 0; round < kMostRounds; ++round) {
      if (!separate_outputs() && !rewrite_misfits() && !resort_to_other_types()) break;
    }
    // The new reshapes could lead stock's CPU kernels astray.
    if (!aim_.precedes_quantizing) protect_shared_buffers(graph());
  }

  void announce_fixed_inputs() {
    for (const TensorId id : graph().inputs) {
      const Tensor& input = graph().tensors[id];
      if (input.dynamic_axes == 0) continue;
      // Only a batch is likely to be meant as 1.
      for (int axis = input.shape.size() > 1 ? 1 : 0; axis < rank_of(input.shape); ++axis) {
        require(input.signature()[axis] != kDynamic || input.shape[axis] > 1,
                "--target {} needs fixed sizes, but input '{}' is {}. Convert the source with "
                "--input NAME=SHAPE",
                target_.name, input.name, to_string(input.signature()));
      }
      tailoring_.warnings.push_back(
          fmt::format("input '{}' is fixed at {} for {}. --input chooses another shape", input.name,
                      to_string(input.shape), target_.name));
    }
  }

  void narrow_if_refused() {
    const auto is_wide = [&](TensorId id) {
      return id != kAbsent && graph().tensors[id].type == DataType::kInt64;
    };
    const bool is_refused = std::ranges::any_of(misfits(false), [&](NodeId id) {
      const Node& node = graph().nodes[id];
      return std::ranges::any_of(node.inputs, is_wide) ||
             std::ranges::any_of(node.outputs, is_wide);
    });
    if (!is_refused) return;
    std::vector<TensorId> wide;
    std::ranges::copy_if(graph().outputs, std::back_inserter(wide), is_wide);
    narrow_indices(graph());
    for (const TensorId id : wide) {
      if (is_wide(id)) continue;
      tailoring_.warnings.push_back(
          fmt::format("output '{}' is int32, as {} does not take it in int64",
                      graph().tensors[id].name, target_.name));
    }
  }

  // By first output, and whether each is quantized.
  std::map<TensorId, bool> candidates(bool with_cautions) {
    std::map<TensorId, bool> chosen;
    for (const NodeId id : misfits(with_cautions)) {
      const Node& node = graph().nodes[id];
      if (!node.outputs.empty() && has_plain_sizes(graph(), node) && !waits_for_grids(node))
        chosen[node.outputs[0]] = is_quantized(graph(), node);
    }
    return chosen;
  }

  // Other converters often mark a node with a higher version than it needs.
  void lower_versions() {
    for (const NodeId id : misfits(false)) {
      Node& node = graph().nodes[id];
      if (stock_rule(node.op) && node.version > lowest_version(graph(), node))
        node.version = lowest_version(graph(), node);
    }
  }

  // A misfit that is an output and also feeds other nodes hands the output to a copy.
  bool separate_outputs() {
    const std::vector<std::vector<NodeId>> readers = graph().consumers();
    const auto is_read = [&](TensorId id) { return !readers[id].empty(); };
    const std::vector<TensorId> ids = graph().outputs;
    if (std::ranges::none_of(ids, is_read)) return false;
    const std::map<TensorId, bool> chosen = candidates(false);
    const auto needs_copy = [&](TensorId id) { return is_read(id) && chosen.contains(id); };
    if (std::ranges::none_of(ids, needs_copy)) return false;
    for (const TensorId id : ids) {
      if (needs_copy(id)) note_rewritten(graph().tensors[id].name);
    }
    edit(model_, index_, [&](Builder& builder) {
      Wires outputs;
      for (const TensorId id : ids) {
        const Wire x(builder, id);
        outputs.push_back(
            needs_copy(id)
                ? builder.add_opaque_node({Op::RESHAPE}, {x, ints(x, x.shape())}, {x.tensor()})[0]
                : x);
      }
      builder.set_outputs(outputs);
    });
    return true;
  }

  bool rewrite_misfits() {
    lower_versions();
    return !apply(candidates(aim_.mends_cautions), rules_.float_forms, rules_.forms).empty();
  }

  bool resort_to_other_types() {
    if (!rules_.computes_in_float && !apply(candidates(false), {}, kLookUp).empty()) return true;
    if (!aim_.allows_float && !rules_.computes_in_float) return false;
    const std::vector<std::string> names = apply(candidates(false), {}, kInFloat);
    floats_.insert(floats_.end(), names.begin(), names.end());
    return !names.empty();
  }

  // Returns the names of the nodes that it has replaced.
  std::vector<std::string> apply(const std::map<TensorId, bool>& chosen,
                                 std::span<const Rewrite> float_forms,
                                 std::span<const Rewrite> forms) {
    std::vector<std::string> replaced;
    if (chosen.empty()) return replaced;
    edit(model_, index_, [&](Builder& builder) {
      const TensorId first_new = builder.tensor_count();
      const auto is_chosen = [&](Wire first) { return chosen.contains(first.id()); };
      const auto is_chosen_float = [&](Wire first) {
        return is_chosen(first) && !chosen.at(first.id());
      };
      // An op that is refused for its rank may well be taken with fewer axes.
      const auto is_chosen_and_high = [&](Wire first) {
        return is_chosen(first) && first.rank() > kImageRank;
      };
      sweep(builder, forms, {.selects = is_chosen_and_high, .keeps_ranges = true});
      sweep(builder, float_forms, {.selects = is_chosen_float, .keeps_ranges = true});
      sweep(builder, forms, {.selects = is_chosen, .keeps_ranges = true});
      for (const auto& [id, is_quantized] : chosen) {
        const Wire old(builder, id);
        if (!old.producer()) replaced.push_back(old.tensor().name);
      }
      spread_grids(builder, first_new);
      if (!replaced.empty())
        sweep(builder, kCleanUps, {.visits_added = true, .keeps_ranges = true});
    });
    for (const std::string& name : replaced) note_rewritten(name);
    return replaced;
  }

  void note_rewritten(const std::string& name) {
    if (const auto original = originals_.extract(name)) ++rewritten_[original.mapped()];
  }

  void require_taken(const Model& model) const {
    const Subgraph& graph = model.main();
    std::vector<std::string> lines;
    bool may_need_float = false;
    for (const Delegation::Remark& remark : objections(Delegation::of(model, *target_.delegate))) {
      const Node& node = graph.nodes[remark.node];
      lines.push_back(graph.describe(node) + ": " + remark.text);
      may_need_float |=
          !aim_.allows_float && !rules_.computes_in_float && is_quantized(graph, node);
    }
    require(lines.empty(), "--target {} does not take {} node(s), and no rewrite helps:\n  {}\n{}",
            target_.name, lines.size(), join(lines, "\n  ", kMostListed),
            may_need_float ? "Give --allow-float to leave them in float"
                           : "Cut them off with --input and --output, or leave out --target");
  }

  Model model_;
  const Target& target_;
  const TailoringRules& rules_;
  Aim aim_;
  int32_t index_ = 0;
  // The ops of the nodes that have not been rewritten yet, by name.
  std::map<std::string, std::string> originals_;
  std::map<std::string, int> rewritten_;
  std::vector<std::string> floats_;
  Tailoring tailoring_;
};

// Mending a caution must not cost the user the file.
Tailor tailored(const Model& model, const Target& target, Aim& aim) {
  try {
    return {model, target, aim};
  } catch (const Error&) {
    aim.mends_cautions = false;
  }
  return {model, target, aim};
}

}  // namespace

Tailoring tailor_to_target(Model& model, const Target& target, bool allows_float) {
  if (!target.tailoring) return {};
  Aim aim{.mends_cautions = true, .allows_float = allows_float};
  return tailored(model, target, aim).into(model);
}

Tailoring tailor_before_quantizing(Model& model, const Target& target) {
  if (!target.tailoring) return {};
  Aim aim{.mends_cautions = true, .allows_float = true};
  tailored(model, target, aim);
  aim.precedes_quantizing = true;
  return Tailor(model, target, aim).into(model);
}

}  // namespace pare
