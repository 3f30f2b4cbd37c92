#include "quantizer/plan.h"

#include <cmath>
#include <numeric>

#include "graph/targets/stock/scales.h"
#include "quantizer/constant_grids.h"
#include "quantizer/float_regions.h"
#include "quantizer/regions.h"
#include "quantizer/sentinels.h"
#include "quantizer/shared_weights.h"
#include "quantizer/weights.h"
#include "runtime/base/text.h"
#include "runtime/ops/conversion.h"

namespace pare {
namespace {

// Below this, a softmax uses under 16 of its 256 steps. A finer grid leaves room for larger values.
constexpr float kSmallProbability = 1.0F / 16;
constexpr float kSoftmaxHeadroom = 2;

Grid trained_grid(const Node& node) {
  const auto& o = node.options.as<fb::FakeQuantOptions>();
  const FakeQuantGrid grid = FakeQuantGrid::of(o.min(), o.max(), o.bits(), o.narrow_range());
  return o.bits() == 8 && grid.scale > 0 ? Grid{grid.scale, grid.zero_point}
                                         : Grid::covering({grid.min, grid.max});
}

// Too close for a QUANTIZE node between them to be worth its rounding.
bool are_close(const Grid& a, const Grid& b) {
  const float slack = 1.5F * std::min(a.scale, b.scale);
  return std::abs(a.range().min - b.range().min) <= slack &&
         std::abs(a.range().max - b.range().max) <= slack;
}

Range arithmetic_range(Op op, const Range& a, const Range& b) {
  if (a.empty() || b.empty()) return {};
  if (op == Op::ADD) return {a.min + b.min, a.max + b.max};
  if (op == Op::SUB) return {a.min - b.max, a.max - b.min};
  return Range::of(std::array{a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max});
}

Clamp clamp_of(const Node& node) {
  switch (node.op) {
    case Op::RELU:
      return Clamp::of(Activation::RELU);
    case Op::RELU6:
      return Clamp::of(Activation::RELU6);
    case Op::RELU_N1_TO_1:
      return Clamp::of(Activation::RELU_N1_TO_1);
    case Op::RELU_0_TO_1:
      return {0, 1};
    default:
      return Clamp::of(node.activation() > Activation::RELU6 ? Activation::NONE
                                                             : node.activation());
  }
}

// Sorts the activations into groups that share one grid, and finds each group's.
class Planner {
 public:
  Planner(const Subgraph& graph, Plan& plan, const std::vector<Range>& measured,
          const QuantizeOptions& options)
      : graph_(graph),
        plan_(plan),
        options_(options),
        consumers_(graph.consumers()),
        is_measured_(!measured.empty()),
        ranges_(measured),
        parents_(graph.tensors.size()),
        pins_(graph.tensors.size()) {
    ranges_.resize(graph.tensors.size());
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void run() {
    choose_interface();
    pin_given_grids();
    for_quantized([&](const Node& node, const OpRule& rule) { join_moved(node, rule); });
    for_quantized([&](const Node& node, const OpRule& rule) { join_trained(node, rule); });
    for_quantized([&](const Node& node, const OpRule& rule) { join_merged(node, rule); });
    for_quantized([&](const Node& node, const OpRule& rule) { join_compared(node, rule); });
    complete_ranges();
    choose_grids();
    for_quantized([&](const Node& node, const OpRule&) { coarsen_output(node); });
    for_quantized([&](const Node& node, const OpRule&) { detour_output(node); });
    for_quantized([&](const Node& node, const OpRule&) { warn_of_mixed_ranges(node); });
    std::vector<std::optional<Grid>> by_group = plan_.grids;
    for (TensorId id = 0; id < std::ssize(by_group); ++id) plan_.grids[id] = by_group[group(id)];
  }

 private:
  void for_quantized(const std::function<void(const Node&, const OpRule&)>& visit) const {
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      if (plan_.recipes.is_quantized(id)) visit(graph_.nodes[id], *find_rule(graph_.nodes[id].op));
    }
  }

