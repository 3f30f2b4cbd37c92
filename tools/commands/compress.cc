#include "tools/search/compress.h"

#include "converter/pipeline/pipeline.h"
#include "graph/signatures.h"
#include "graph/tflite/writer.h"
#include "runtime/base/file.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "runtime/ops/block_weights.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/end_types.h"
#include "tools/commands/model_output.h"
#include "tools/commands/recipe.h"
#include "tools/commands/recipe_file.h"
#include "tools/commands/target_flag.h"
#include "tools/html/compress_page.h"
#include "tools/report/delegation_report.h"
#include "tools/report/scores.h"
#include "training/data/task_library.h"

namespace pare {
namespace {

// They say where results go or how long to look, and not what the result is.
const std::set<std::string> kLeftOutOfRecipes = {"config", "json",   "minutes", "o",
                                                 "recipe", "report", "threads"};

std::string describe_ends(const Model& model) {
  const auto types = [&](const std::vector<TensorId>& ids) {
    std::vector<std::string> names;
    for (const TensorId id : ids) names.emplace_back(name_of(model.main().tensors[id].type));
    return join(names);
  };
  return fmt::format("It takes {} and gives {}.", types(model.main().inputs),
                     types(model.main().outputs));
}

class Compress final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example(
        "pare compress model.keras -o small.tflite --data photos --range=-1,1 --max-drop 1");
    QuantizeOptions& usual = options_.usual;
    declare_recipe(flags);
    declare_model(flags, model_path_);
    declare_output(flags, output_path_, "The .tflite file to write");
    flags.add("--recipe", recipe_path_, "Where the settings that were found go. Default: OUT.toml")
        .shown_as("FILE")
        .writes(Product::kRecipe);
    declare_report(flags, report_path_);
    usual.threads = available_cores();
    declare_threads(flags, usual.threads);
    declare_seed(flags, seed_);
    declare_json(flags, json_);
    declare_budget(flags);
    data_.declare(flags, "Typical samples to fit on, to choose by and to check on");
    flags.add("--samples", most_samples_, "Read at most this many of --data")
        .shown_as("N")
        .within(1, INT32_MAX);
    declare_settings(flags);
    declare_source(flags, source_, {&model_path_});
    given_ = [flags] { return flags.given(); };
  }

  ExitCode run() override {
    if (minutes_) options_.deadline = Deadline::in_seconds(60 * *minutes_);
    require(data_.is_given(), "compress needs samples to judge its trials on. Give --data");
    choose_paths();
    const Model source = load_model(model_path_, source_);
    with_context(model_path_, [&] { require_savable(source); });
    complete_options(source);
    const Compression result =
        with_context(model_path_, [&] { return compress(source, options_); });
    if (result.succeeded()) write(result);
    if (!report_path_.empty() && (result.succeeded() || is_report_asked_for_))
      compress_page(ModelFile::loaded(model_path_, source), output_path_, result)
          .save(report_path_);
    json_ ? print_json(to_json(result)) : print(result);
    if (result.ran_out_of_time)
      log_warning(
          "the time ran out before the search had ended. The same command goes on from here");
    if (result.succeeded()) return ExitCode::kDone;
    log_warning("{} was not written: {}", output_path_, explain_failure(result));
    return ExitCode::kCheckFailed;
  }

 private:
  void declare_budget(Flags& flags) {
    QuantizeOptions& usual = options_.usual;
    flags.group("Budget");
    declare_max_drop(flags, usual.limits,
                     "Find the smallest file that loses no more; 1 by default");
    flags
        .add("--max-bytes", most_bytes_,
             "The largest file. Without --max-drop, find the least loss within it")
        .shown_as("N")
        .within(1, 1e12);
    declare_target(flags, usual.target, target_names(), "Try only what suits it");
    declare_minutes(flags, minutes_, "End within this time, with the best so far");
    flags.named("--minutes")
        .only_if({[this] { return !has_type_; }, "with --type, as there is no search"});
    declare_end_types(flags, usual, "By default as the type that wins");
  }

