#include "converter/tensorflow/training_flags.h"

#include <algorithm>
#include <cmath>

#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/op_outputs.h"
#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/limits.h"

namespace pare {
namespace {

// Each costs three passes over the graph.
constexpr int kMostCandidates = 64;

bool is_candidate(const Dataflow::Step& step) {
  if (!step.def || step.in_function) return false;
  const bool is_fed = is_one_of(step.op(), "Placeholder PlaceholderWithDefault");
  if (!is_fed && !is_variable(*step.def)) return false;
  if (!is_fed && value_type(*step.def) != tf::DT_BOOL && value_type(*step.def) != tf::DT_INT32)
    return false;
  const std::optional<Shape> shape = output_shape(*step.def, 0);
  return !shape || element_count(*shape) == 1;
}

// A batch norm in training mode, or a statistic over the first axis that spells one out.
bool measures_batch(const Dataflow& flow, const Dataflow::Step& step) {
  if (step.op().starts_with("FusedBatchNorm"))
    return Attributes(*step.def).flag("is_training", true);
  if (!is_one_of(step.op(), "Mean Sum") || step.inputs.size() != 2 ||
      flow[step.inputs[1]].op() != "Const")
    return false;
  tf::Tensor axes = Attributes(*flow[step.inputs[1]].def).at("value").tensor();
  const std::optional<Shape> shape = to_shape(axes.tensor_shape());
  return shape && element_count(*shape) <= limits::kRank &&
         std::ranges::count(take_values(axes).to_vector<int64_t>(), 0) > 0;
}

bool is_stored_tensor(const Dataflow::Step& step) {
  if (!step.def || (step.op() != "Const" && !is_variable(*step.def))) return false;
  const tf::DataType type = value_type(*step.def);
  const std::optional<Shape> shape = output_shape(*step.def, 0);
  return type != tf::DT_INT32 && type != tf::DT_INT64 && !(shape && shape->empty());
}

// The signs of training among what the outputs depend on.
struct Signs {
  int random = 0;
  int batch_statistics = 0;
  // A keep probability of 0 takes the noise out too, but only by erasing the data.
  int erasures = 0;
  std::vector<bool> reads_stored;

  Signs(const Dataflow& flow, const Dataflow::Assumptions& assumptions)
      : reads_stored(flow.size()) {
    const std::vector<Dataflow::Fact> facts = flow.run(assumptions);
    for (int i = 0; i < flow.size(); ++i) {
      if (!facts[i].affects_outputs) continue;
      const Dataflow::Step& step = flow[i];
      if (is_random(step.op())) ++random;
      if (measures_batch(flow, step)) ++batch_statistics;
      if (is_one_of(step.op(), "Mul Select SelectV2") && facts[i].is(0) &&
          std::ranges::any_of(step.inputs, [&](int input) { return !facts[input].is_known(); }))
        ++erasures;
      reads_stored[i] = is_stored_tensor(step);
    }
  }

  int count() const { return random + batch_statistics; }

  bool reads_more_than(const Signs& other) const {
    for (size_t i = 0; i < reads_stored.size(); ++i) {
      if (reads_stored[i] && !other.reads_stored[i]) return true;
    }
    return false;
  }
};

std::optional<double> inference_value(const Dataflow& flow, int flag) {
  const Signs open(flow, {{flag, NAN}});
  const Signs off(flow, {{flag, 0}});
  const Signs on(flow, {{flag, 1}});
  const bool is_share = value_type(*flow[flag].def) != tf::DT_BOOL && on.erasures != off.erasures;
  if (!is_share && off.count() == on.count()) return std::nullopt;
  const bool is_on = is_share ? on.erasures < off.erasures : on.count() < off.count();
  const Signs& inference = is_on ? on : off;
  const Signs& training = is_on ? off : on;
  const bool stops_noise = inference.random < open.random;
  const bool uses_stored_statistics =
      inference.batch_statistics < open.batch_statistics && inference.reads_more_than(training);
  if (!stops_noise && !uses_stored_statistics) return std::nullopt;
  return is_on ? 1 : 0;
}

}  // namespace

Dataflow::Assumptions find_training_flags(const Dataflow& flow) {
  std::vector<int> candidates;
  bool has_signs = false;
  for (int step = 0; step < flow.size(); ++step) {
    has_signs = has_signs || is_random(flow[step].op()) || measures_batch(flow, flow[step]);
    if (is_candidate(flow[step])) candidates.push_back(step);
  }
  if (!has_signs) return {};
  std::stable_partition(candidates.begin(), candidates.end(),
                        [&](int step) { return value_type(*flow[step].def) == tf::DT_BOOL; });
  candidates.resize(std::min<size_t>(candidates.size(), kMostCandidates));
  Dataflow::Assumptions flags;
  for (const int step : candidates) {
    if (const std::optional<double> value = inference_value(flow, step)) flags[step] = *value;
  }
  return flags;
}

}  // namespace pare
