#include "quantizer/log_softmax.h"

#include "graph/edit.h"
#include "graph/ops.h"
#include "quantizer/calibration.h"
#include "quantizer/saturation.h"
#include "quantizer/sentinels.h"

namespace pare {
namespace {

// Down to here, clipping a few values costs less than rounding five more tensors.
constexpr float kLowestClipped = -20;
// Enough to show how far the values go.
constexpr size_t kMostSamples = 64;

Wire spelled_out(Wire x) {
  const Ints last = {x.rank() - 1};
  const Wire shifted = x - reduce(Op::REDUCE_MAX, x, last, true);
  return shifted - unary(Op::LOG, reduce(Op::SUM, unary(Op::EXP, shifted), last, true));
}

}  // namespace

void spell_out_wide_log_softmaxes(Model& model, const Samples& samples, int threads) {
  if (std::ranges::count(model.main().nodes, Op::LOG_SOFTMAX, &Node::op) == 0) return;
  const std::vector<TensorStatistics> seen = calibrate(model, samples.first(kMostSamples), threads);
  edit(model, 0, [&](Builder& builder) {
    for (NodeId id = 0, end = builder.node_count(); id < end; ++id) {
      if (!builder.node(id) || builder.node(id)->op != Op::LOG_SOFTMAX) continue;
      const Wire result(builder, builder.node(id)->outputs[0]);
      const float lowest = seen[result.id()].range().min;
      // A mask is meant to be clipped.
      if (lowest >= kLowestClipped || lowest <= -kLeastSentinel) continue;
      builder.insert_at(id);
      builder.set_name_hint(result.tensor().name);
      const Wire replacement = spelled_out(result.in(0));
      builder.annotate(replacement).name = result.tensor().name;
      builder.replace(result, replacement);
    }
  });
}

}  // namespace pare