  NodeId id_of(const Node& node) const { return static_cast<NodeId>(&node - graph_.nodes.data()); }

  std::vector<TensorId> activations(const std::vector<TensorId>& ids) const {
    return float_activations(graph_, ids);
  }

  TensorId group(TensorId id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }
  std::optional<Grid>& pin(TensorId id) { return pins_[group(id)]; }
  // Where both are pinned, `keeper`'s grid holds.
  void join_groups(TensorId keeper, TensorId other) {
    if (!pin(keeper)) pin(keeper) = pin(other);
    parents_[group(other)] = group(keeper);
  }
  bool is_private(TensorId id) const {
    return consumers_[id].size() == 1 && std::ranges::count(graph_.outputs, id) == 0;
  }

  void choose_interface() {
    const std::vector<NodeId> producers = graph_.producers();
    const auto type_for = [&](TensorId id, std::optional<DataType> wanted) {
      const Tensor& tensor = graph_.tensors[id];
      const bool stays =
          tensor.type != DataType::kFloat32 || tensor.is_constant() ||
          (producers[id] != kAbsent && is_float_by_design(graph_.nodes[producers[id]]));
      const bool is_delicate = plan_.recipes.float_ends.contains(id);
      const DataType usual = is_delicate ? tensor.type : options_.usual_recipe().activations;
      return stays ? tensor.type : wanted.value_or(usual);
    };
    for (const TensorId id : graph_.inputs)
      plan_.input_types.push_back(type_for(id, options_.input_type));
    for (const TensorId id : graph_.outputs)
      plan_.output_types.push_back(type_for(id, options_.output_type));
  }

  // A DSP has no int16 softmax.
  bool gives_small_probabilities(const Node& node) const {
    return node.op == Op::SOFTMAX && is_measured_ && !options_.target &&
           plan_.recipes.type_of(id_of(node)) == DataType::kInt8 &&
           ranges_[node.outputs[0]].max < kSmallProbability;
  }

  void pin_given_grids() {
    for (const auto& [index, grid] : options_.input_grids) {
      require(index < graph_.inputs.size() && std::isnormal(grid.scale) && grid.scale > 0 &&
                  grid.zero_point >= 0 && grid.zero_point <= Grid::kSteps,
              "input {} cannot have scale {} and zero point {}: its range must hold zero", index,
              grid.scale, grid.zero_point);
      pin(graph_.inputs[index]) = grid;
    }
    for_quantized([&](const Node& node, const OpRule& rule) {
      if (gives_small_probabilities(node)) {
        plan_.fine_softmaxes.insert(id_of(node));
        ranges_[node.outputs[0]].max *= kSoftmaxHeadroom;
      } else if (rule.grid == GridRule::kFixed) {
        pin(node.outputs[0]) = fixed_grid(rule);
      }
      if (rule.grid == GridRule::kTrained) pin(node.outputs[0]) = trained_grid(node);
      // What is picked from a shared table is on the table's grid.
      if (rule.grid != GridRule::kMoves) return;
      const std::vector<TensorId> inputs = float_tensors(graph_, node.inputs);
      if (inputs.size() == 1 && plan_.shared_constants.contains(inputs[0])) {
        for (const TensorId id : activations(node.outputs))
          pin(id) = plan_.shared_constants.at(inputs[0]);
      }
    });
  }

  void join_moved(const Node& node, const OpRule& rule) {
    const std::vector<TensorId> inputs = float_tensors(graph_, node.inputs);
    if (!rule.shares_grid()) return;
    const std::vector<TensorId> outputs = activations(node.outputs);
    for (const TensorId output : outputs) join_groups(outputs[0], output);
    if (inputs.size() == 1 && activations(inputs).size() == 1) join_groups(inputs[0], outputs[0]);
  }

