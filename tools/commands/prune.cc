#include "pruning/prune.h"

#include "converter/pipeline/pipeline.h"
#include "graph/signatures.h"
#include "graph/tflite/writer.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "tools/commands/checked_output.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/fitting_data.h"
#include "tools/commands/recipe.h"
#include "tools/commands/target_flag.h"
#include "tools/commands/training_flags.h"
#include "tools/html/command_pages.h"
#include "tools/report/pruning.h"
#include "training/data/npy.h"
#include "training/team/team.h"

namespace pare {
namespace {

constexpr int kMostSteps = 100'000'000;
// With --minutes, factors may add this share to a model's multiplies. A runtime without sparse
// kernels pays for those, so it is about what a benchmark can just tell.
constexpr double kUsualFactoring = 0.05;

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
    flags
        .add("--save-weights", weights_path_,
             "Also write the source's variables and masks as an .npz file")
        .shown_as("FILE")
        .writes(Product::kWeights);
    options_.training.threads = available_cores();
    declare_threads(flags, options_.training.threads);
    declare_seed(flags, seed_);
    declare_json(flags, json_);
    declare_report(flags, report_path_);
    declare_sparsity(flags);
    data_.declare(flags, "Samples to refit or fine-tune on");
    declare_bounds(flags);
    const Condition trains{[this] { return options_.training.steps > 0 || uses_time_to_train(); },
                           "without --steps or --minutes, as nothing is trained"};
    training_.declare(flags, options_.training, trains);
    const Condition sets_zeros{[this] { return !options_.is_structured; },
                               "with --structured, which leaves no zeros",
                               Condition::Otherwise::kRefuse};
    flags.only_if(trains, [&] { flags.only_if(sets_zeros, [&] { declare_schedule(flags); }); });
    for (const char* name :
         {"--block", "--pattern", "--layer-sparsity", "--allocation", "--budget", "--save-weights"})
      flags.named(name).only_if(sets_zeros);
    flags.named("--target")
        .only_if({[this] {
                    return !options_.is_structured ||
                           (options_.target && options_.target->tailoring);
                  },
                  sets_zeros.when_not, sets_zeros.otherwise});
    declare_factoring(flags, sets_zeros);
    declare_source(flags, source_, {&model_path_});
    is_given_ = [flags](const char* name) { return flags.is_given(name); };
  }

  ExitCode run() override {
    require(!blocks_ || !groups_, "--block and --pattern exclude each other. Give one of them");
    require((!blocks_ && !groups_) || options_.pattern_in_use().is_unstructured(),
            "this --target has a pattern of its own. Leave out --block and --pattern");
    options_.pattern = blocks_.value_or(groups_.value_or(Pattern()));
    options_.training.seed = seed_;
    if (minutes_) options_.deadline = Deadline::in_seconds(60 * *minutes_);
    options_.trains_until_deadline = uses_time_to_train();
    for (const char* name : {"--schedule", "--initial-sparsity", "--begin-step", "--end-step",
                             "--frequency", "--power"})
      options_.schedule.is_given |= is_given_(name);
    choose_factoring();
    options_.is_rate_given = is_given_("--rate");
    options_.is_batch_given = is_given_("--batch");
    options_.restores_variables = source_.keeps_way_back = !weights_path_.empty();
    require(weights_path_.empty() || !is_tflite_file(model_path_),
            "{}: --save-weights needs the TensorFlow or Keras model itself. A .tflite file has its "
            "variables folded and rearranged, with no way back",
            model_path_);
    Model model = load_model(model_path_, source_);
    with_context(model_path_, [&] { require_savable(model); });
    std::optional<Samples> samples = data_.open(model);
    if (samples && most_samples_) samples = samples->spread(*most_samples_, seed_);
    training_.open(model, data_, output_path_);
    const ModelFile before =
        with_context(model_path_, [&] { return ModelFile::loaded(model_path_, model); });
    const Preprocessing preprocessing = data_.preprocessing().completed_from(model);
    preprocessing.store_in(model);
    options_.range = seeded_range(preprocessing);
    const PruneReport report =
        with_context(model_path_, [&] { return prune(model, samples, options_); });
    const CheckedOutput output(model, report.check, output_path_, model_path_, samples.has_value());
    if (report.check.passed() && !weights_path_.empty()) save_weights(report.variables);
    if (report.check.passed()) discard_progress(options_.training);
    if (!report_path_.empty()) {
      const Model joined = join_signatures(model);
      prune_page({before.path, join_signatures(before.model), before.bytes},
                 {output_path_, joined, output.bytes()}, report,
                 samples ? samples->inputs(0) : seeded_inputs(joined, seed_, options_.range))
          .save(report_path_);
    }
    const PrunedFile file{output_path_, before.bytes, output.bytes(), output.rejected_path()};
    json_ ? print_json(to_json(report, file)) : print_pruning(report, file);
    return output.conclude(remedy());
  }

 private:
  bool uses_time_to_train() const { return minutes_ && data_.is_given() && !is_given_("--steps"); }

