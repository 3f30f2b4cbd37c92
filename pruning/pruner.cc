#include "pruning/pruner.h"

#include <algorithm>

#include "graph/bodies.h"
#include "graph/edit.h"
#include "graph/signatures.h"
#include "graph/targets/stock/check.h"
#include "graph/targets/stock/half_biases.h"
#include "graph/targets/stock/shared_buffers.h"
#include "graph/targets/stock/sparse_weights.h"
#include "graph/tflite/sparse_storage.h"
#include "runtime/base/log.h"

namespace pare {
namespace {

// A tenth of the samples is held out, within these bounds.
constexpr size_t kFewestHeldOut = 100;
constexpr size_t kMostHeldOut = 2000;

Model joined_and_dense(Model model) {
  store_dense(model);
  return join_signatures(model);
}

GateOptions gate_options(const std::optional<Samples>& samples, const PruneOptions& options) {
  return {
      .limits = options.limits,
      .most_held_out = std::clamp(samples ? samples->size() / 10 : 0, kFewestHeldOut, kMostHeldOut),
      .chooses = options.searches(),
      .range = options.range,
      .seed = options.training.seed,
      .threads = options.training.threads};
}

}  // namespace

PruningSetup::PruningSetup(const Model& model, const std::optional<Samples>& samples,
                           const PruneOptions& asked)
    : options(asked),
      source(model),
      original(joined_and_dense(model)),
      dense(original),
      gate(original, samples ? std::optional(samples->of_one_size()) : std::nullopt,
           gate_options(samples, options)) {
  if (options.target && options.target->tailoring) {
    Model trial = model;  // so that a misfit fails before the long work
    const Tailoring tailoring = tailor_to_target(trial, *options.target);
    rewrites = tailoring.changes;
    for (const std::string& warning : tailoring.warnings) log_message(LogLevel::kWarning, warning);
  } else if (options.target) {
    const SparsePreparation target =
        options.target->sparse_kernels->prepare(dense, options.may_train());
    rewrites = target.changes;
    for (const NodeId id : target.layers) usual.push_back(dense.main().nodes[id].inputs[1]);
  }
  for (Subgraph& graph : dense.subgraphs) float16.push_back(Float16Weights::widen(graph));
  number_shared_weights(dense);
  if (!samples) return;
  // Whatever can fail does so before the long work.
  evaluate(dense, samples->first(1), {});
  pace.emplace(dense, *gate.fitting(), options.training.threads, options.deadline);
  recovery.emplace(dense, *gate.fitting(), options, *pace);
}

Model PruningSetup::finished(Model model) const {
  for (size_t i = 0; i < float16.size(); ++i) float16[i].narrow(model.subgraphs[i]);
  tidy(model);
  match_biases_to_half_weights(model);
  model = split_signatures(std::move(model), source);
  protect_shared_buffers(model);
  if (options.target && options.target->tailoring) {
    tailor_to_target(model, *options.target);
  } else if (!options.is_structured) {
    store_sparse_for_stock(model);
  }
  require_stock_runs(model);
  return model;
}

}  // namespace pare
