#include "converter/pipeline/pipeline.h"
#include "converter/tflite/writer.h"
#include "pruning/allocation.h"
#include "pruning/encoding.h"
#include "pruning/float16_weights.h"
#include "pruning/masks.h"
#include "pruning/selection.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"

namespace pare {
namespace {

class Prune final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare prune model.tflite -o pruned.tflite --sparsity 0.8");
    declare_model(flags, model_path_);
    declare_output(flags, output_path_, "The .tflite file to write");
    flags.add("--sparsity", sparsity_, "The share of zeros").within(0, 1).required();
    flags.add_parsed(
        "--block", [&](const std::string& text) { pattern_ = Pattern::parse_block(text); },
        "Output channels by input channels that are kept or dropped together");
    flags.add("--layers", wanted_, "Prune these layers");
    flags.add("--skip", skipped_, "Leave these layers dense");
    declare_source(flags, source_);
  }

  ExitCode run() override {
    Model model = load_model(model_path_, source_);
    store_dense(model);
    Subgraph& graph = model.main();
    const Float16Weights narrow = Float16Weights::widen(graph);
    const std::vector<PrunableLayer> layers = select_layers(graph, wanted_, skipped_);
    std::vector<LayerBudget> budgets;
    for (const PrunableLayer& layer : layers) budgets.push_back({layer.size()});
    const std::vector<int64_t> zeros = allocate_zeros(budgets, sparsity_);
    for (size_t i = 0; i < layers.size(); ++i) {
      Matrix weights = layers[i].read(graph);
      apply_mask(select_mask(magnitudes(weights), layers[i].layer, pattern_, zeros[i]), weights);
      layers[i].write(graph, weights);
    }
    narrow.narrow(graph);
    store_sparse(model);
    save_tflite(model, output_path_);
    return ExitCode::kDone;
  }

 private:
  std::string model_path_;
  std::string output_path_;
  double sparsity_ = 0;
  Pattern pattern_;
  std::vector<std::string> wanted_;
  std::vector<std::string> skipped_;
  SourceOptions source_;
};

}  // namespace

std::unique_ptr<Command> make_prune_command() { return std::make_unique<Prune>(); }

}  // namespace pare