  // Why layers cannot be factored, or null.
  const char* obstacle_to_factors() const {
    if (!data_.is_given()) return "needs samples. Give --data";
    if (!weights_path_.empty()) return "leaves no way back for --save-weights. Give one of them";
    if (options_.schedule.is_given) return "is part of the refit, which a schedule leaves out";
    const Pattern pattern = options_.pattern_in_use();
    if (pattern.group > 0 || pattern.sorted_run > 0)
      return "takes single weights and --block, but no other pattern";
    return nullptr;
  }

  void choose_factoring() {
    const char* obstacle = obstacle_to_factors();
    if (options_.factoring) {
      require(!keeps_layers_, "--factor and --no-factor exclude each other. Give one of them");
      require(obstacle == nullptr, "--factor {}", obstacle ? obstacle : "");
    } else if (minutes_ && !keeps_layers_ && !obstacle && !options_.target &&
               !Team::is_launched()) {
      // A target has its own idea of what is fast, and ranks that go by their own clocks would
      // factor different layers.
      options_.factoring = kUsualFactoring;
    }
  }

  void declare_factoring(Flags& flags, const Condition& sets_zeros) {
    flags.group("Sparsity");
    flags
        .add("--factor", options_.factoring,
             "Make two sparse layers of a wide one where that loses less, with up to this share "
             "more multiplies by zero. Default: 0.05 with --minutes")
        .shown_as("SHARE")
        .within(0, 1)
        .only_if(sets_zeros);
    flags.add("--no-factor", keeps_layers_, "Keep each layer whole, even with --minutes")
        .only_if({[this] { return minutes_ || options_.factoring; }, "without --minutes"});
  }

  void save_weights(const PrunedVariables& variables) const {
    save_npz(variables.arrays, weights_path_);
    if (variables.lost.empty()) return;
    log_warning(
        "{} will not give the pruned model's numbers until it is trained further. No variable can "
        "hold the new values of {}, which converting has folded",
        weights_path_, join(variables.lost, ", ", 5));
  }

  std::string remedy() const {
    if (!data_.is_given())
      return "Give --data, on which the remaining weights are refitted, or lower the sparsity";
    if (minutes_) return "Lower the sparsity, or give more --minutes";
    return fmt::format("Lower the sparsity, or fine-tune with {}",
                       options_.training.steps > 0 ? "more --steps" : "--steps or --minutes");
  }

  void declare_bounds(Flags& flags) {
    declare_minutes(flags, minutes_, "End within this time. With --data, it is used to fine-tune");
    flags.add("--samples", most_samples_, "Read at most this many of --data")
        .shown_as("N")
        .within(1, INT32_MAX);
    for (const char* name : {"--minutes", "--samples"})
      flags.named(name).only_if({[this] { return data_.is_given(); }, "without --data"});
  }

  void declare_sparsity(Flags& flags) {
    flags.group("Sparsity");
    flags.add("--sparsity", options_.sparsity, "The share of zeros over the pruned layers together")
        .shown_as("S")
        .within(0, 1);
    declare_max_drop(flags, options_.limits,
                     "Write nothing if more is lost; 20 by default. Without --sparsity, find the "
                     "highest sparsity within it");
    flags.add("--structured", options_.is_structured,
              "Remove whole channels, heads and blocks. --sparsity is then a share of multiplies");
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
    declare_choice<std::optional<Budget>, Budget>(
        flags, "--budget", options_.budget,
        {{"weights", Budget::kWeights}, {"multiplies", Budget::kMultiplies}},
        "What --sparsity is a share of. Default: weights, or multiplies for --target hexagon");
    const Condition allocates{[this] { return !groups_; },
                              "with --pattern, which sets each layer's sparsity"};
    flags.named("--allocation").only_if(allocates);
    flags.named("--budget").only_if(allocates);
    std::vector<std::string> targets = targets_with(&Target::sparse_kernels);
    std::ranges::copy(targets_with(&Target::tailoring), std::back_inserter(targets));
    declare_target(flags, options_.target, targets,
                   "Rewrite the graph for it, and prune for its sparse kernels if it has any");
  }

  void declare_schedule(Flags& flags) {
    ScheduleOptions& schedule = options_.schedule;
    declare_choice<ScheduleKind, ScheduleKind>(
        flags, "--schedule", schedule.kind,
        {{"polynomial", ScheduleKind::kPolynomial}, {"constant", ScheduleKind::kConstant}},
        "Prune gradually, and not from the one-shot result. Each flag below implies polynomial");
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
    const Condition rises{[&schedule] { return schedule.kind == ScheduleKind::kPolynomial; },
                          "with --schedule constant"};
    flags.named("--power").only_if(rises);
    flags.named("--initial-sparsity").only_if(rises);
  }

  std::string model_path_;
  std::string report_path_;
  std::string output_path_;
  std::string weights_path_;
  PruneOptions options_;
  std::optional<Pattern> blocks_;
  std::optional<Pattern> groups_;
  std::optional<double> minutes_;
  std::optional<int> most_samples_;
  std::function<bool(const char*)> is_given_;
  FittingData data_;
  TrainingFlags training_;
  SourceOptions source_;
  int seed_ = 0;
  bool keeps_layers_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_prune_command() { return std::make_unique<Prune>(); }

}  // namespace pare