  // What feeds FAKE_QUANT is computed straight onto its grid, unless others read it unrounded.
  void join_trained(const Node& node, const OpRule& rule) {
    if (rule.grid != GridRule::kTrained || activations(node.inputs).empty()) return;
    const TensorId input = node.inputs[0];
    const TensorId output = node.outputs[0];
    if (pin(input) ? are_close(*pin(input), *pin(output)) : is_private(input))
      join_groups(input, output);
  }

  // An operand that cannot take the output's grid keeps its own, and is converted on the way in.
  void join_merged(const Node& node, const OpRule& rule) {
    const std::vector<TensorId> inputs = float_tensors(graph_, node.inputs);
    if (!rule.shares_grid() || inputs.size() < 2) return;
    const TensorId output = node.outputs[0];
    const bool all_alike = std::ranges::all_of(
        inputs, [&](TensorId id) { return pin(id) && pin(id) == pin(inputs[0]); });
    if (all_alike && (!pin(output) || are_close(*pin(output), *pin(inputs[0])))) {
      join_groups(inputs[0], output);
    }
    for (const TensorId input : activations(inputs)) {
      if (!pin(input) && (!pin(output) || is_private(input))) join_groups(output, input);
    }
  }

  // Equal values stay equal only on one grid. Operands of unlike sizes are seldom equal, and the
  // smaller would lose its precision.
  void join_compared(const Node& node, const OpRule& rule) {
    constexpr float kMostRatio = 2;
    const std::vector<TensorId> inputs = activations(node.inputs);
    if (rule.scales != ScaleRule::kCompares || inputs.size() != 2 || pin(inputs[0]) ||
        pin(inputs[1]))
      return;
    const float a = ranges_[inputs[0]].peak();
    const float b = ranges_[inputs[1]].peak();
    const bool is_equality = node.op == Op::EQUAL || node.op == Op::NOT_EQUAL;
    if (is_equality || (is_measured_ && std::max(a, b) <= kMostRatio * std::min(a, b)))
      join_groups(inputs[0], inputs[1]);
  }

  Range range_of_operand(TensorId id) const {
    const Tensor& tensor = graph_.tensors[id];
    return tensor.is_constant() ? Range::of(tensor.data.as<float>()) : ranges_[id];
  }

  // What can be said of an output without samples.
  Range derived_range(const Node& node) const {
    const OpRule* rule = find_rule(node.op);
    const std::vector<TensorId> inputs = float_tensors(graph_, node.inputs);
    Range range = options_.default_range.value_or(Range{});
    const auto is_known = [&](TensorId id) { return !range_of_operand(id).empty(); };
    if (rule && (rule->shares_grid() || rule->grid == GridRule::kNarrows)) {
      if (std::ranges::all_of(inputs, is_known)) {
        range = {};
        for (const TensorId id : inputs) {
          if (rule->grid != GridRule::kPicks || !is_sentinel(graph_.tensors[id]))
            range.include(range_of_operand(id));
        }
      }
    } else if (rule && rule->grid == GridRule::kFixed) {
      range = fixed_grid(*rule).range();
    } else if (node.op == Op::FAKE_QUANT) {
      range = trained_grid(node).range();
    } else if (range.empty() && inputs.size() == 2 &&
               (node.op == Op::ADD || node.op == Op::SUB || node.op == Op::MUL)) {
      range = arithmetic_range(node.op, range_of_operand(inputs[0]), range_of_operand(inputs[1]));
    }
    const Clamp clamp = clamp_of(node);
    if (!range.empty()) return {clamp(range.min), clamp(range.max)};
    return std::isfinite(clamp.max) ? Range{clamp.min, clamp.max} : Range{};
  }

