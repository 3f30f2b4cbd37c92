#include "graph/targets/stock/check.h"

#include <algorithm>

#include "graph/targets/stock/narrow_weights.h"
#include "graph/targets/stock/rules.h"
#include "graph/targets/stock/scales.h"
#include "graph/tflite/op_versions.h"
#include "runtime/base/text.h"
#include "runtime/ops/block_weights.h"
#include "runtime/ops/traits.h"

namespace pare {
namespace {

bool is_quantized_8bit(const Tensor* tensor) {
  return tensor && is_8bit(tensor->type) && tensor->is_quantized();
}

// Each check fails with its cause.
class NodeCheck {
 public:
  NodeCheck(const Subgraph& graph, const Node& node, const OpRule& rule)
      : graph_(graph), node_(node), rule_(rule), tensors_(NodeTensors::of(graph, node)) {}

  void for_oldest_runtime() const {
    check_types();
    check_ranks();
    // Blocks are meant to need a newer runtime.
    if (check_narrow_weights()) return;
    const int32_t version = lowest_version(graph_, node_);
    require(version <= rule_.newest_version,
            "it needs version {} of the op, and TensorFlow 2.19 has only version {}", version,
            rule_.newest_version);
  }

  void for_every_runtime() const {
    require(!breaks_delegate(rule_, node_, tensors_),
            "the default delegate takes it over, and fails on more than {} axes",
            kHighestDelegateRank);
    check_scales();
  }

 private:
  const Tensor* input(size_t index) const {
    return index < tensors_.inputs.size() ? tensors_.inputs[index] : nullptr;
  }

  void check_types() const {
    require(
        node_.op != Op::QUANTIZE || !is_8bit(input(0)->type) || is_8bit(tensors_.outputs[0]->type),
        "TensorFlow 2.19 cannot widen 8 bits with it");
    for (size_t i = 0; i < tensors_.inputs.size(); ++i) {
      if (!input(i) || !rule_.holds_data(i)) continue;
      const DataType type = input(i)->type;
      const bool has_8bit_kernel = is_quantized_8bit(input(i)) && rule_.grid != GridRule::kNone &&
                                   rule_.only.value_or(type) == type;
      const bool has_int16_kernel =
          type == DataType::kInt16 && input(i)->is_quantized() && rule_.has_int16_form();
      require(has_8bit_kernel || has_int16_kernel || rule_.takes(type), "it has no kernel for {}",
              name_of(type));
    }
  }

  // True if they are in blocks.
  bool check_narrow_weights() const {
    if (!input(1) || input(1)->type != DataType::kInt4) return false;
    const std::optional<BlockWeights> blocks = BlockWeights::of(graph_, node_.inputs[1]);
    const NarrowWeights weights{node_.op, tensors_.outputs[0]->type, input(1)->shape,
                                blocks ? blocks->block : 0};
    if (const auto obstacle = weights.obstacle()) fail("{}", *obstacle);
    return blocks.has_value();
  }

  void check_ranks() const {
    const int rank = working_rank(rule_, node_, tensors_);
    require(rank <= rule_.highest_rank, "it has {} axes, where {} is the most", rank,
            rule_.highest_rank);
    if (rank <= rule_.highest_broadcast) return;
    for (const Tensor* operand : tensors_.inputs) {
      require(!operand || are_compatible(operand->signature(), tensors_.outputs[0]->signature()),
              "it cannot broadcast over {} axes", rank);
    }
  }

  void check_scales() const {
    const Tensor* first = input(LayerSlots::of(node_.op).value_or(LayerSlots{}).input);
    if (!is_quantized_8bit(first)) return;
    const float a = first->quantization.scale();
    const float b =
        is_quantized_8bit(input(1)) ? std::ranges::max(input(1)->quantization.scales) : 0;
    if (rule_.scales == ScaleRule::kCompares) {
      require(compares_rightly(a, b),
              "it compares rightly only if the greater scale is at least 1/256 and below 1, but "
              "the scales are {:.3g} and {:.3g}",
              a, b);
    }
    if (!is_quantized_8bit(tensors_.outputs[0])) return;
    const float scale = tensors_.outputs[0]->quantization.scale();
    const float refused = least_output_scale(node_, a, b).refused;
    require(scale > refused,
            "with its operands' scales, that of its output must be above {:.3g}, but is {:.3g}",
            refused, scale);
  }

  const Subgraph& graph_;
  const Node& node_;
  const OpRule& rule_;
  NodeTensors tensors_;
};

}  // namespace

std::vector<std::string> stock_faults(const Model& model, Judged judged) {
  std::vector<std::string> faults;
  for (const Subgraph& graph : model.subgraphs) {
    for (const Node& node : graph.nodes) {
      const OpRule* rule = stock_rule(node.op);
      const bool is_own = node.version == 0;
      if (!rule || node.outputs.empty() || (!is_own && judged == Judged::kOwnNodes)) continue;
      try {
        const NodeCheck check(graph, node, *rule);
        if (is_own) check.for_oldest_runtime();
        check.for_every_runtime();
      } catch (const Error& cause) {
        faults.push_back(fmt::format("{}: {}", graph.describe(node), cause.what()));
      }
    }
  }
  return faults;
}

void require_stock_runs(const Model& model, Judged judged) {
  constexpr size_t kMostListed = 10;
  const std::vector<std::string> faults = stock_faults(model, judged);
  require(faults.empty(),
          "stock LiteRT cannot run {} node(s) rightly:\n  {}\nCut them off with --input and "
          "--output, or leave 8-bit ones in float with --skip",
          faults.size(), join(faults, "\n  ", kMostListed));
}

}  // namespace pare
