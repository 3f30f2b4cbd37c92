#include "tools/search/compressor.h"

#include "graph/targets/stock/check.h"
#include "quantizer/quantize.h"

namespace pare {

Compressor::Compressor(Model source, QuantizeOptions usual)
    : source_(std::move(source)), usual_(std::move(usual)) {
  // The search does the judging.
  usual_.limits = {DropLimits::kAnyLoss};
  usual_.samples = usual_.samples->inputs_only();
}

const Model& Compressor::pruned(const Settings& settings) {
  if (settings.sparsity == 0) return source_;
  Pruning& pruning = prunings_[settings.structured];
  if (!pruning.pruner) {
    const bool aims = !settings.structured && usual_.target && usual_.target->sparse_kernels;
    pruning.options = {.target = aims ? usual_.target : nullptr,
                       .limits = usual_.limits,
                       .training = {.seed = usual_.seed, .threads = usual_.threads},
                       .is_structured = settings.structured};
    pruning.setup.emplace(source_, usual_.samples, pruning.options);
    pruning.pruner =
        (settings.structured ? make_structured_pruner : make_weight_pruner)(*pruning.setup, {});
  }
  if (!pruning.latest || pruning.latest->first != settings.sparsity) {
    PruneReport unused;
    pruning.latest = {settings.sparsity, pruning.setup->finished(
                                             pruning.pruner->prune(settings.sparsity, {}, unused))};
  }
  return pruning.latest->second;
}

Model Compressor::make(const Settings& settings) {
  Model model = pruned(settings);
  QuantizeOptions options = usual_;
  if (!settings.type) {
    const auto is_float32 = [](std::optional<DataType> type) {
      return type.value_or(DataType::kFloat32) == DataType::kFloat32;
    };
    require(is_float32(options.input_type) && is_float32(options.output_type),
            "a float model has float inputs and outputs");
    if (options.target) tailor_to_target(model, *options.target);
    options.preprocessing.completed_from(model).store_in(model);
    require_stock_runs(model);
    return model;
  }
  if (options.target && !options.target->quantizing) options.target = nullptr;
  options.scheme = *settings.type;
  options.bits = settings.bits;
  options.block = settings.block;
  options.per_channel = !settings.per_tensor;
  options.allow_float = settings.allow_float;
  for (const std::string& rule : settings.node)
    options.node_rules.push_back(RecipeRule::parse(rule));
  return quantize_model(model, options).model;
}

}  // namespace pare