  void complete_ranges() {
    // With several inputs and samples, only some of the inputs may be images.
    const Preprocessing& pixels = options_.preprocessing;
    for (const TensorId id : graph_.inputs) {
      if (pixels.scales_pixels() && (graph_.inputs.size() == 1 || !is_measured_))
        ranges_[id].include({pixels.extremes().first, pixels.extremes().second});
      if (ranges_[id].empty()) ranges_[id] = options_.default_range.value_or(Range{});
      if (pin(id)) ranges_[id] = pin(id)->range();
    }
    for (const Node& node : graph_.nodes) {
      for (const TensorId id : activations(node.outputs)) {
        if (!is_measured_) ranges_[id] = pin(id) ? pin(id)->range() : derived_range(node);
      }
    }
  }

  std::vector<bool> find_stored_tensors() const {
    std::vector<bool> stored(graph_.tensors.size());
    for_quantized([&](const Node& node, const OpRule&) {
      for (const TensorId id : activations(node.inputs)) stored[id] = true;
      for (const TensorId id : activations(node.outputs)) stored[id] = true;
    });
    const auto mark = [&](const std::vector<TensorId>& ids, const std::vector<DataType>& types) {
      for (size_t i = 0; i < ids.size(); ++i)
        if (types[i] != graph_.tensors[ids[i]].type) stored[ids[i]] = true;
    };
    mark(graph_.inputs, plan_.input_types);
    mark(graph_.outputs, plan_.output_types);
    return stored;
  }

  void choose_grids() {
    const std::vector<bool> stored = find_stored_tensors();
    std::vector<Range> spans(stored.size());
    // Rows of a table that no sample looked up must fit too.
    for_quantized([&](const Node& node, const OpRule& rule) {
      for (const TensorId id : float_tensors(graph_, node.inputs)) {
        if (rule.grid == GridRule::kMoves && graph_.tensors[id].is_constant())
          spans[group(node.outputs[0])].include(range_of_operand(id));
      }
    });
    std::vector<std::string> unknown;
    for (TensorId id = 0; id < std::ssize(stored); ++id) {
      if (!stored[id] || pin(id)) continue;
      if (ranges_[id].empty() && !is_measured_) unknown.push_back(graph_.tensors[id].name);
      spans[group(id)].include(ranges_[id]);
      require(std::isfinite(spans[group(id)].width()),
              "'{}' takes NaN or infinite values, which 8 bits cannot hold. Check the samples and "
              "--range, or leave the nodes around it in float with --skip",
              graph_.tensors[id].name);
    }
    require(unknown.empty(),
            "the range of {} tensor(s) is not known: {}. Give --data with typical samples, or "
            "--range if only an image input lacks one; --type dynamic and float16 need neither",
            unknown.size(), join(unknown, ", ", 4));
    plan_.grids.resize(stored.size());
    for (TensorId id = 0; id < std::ssize(stored); ++id) {
      if (stored[id]) plan_.grids[group(id)] = pin(id).value_or(Grid::covering(spans[group(id)]));
    }
    for_quantized([&](const Node& node, const OpRule&) {
      if (node.op == Op::MEAN) make_room_for_rounded_input(node);
    });
  }

  // The mean of values that are all clipped to one bound is that bound as the input's grid has it.
  // A much finer output grid would cut that off, and x - mean(x) would no longer be zero.
  void make_room_for_rounded_input(const Node& mean) {
    constexpr float kMuchFiner = 4;
    const TensorId output = mean.outputs[0];
    std::optional<Grid>& grid = plan_.grids[group(output)];
    const float step = scale_of(mean.inputs[0]);
    if (!grid || pin(output) || step < kMuchFiner * grid->scale) return;
    Range range = grid->range();
    for (const float end : {range.min, range.max}) range.include(step * std::round(end / step));
    grid = Grid::covering(range);
  }

  float scale_of(TensorId id) {
    if (graph_.tensors[id].is_constant())
      return Grid::symmetric(finite_range(graph_.tensors[id]).peak()).scale;
    return plan_.grids[group(id)].value_or(Grid{}).scale;
  }

