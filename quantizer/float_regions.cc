#include "quantizer/float_regions.h"

#include <cmath>

#include "quantizer/delicate_layers.h"
#include "quantizer/regions.h"
#include "quantizer/rules.h"
#include "quantizer/saturation.h"
#include "quantizer/structure.h"

namespace pare {
namespace {

// From this ratio of ranges on, the smaller part of a concatenation or a sum keeps under five bits.
constexpr float kMixedRatio = 10;
// A channel that is this much narrower than its tensor has under 8 steps.
constexpr float kOutlierRatio = 32;
// With more channels than this, an input is no table of readings.
constexpr size_t kMostReadings = 256;
// A channel's range means little until it has seen this many values.
constexpr int64_t kFewestValues = 32;
// A softmax whose usual winner is below this has under 16 steps for it.
constexpr float kSmallWinner = 1.0F / 16;

// Any channel of an input may count. Further in, narrow channels are common and matter little.
bool has_outlier_channels(const TensorStatistics& seen, bool is_input) {
  std::vector<float> widths;
  for (const Range& channel : seen.channels) {
    if (channel.width() > 0) widths.push_back(channel.width());
  }
  if (widths.size() < 2 || seen.count < kFewestValues) return false;
  std::ranges::sort(widths);
  const bool counts_all = is_input && widths.size() <= kMostReadings;
  const float width = seen.range().width();
  const bool may_be_masked = !is_input && seen.range().peak() >= kLeastSentinel;
  return std::isfinite(width) && !may_be_masked &&
         width > kOutlierRatio * widths[counts_all ? 0 : widths.size() / 2];
}

bool has_small_winners(const Node& softmax, const TensorStatistics& logits) {
  const size_t width = logits.channels.size();
  const float beta = softmax.options.as<fb::SoftmaxOptions>().beta();
  size_t small = 0;
  for (size_t start = 0; start < logits.rows.size(); start += width) {
    const std::span row(&logits.rows[start], width);
    const float most = std::ranges::max(row);
    float sum = 0;
    for (const float value : row) sum += std::exp(beta * (value - most));
    small += 1 / sum < kSmallWinner;
  }
  return 2 * small * width > logits.rows.size();
}

// Such as a detector's anchors. A sentinel is no offset: it only has to lose.
bool adds_large_offsets(const Subgraph& graph, const Node& node,
                        const std::vector<TensorStatistics>& statistics) {
  const std::vector<TensorId> operands = float_activations(graph, node.inputs);
  if ((node.op != Op::ADD && node.op != Op::SUB) || operands.size() != 1) return false;
  const Range sum = statistics[node.outputs[0]].range();
  const Range term = statistics[operands[0]].range();
  return sum.peak() < kLeastSentinel && term.width() > 0 &&
         sum.width() > kMixedRatio * term.width();
}

// The outputs have to become floats anyway, and their parts may as well do so one by one.
void join_float_outputs_in_float(const Subgraph& graph, NodeRecipes& recipes,
                                 const std::function<Range(TensorId)>& range_of) {
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  // The nodes that only move values to the outputs.
  std::vector<bool> is_last(graph.nodes.size());
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const Node& node = graph.nodes[id];
    is_last[id] =
        recipes.is_quantized(id) && !recipes.nodes[id].is_given &&
        (only_moves(node.op) || node.op == Op::CONCATENATION || node.op == Op::PACK) &&
        std::ranges::all_of(node.outputs, [&](TensorId output) {
          return std::ranges::all_of(consumers[output], [&](NodeId n) { return is_last[n]; });
        });
  }
  std::vector<bool> is_mixed(graph.tensors.size());
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    const auto reads_mixed = [&](TensorId input) { return input != kAbsent && is_mixed[input]; };
    if (!is_last[id] ||
        !(mixed_parts(graph, node, range_of) || std::ranges::any_of(node.inputs, reads_mixed)))
      continue;
    recipes.keep_float(id, "it joins parts of unlike sizes into a float output");
    for (const TensorId output : node.outputs) is_mixed[output] = true;
  }
}

}  // namespace

void keep_regions_float_by_structure(const Subgraph& graph, NodeRecipes& recipes) {
  const Structure structure(graph);
  Regions regions(graph);
  for (const TensorId id : structure.index_inputs())
    regions.mark(id, {"it works on indices that are held as floats", true, true});
  const std::vector<bool> is_magnified = find_magnified_tensors(graph);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (node.outputs.empty() || float_activations(graph, {node.outputs[0]}).empty()) continue;
    const TensorId output = node.outputs[0];
    if (structure.is_root_of_variance(node))
      regions.mark(output, {"it is in or beside a normalization"});
    if (structure.weighs_by_attention(node)) regions.mark(output, {"it is in or beside attention"});
    if (!is_magnified[output]) continue;
    regions.mark(output, {.reason = kMagnified, .is_exact = true});
    if (is_weighted_layer(graph, node) && node.activation() == Activation::NONE &&
        !recipes.nodes[id].is_given)
      recipes.keep_float(id, kMagnified);
  }
  regions.mark_enclosed();
  regions.keep_float(recipes);
}

void keep_regions_float_by_samples(const Subgraph& graph, NodeRecipes& recipes,
                                   const std::vector<TensorStatistics>& statistics,
                                   const QuantizeOptions& options) {
  const auto range_of = [&](TensorId id) { return statistics[id].range(); };
  if (options.output_type == DataType::kFloat32 && !options.target)
    join_float_outputs_in_float(graph, recipes, range_of);
  // 16 bits hold all of these.
  if (!options.allow_float || options.scheme == Scheme::kInt16x8) return;
  Regions regions(graph);
  for (const TensorId id : float_activations(graph, graph.inputs)) {
    if (has_outlier_channels(statistics[id], true))
      regions.mark(id, {"its inputs are in unlike units", true, true});
  }
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (node.outputs.empty() || float_activations(graph, {node.outputs[0]}).empty()) continue;
    const TensorId output = node.outputs[0];
    if (mixed_parts(graph, node, range_of) && regions.holds_output(output))
      regions.mark(output, {"it is in or beside a join of parts of unlike sizes", true, true});
    if (!recipes.is_quantized(id)) continue;
    if (node.op == Op::SOFTMAX && has_small_winners(node, statistics[node.inputs[0]]))
      regions.mark(output, {"it is in or beside a softmax over many likely classes", true});
    if (adds_large_offsets(graph, node, statistics))
      regions.mark(output, {"it is in or beside a sum with large offsets", true, true});
    if (has_outlier_channels(statistics[output], false))
      regions.mark(output, {"a few of its channels are far larger than the others"});
  }
  regions.keep_float(recipes);
}

std::optional<std::pair<TensorId, TensorId>> mixed_parts(
    const Subgraph& graph, const Node& node, const std::function<Range(TensorId)>& range_of) {
  if (node.op != Op::CONCATENATION && node.op != Op::PACK) return std::nullopt;
  const auto peak_of = [&](TensorId id) { return range_of(id).peak(); };
  std::vector<TensorId> parts = float_activations(graph, node.inputs);
  std::erase_if(parts, [&](TensorId id) { return peak_of(id) == 0; });
  if (parts.empty()) return std::nullopt;
  const auto [narrow, wide] = std::ranges::minmax(parts, {}, peak_of);
  if (peak_of(wide) < kMixedRatio * peak_of(narrow)) return std::nullopt;
  return std::pair(narrow, wide);
}

}  // namespace pare
