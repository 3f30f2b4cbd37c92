#include "quantizer/log_softmax.h"

#include "graph/edit.h"
#include "graph/log_softmax.h"
#include "graph/rewrite.h"
#include "quantizer/calibration.h"
#include "quantizer/saturation.h"
#include "quantizer/sentinels.h"

namespace pare {
namespace {

// Down to here, clipping a few values costs less than rounding five more tensors.
constexpr float kLowestClipped = -20;
// Enough to show how far the values go.
constexpr size_t kSamplesForLogits = 64;

}  // namespace

void spell_out_wide_log_softmaxes(Model& model, const Samples& samples, int threads) {
  std::vector<TensorId> results;
  for (const Node& node : model.main().nodes) {
    if (node.op == Op::LOG_SOFTMAX) results.push_back(node.outputs[0]);
  }
  if (results.empty()) return;
  const std::vector<TensorStatistics> seen =
      calibrate(model, results, samples.first(kSamplesForLogits), threads);
  const auto goes_too_low = [&](Wire result) {
    if (std::ranges::count(results, result.id()) == 0) return false;
    const float lowest = seen[result.id()].range().min;
    // A mask is meant to be clipped.
    return lowest < kLowestClipped && lowest > -kLeastSentinel;
  };
  const Rewrite rewrite{"spell out log softmax", on_one_output<spelled_out_log_softmax>,
                        Op::LOG_SOFTMAX};
  edit(model, 0, [&](Builder& builder) {
    sweep(builder, {&rewrite, 1}, {.selects = goes_too_low});
  });
}

}  // namespace pare