  LeastScale least_scale_of(const Node& node) {
    std::vector<TensorId> inputs = float_tensors(graph_, node.inputs);
    const std::optional<LayerSlots> slots = quantized_slots(node);
    if (slots) inputs = {node.inputs[slots->input], node.inputs[slots->weights]};
    if (inputs.empty()) return {};
    const float a = scale_of(inputs.front());
    const float b = scale_of(inputs.back());
    LeastScale least = least_output_scale(node, a, b);
    // Runtimes older than the table's need a per-tensor layer's output to be coarser than its sum.
    if (slots && !plan_.has_channel_scales(graph_, id_of(node)))
      least.safe = std::max(least.safe, a * b * 1.01F);
    return least;
  }

  void coarsen_output(const Node& node) {
    if (activations(node.outputs).empty() || pin(node.outputs[0])) return;
    if (std::optional<Grid>& grid = plan_.grids[group(node.outputs[0])])
      grid->scale = std::max(grid->scale, least_scale_of(node).safe);
  }

  // For an output that is pinned, or whose operands were coarsened after it.
  void detour_output(const Node& node) {
    // The operands' true scales may be a little above those that were assumed.
    constexpr float kMargin = 1.5F;
    if (activations(node.outputs).empty()) return;
    const LeastScale least = least_scale_of(node);
    const std::optional<Grid>& grid = plan_.grids[group(node.outputs[0])];
    if (grid && grid->scale <= kMargin * least.refused)
      plan_.detours[node.outputs[0]] = {least.safe, grid->zero_point};
  }

  void warn_of_mixed_ranges(const Node& node) {
    const auto parts = mixed_parts(graph_, node, [&](TensorId id) { return ranges_[id]; });
    if (!parts || plan_.recipes.type_of(id_of(node)) == DataType::kInt16) return;
    const auto [narrow, wide] = *parts;
    const auto describe = [&](TensorId id) {
      return fmt::format("'{}' ({:.3g} to {:.3g})", graph_.tensors[id].name, ranges_[id].min,
                         ranges_[id].max);
    };
    plan_.warnings.push_back(fmt::format(
        "{} mixes very different ranges: {} loses most of its precision beside {}. Make the parts "
        "separate outputs with --output, or give --output-type float or --allow-float",
        graph_.describe(node), describe(narrow), describe(wide)));
  }

  const Subgraph& graph_;
  Plan& plan_;
  const QuantizeOptions& options_;
  std::vector<std::vector<NodeId>> consumers_;
  bool is_measured_;
  std::vector<Range> ranges_;
  std::vector<TensorId> parents_;
  // By group: grids that an op, training or the user has fixed.
  std::vector<std::optional<Grid>> pins_;
};

}  // namespace

bool Plan::has_channel_scales(const Subgraph& graph, NodeId id) const {
  const Node& layer = graph.nodes[id];
  const NodeRecipe& recipe = recipes.nodes[id].recipe;
  if (shared_constants.contains(layer.inputs[1]) || recipe.activations == DataType::kUInt8)
    return false;
  if (!per_channel || layer.op != Op::FULLY_CONNECTED || recipe.bits == 4) return per_channel;
  // Stock's XNNPACK delegate can load a dense layer's sparse weights only if they have one scale.
  const bool may_be_sparse = sparse && is_8bit(recipe.activations);
  if (may_be_sparse && is_pruned(graph.tensors[layer.inputs[1]].data.as<float>())) return false;
  return rules.per_channel_dense;
}

Plan Plan::make(const Subgraph& graph, NodeRecipes recipes, const std::vector<Range>& measured,
                const QuantizeOptions& options) {
  Plan plan{.recipes = std::move(recipes),
            .per_channel = options.has_channel_scales(),
            .sparse = options.stores_sparse(),
            .rules = options.rules()};
  plan.shared_constants = grids_of_shared_constants(graph, plan.recipes, plan.sparse);
  Planner(graph, plan, measured, options).run();
  plan.least_scale_shares = shares_for_equal_weights(graph, plan);
  return plan;
}

}  // namespace pare