  void declare_settings(Flags& flags) {
    flags.group("Settings in place of a search, as prune and quantize take them");
    const auto choose_type = [this](const std::string& name) {
      has_type_ = true;
      for (const auto& [known, scheme] : named_schemes()) {
        if (known == name) settings_.type = scheme;
      }
    };
    std::vector<std::string> types = {"float32"};
    for (const auto& named : named_schemes()) types.push_back(named.first);
    flags.add_parsed("--type", choose_type, "With it there is no search").one_of(types);
    flags.only_if(
        {[this] { return has_type_; }, "without --type, as the search chooses it",
         Condition::Otherwise::kRefuse},
        [&] {
          flags.add("--sparsity", settings_.sparsity, "Prune first").shown_as("S").within(0, 0.999);
          flags.add("--structured", settings_.structured, "Remove whole channels")
              .only_if({[this] { return settings_.sparsity > 0; }, "without --sparsity"});
          flags.only_if({[this] { return settings_.type.has_value(); }, "on float32"},
                        [&] { declare_quantization(flags); });
        });
  }

  void declare_quantization(Flags& flags) {
    declare_choice<int, int>(flags, "--bits", settings_.bits, {{"8", 8}, {"4", 4}}, "Of weights");
    flags.add("--block", settings_.block, "4-bit weights that share a scale").shown_as("N");
    flags.add("--per-tensor", settings_.per_tensor, "One scale for a layer's weights");
    flags.add("--allow-float", settings_.allow_float, "Leave in float what 8 bits cannot hold");
    flags.add("--node", settings_.node, "The recipe of some nodes. Repeatable")
        .shown_as("PATTERN=SETTINGS");
  }

  // A search leaves a recipe and a page beside its result.
  void choose_paths() {
    is_report_asked_for_ = !report_path_.empty();
    if (has_type_ || is_stream(output_path_)) return;
    if (recipe_path_.empty()) recipe_path_ = output_path_ + ".toml";
    if (report_path_.empty()) report_path_ = output_path_ + ".html";
    CommandFiles files{
        {model_path_},
        {{"--recipe", recipe_path_, Product::kRecipe}, {"--report", report_path_, Product::kPage}}};
    for (const auto& [name, values] : given_()) {
      if (name == "config") files.inputs.push_back(values[0]);
    }
    files.require_safe();
  }

  void complete_options(const Model& source) {
    with_context("--block", [&] { require_block_size(settings_.block); });
    if (has_type_) options_.fixed = settings_;
    if (most_bytes_) options_.most_bytes = static_cast<size_t>(*most_bytes_);
    options_.resume_path = resume_path_for(output_path_);
    QuantizeOptions& usual = options_.usual;
    usual.seed = seed_;
    usual.preprocessing = data_.preprocessing();
    usual.samples = data_.open(source);
    if (most_samples_) usual.samples = usual.samples->spread(*most_samples_, seed_);
  }

  std::string recipe_for(const Settings& settings) const {
    // Sums depend on how many threads share them.
    std::vector<RecipeEntry> entries = {{"threads", {std::to_string(options_.usual.threads)}}};
    const Json found = settings.to_json();
    for (const auto& [name, values] : given_()) {
      if (!kLeftOutOfRecipes.contains(name) && !found.contains(name))
        entries.push_back({name, values});
    }
    for (const auto& [name, value] : found.items()) {
      entries.push_back(
          {name, value.is_array()
                     ? value.get<std::vector<std::string>>()
                     : std::vector{value.is_string() ? value.get<std::string>() : value.dump()}});
    }
    return "# For `pare compress MODEL -o OUT --config THIS_FILE`.\n" + format_recipe(entries);
  }

