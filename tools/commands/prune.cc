#include "pruning/prune.h"

#include "converter/pipeline/pipeline.h"
#include "converter/tflite/writer.h"
#include "runtime/base/file.h"
#include "runtime/base/log.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/data_flags.h"
#include "tools/commands/recipe.h"
#include "tools/commands/training_flags.h"
#include "tools/html/command_pages.h"
#include "tools/report/pruning.h"
#include "training/data/feed.h"

namespace pare {
namespace {

constexpr int kMostSteps = 100'000'000;

LayerSparsity parse_layer_sparsity(const std::string& text) {
  const size_t equals = text.rfind('=');
  const std::vector<double> share =
      equals == std::string::npos ? std::vector<double>() : parse_numbers(text.substr(equals + 1));
  require(share.size() == 1 && share[0] >= 0 && share[0] < 1,
          "it needs a name pattern and a share below 1, as in block1=0.5");
  return {text.substr(0, equals), share[0]};
}

class Prune final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example(
        "pare prune model.tflite -o pruned.tflite --sparsity 0.8 --data photos --range=-1,1");
    declare_recipe(flags);
    declare_model(flags, model_path_);
    declare_output(flags, output_path_, "The .tflite file to write");
    options_.training.threads = available_cores();
    declare_threads(flags, options_.training.threads);
    declare_seed(flags, seed_);
    declare_json(flags, json_);
    declare_report(flags, report_path_);
    declare_sparsity(flags);
    declare_data(flags, data_, "Samples to refit or fine-tune on");
    declare_training(flags, options_.training);
    declare_schedule(flags);
    declare_source(flags, source_);
  }

  ExitCode run() override {
    require(!blocks_ || !groups_, "--block and --pattern exclude each other. Give one of them");
    options_.pattern = blocks_.value_or(groups_.value_or(Pattern()));
    options_.training.seed = seed_;
    options_.training.resume_path = output_path_ + ".resume";
    require_writable(output_path_);
    Model model = load_model(model_path_, source_);
    const std::optional<Samples> samples = open_samples(data_, model);
    const ModelFile before =
        with_context(model_path_, [&] { return ModelFile::loaded(model_path_, model); });
    data_.preprocessing.completed_from(model).store_in(model);
    const PruneReport report =
        with_context(model_path_, [&] { return prune(model, samples, options_); });
    const PrunedFile file{output_path_, before.bytes, save_tflite(model, output_path_)};
    if (!report_path_.empty()) {
      prune_page(before, {output_path_, model, file.bytes}, report,
                 samples ? samples->inputs(0) : seeded_inputs(model.main(), seed_))
          .save(report_path_);
    }
    json_ ? print_json(to_json(report, file)) : print_pruning(report, file);
    if (!samples) {
      log_warning(
          "pruning without data usually destroys accuracy: a MobileNet keeps almost none at 50%. "
          "Give --data to refit the weights, and --steps too to fine-tune them");
    }
    if (!options_.max_drop || !report.scores || report.scores->is_within(*options_.max_drop))
      return ExitCode::kDone;
    log_warning(
        "{} loses {:.2f} points, more than --max-drop {:g}. Lower the sparsity, or "
        "fine-tune with more --steps",
        output_path_, report.scores->points_lost(), *options_.max_drop);
    return ExitCode::kCheckFailed;
  }

 private:
  void declare_sparsity(Flags& flags) {
    flags.group("Sparsity");
    flags.add("--sparsity", options_.sparsity, "The share of zeros over the pruned layers together")
        .shown_as("S")
        .within(0, 1);
    flags
        .add("--max-drop", options_.max_drop,
             "Exit 1 if more is lost on held-out samples. Without --sparsity, find the highest "
             "sparsity within it")
        .shown_as("POINTS")
        .within(0, 100);
    flags
        .add_parsed(
            "--block", [&](const std::string& text) { blocks_ = Pattern::parse_block(text); },
            "R output channels by C input channels are kept or dropped together")
        .shown_as("RxC");
    flags
        .add_parsed(
            "--pattern", [&](const std::string& text) { groups_ = Pattern::parse_groups(text); },
            "M zeros in every N input channels, such as 2:4")
        .shown_as("M:N");
    flags
        .add("--layers", options_.layers,
             "Prune these. Default: all but the depthwise ones, the first and the last. Repeatable")
        .shown_as("PATTERN");
    flags.add("--skip", options_.skip, "Leave these layers dense. Repeatable").shown_as("PATTERN");
    const auto add_layer = [&](const std::string& text) {
      options_.layer_sparsities.push_back(parse_layer_sparsity(text));
    };
    flags.add_parsed("--layer-sparsity", add_layer, "Fix the sparsity of some layers. Repeatable")
        .shown_as("PATTERN=S");
    declare_choice<std::optional<Allocation>, Allocation>(
        flags, "--allocation", options_.allocation,
        {{"sensitivity", Allocation::kSensitivity}, {"uniform", Allocation::kUniform}},
        "How layers share the sparsity. Default: sensitivity with --data");
    declare_choice<Budget, Budget>(
        flags, "--budget", options_.budget,
        {{"weights", Budget::kWeights}, {"multiplies", Budget::kMultiplies}},
        "What --sparsity is a share of. Default: weights");
    declare_choice<bool, bool>(
        flags, "--target", options_.for_xnnpack, {{"xnnpack", true}},
        "Rewrite the graph for XNNPACK's sparse kernels, and prune for them");
  }

  void declare_schedule(Flags& flags) {
    ScheduleOptions& schedule = options_.schedule;
    declare_choice<ScheduleKind, ScheduleKind>(
        flags, "--schedule", schedule.kind,
        {{"polynomial", ScheduleKind::kPolynomial}, {"constant", ScheduleKind::kConstant}},
        "How sparsity rises. Default: polynomial");
    flags.add("--initial-sparsity", schedule.initial, "At the begin step. Default: 0")
        .shown_as("S")
        .within(0, 1);
    flags.add("--begin-step", schedule.begin, "The first update of the masks. Default: 0")
        .shown_as("N")
        .within(0, kMostSteps);
    flags.add("--end-step", schedule.end, "The last update. Default: 60% of the way from there")
        .shown_as("N")
        .within(0, kMostSteps);
    flags.add("--frequency", schedule.frequency, "Steps between updates. Default: 50 updates")
        .shown_as("N")
        .within(1, kMostSteps);
    flags.add("--power", schedule.power, "Of the polynomial").shown_as("P").within(0.01, 100);
  }

  std::string model_path_;
  std::string report_path_;
  std::string output_path_;
  PruneOptions options_;
  std::optional<Pattern> blocks_;
  std::optional<Pattern> groups_;
  DataOptions data_;
  SourceOptions source_;
  int seed_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_prune_command() { return std::make_unique<Prune>(); }

}  // namespace pare