  void write(const Compression& result) const {
    const Target* target = options_.usual.target;
    if (target && target->delegate) DelegationReport(result.model, *target).warn();
    if (has_weights_in_blocks(result.model))
      log_warning("its weights in blocks need LiteRT 2.1 or later");
    write_model(output_path_, write_tflite(result.model));
    warn_of_task_library(result.model);
    if (!recipe_path_.empty()) write_file(recipe_path_, {recipe_for(result.chosen->settings)});
    if (!result.ran_out_of_time) result.progress.remove();
  }

  std::string explain_failure(const Compression& result) const {
    if (result.chosen) {
      return fmt::format("{} came closest, but {}. {}", result.chosen->settings.describe(),
                         *result.check.failure,
                         result.check.lacks_samples ? "Give more samples with --data"
                                                    : "Give a larger --max-drop");
    }
    if (result.trials.empty())
      return "no trial ended in time. Give more --minutes, or fewer --samples";
    const CompressionTrial best =
        std::ranges::min(result.trials, {}, [](const CompressionTrial& trial) {
          return std::tuple(!trial.refusal.empty(), !trial.is_within,
                            trial.is_within ? static_cast<double>(trial.bytes) : trial.points_lost);
        });
    if (!best.refusal.empty())
      return fmt::format("no settings suit the model. For {}: {}", best.settings.describe(),
                         best.refusal);
    if (!best.is_within)
      return fmt::format("the least loss is {:.2f} points, by {}. Give a larger --max-drop",
                         best.points_lost, best.settings.describe());
    return fmt::format(
        "the smallest file within the limit on the loss has {} bytes, by {}. Give a larger "
        "--max-bytes or --max-drop",
        best.bytes, best.settings.describe());
  }

  Json to_json(const Compression& result) const {
    const bool succeeded = result.succeeded();
    const auto path = [&](const std::string& one) {
      return succeeded && !one.empty() ? Json(one) : Json();
    };
    Json trials = Json::array();
    for (const CompressionTrial& trial : result.trials) trials.push_back(trial.to_json());
    return {{"output", path(output_path_)},
            {"recipe", path(recipe_path_)},
            {"report", path(report_path_)},
            {"bytes", succeeded ? result.chosen->bytes : 0},
            {"settings", succeeded ? result.chosen->settings.to_json() : Json()},
            {"within_budget", succeeded},
            {"ran_out_of_time", result.ran_out_of_time},
            {"held_out", result.check.held_out ? pare::to_json(*result.check.held_out) : Json()},
            {"check", pare::to_json(result.check)},
            {"trials", trials}};
  }

  void print(const Compression& result) const {
    Table table({"trial", "size", "ms", "points lost"});
    for (const CompressionTrial& trial : result.trials) {
      if (!trial.refusal.empty()) continue;
      table.add_row({trial.settings.describe(), format_bytes(trial.bytes),
                     fmt::format("{:.3g}", trial.milliseconds),
                     fmt::format("{:.2f}", trial.points_lost)});
    }
    table.print();
    if (!result.succeeded()) return;
    print_line(fmt::format("\nWrote {} ({}): {}.", output_path_, format_bytes(result.chosen->bytes),
                           result.chosen->settings.describe()));
    print_line(describe_ends(result.model));
    if (!recipe_path_.empty()) print_line("Its recipe is " + recipe_path_ + ".");
    if (!report_path_.empty()) print_line("The plots are in " + report_path_ + ".");
    print_line();
    print_check(result.check, "the source");
  }

  std::string model_path_;
  std::string output_path_;
  std::string recipe_path_;
  std::string report_path_;
  bool is_report_asked_for_ = false;
  CompressOptions options_;
  std::optional<double> most_bytes_;
  std::optional<double> minutes_;
  std::optional<int> most_samples_;
  bool has_type_ = false;
  Settings settings_;
  FittingData data_;
  SourceOptions source_;
  std::function<Flags::Given()> given_;
  int seed_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_compress_command() { return std::make_unique<Compress>(); }

}  // namespace pare
