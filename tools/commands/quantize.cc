#include "converter/pipeline/pipeline.h"
#include "graph/signatures.h"
#include "graph/tflite/writer.h"
#include "runtime/base/log.h"
#include "tools/commands/checked_output.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/end_types.h"
#include "tools/commands/fitting_data.h"
#include "tools/commands/recipe.h"
#include "tools/commands/target_flag.h"
#include "tools/commands/training_flags.h"
#include "tools/html/command_pages.h"
#include "tools/report/delegation_report.h"
#include "tools/report/quantize_report.h"

namespace pare {
namespace {

constexpr size_t kLayersShown = 10;

template <typename T>
using Choices = std::vector<std::pair<std::string, T>>;

class Quantize final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare quantize model.pb -o small.tflite --type uint8 --data photos --range=-1,1");
    declare_recipe(flags);
    declare_model(flags, model_path_);
    declare_output(flags, output_path_, "The .tflite file to write");
    declare_types(flags);
    flags.add("--all-layers", all_layers_, "List the error of every layer, not only the worst");
    declare_seed(flags, seed_);
    options_.threads = available_cores();
    declare_threads(flags, options_.threads);
    declare_json(flags, json_);
    declare_report(flags, report_path_);
    declare_accuracy(flags);
    training_.declare(flags, options_.training, has_steps(options_.training));
    data_.declare(flags, "Typical samples to calibrate on");
    declare_source(flags, source_, {&model_path_});
  }

  ExitCode run() override {
    const Model source = load_model(model_path_, source_);
    with_context(model_path_, [&] { require_savable(source); });
    complete_options(source);
    const QuantizeResult result =
        with_context(model_path_, [&] { return quantize_model(source, options_); });
    const QuantizeReport& report = result.report;
    const bool passed = report.check.passed();
    for (const std::string& warning : report.warnings) log_message(LogLevel::kWarning, warning);
    if (options_.target && options_.target->delegate)
      DelegationReport(result.model, *options_.target).warn();
    const ModelFile before =
        report_path_.empty() ? ModelFile() : ModelFile::loaded(model_path_, source);
    const CheckedOutput output(result.model, report.check, output_path_, model_path_,
                               data_.is_given());
    if (passed) discard_progress(options_.training);
    if (!report_path_.empty()) save_page(before, result, output.bytes());
    if (json_) {
      Json json = {
          {"output", passed ? Json(output_path_) : Json()},
          {"rejected", output.rejected_path().empty() ? Json() : Json(output.rejected_path())},
          {"bytes", passed ? output.bytes() : 0}};
      json.update(to_json(result));
      print_json(json);
    } else {
      if (passed)
        print_line(fmt::format("Wrote {} ({}).\n", output_path_, format_bytes(output.bytes())));
      print_report(result, all_layers_ ? SIZE_MAX : kLayersShown);
    }
    return output.conclude(remedy(report.check));
  }

 private:
  std::string remedy(const Check& check) const {
    std::string search = "--allow-float with a --max-drop, which leaves the worst nodes in float";
    if (options_.allow_float && options_.limits.is_given()) search = "--skip on the worst layers";
    if (!options_.allow_float && options_.quantizes_activations())
      search = "--allow-float, which leaves in float what 8 bits cannot hold";
    if (options_.bits == 4) search = "--bits 8, or " + search;
    if (!options_.quantizes_activations())
      return fmt::format("Try {}{}", search,
                         data_.is_given() ? "" : ", or judge it on real inputs with --data");
    if (!check.held_out) return "Calibrate on more samples with --data, or try " + search;
    const Judgement* worst = worst_failure(check.outputs);
    const bool has_float_output = options_.output_type == DataType::kFloat32;
    constexpr double kSmallError = 0.1;
    const bool is_one_part_lost = worst && !worst->loss.part.empty() &&
                                  check.held_out->relative_error.value_or(1) < kSmallError;
    if (is_one_part_lost && !has_float_output) {
      return "The parts of an output share one scale, so make them outputs of their own with "
             "--output. Or try --output-type float, and " +
             search;
    }
    const bool has_float_ends = has_float_output && options_.input_type == DataType::kFloat32;
    return fmt::format(
        "Try {}{}", search,
        has_float_ends ? ", or --steps" : ", and --input-type float and --output-type float");
  }

  void save_page(const ModelFile& before, const QuantizeResult& result, size_t bytes) const {
    const Model model = join_signatures(result.model);
    quantize_page({before.path, join_signatures(before.model), before.bytes},
                  {output_path_, model, bytes}, result.report, places_on(model, options_.target))
        .save(report_path_);
  }

  // As far as the flags have said.
  QuantizeOptions asked() const {
    QuantizeOptions options = options_;
    options.scheme = scheme_.value_or(Scheme::kInt8);
    return options;
  }

  void declare_types(Flags& flags) {
    declare_choice<std::optional<Scheme>, Scheme>(flags, "--type", scheme_, named_schemes(),
                                                  "uint8 suits DSPs, int8 CPUs, and int16x8 audio; "
                                                  "float16 and dynamic shrink only the weights");
    declare_recipes(flags);
    declare_end_types(flags, options_, "As --type by default");
    declare_target(flags, options_.target, targets_with(&Target::quantizing),
                   "Keep the graph there; --type is then its usual 8-bit type by default");
    flags.add("--per-tensor", per_tensor_, "One scale for all of a layer's int8 weights")
        .only_if(
            {[this] { return scheme_ && scheme_ != Scheme::kUInt8 && scheme_ != Scheme::kFloat16; },
             "unless --type is int8, int16x8 or dynamic"});
    flags.add("--skip", options_.skip, "Keep the nodes whose names match in float. Repeatable")
        .shown_as("PATTERN");
    flags
        .add("--allow-float", options_.allow_float,
             "Leave in float what 8 bits cannot hold, as transformers need, or what --max-drop "
             "takes")
        .only_if({[this] { return asked().has_integer_nodes() || options_.limits.is_given(); },
                  "on weights alone without --max-drop"});
  }

  void declare_recipes(Flags& flags) {
    declare_choice<int, int>(flags, "--bits", options_.bits, {{"8", 8}, {"4", 4}},
                             "Of integer weights; 4 applies wherever stock runs it");
    flags.named("--bits").only_if(
        {[this] { return scheme_ != Scheme::kFloat16 || options_.bits == 4; }, "on float16"});
    flags
        .add("--block", options_.block,
             "4-bit weights of a dynamic layer that share a scale; 0 for a row, which also runs "
             "before LiteRT 2.1")
        .shown_as("N")
        .only_if({[this] {
                    return asked().has_4_bit_nodes() &&
                           (scheme_ == Scheme::kDynamic || !options_.node_rules.empty());
                  },
                  "unless --type is dynamic, with --bits 4"});
    flags
        .add_parsed(
            "--node",
            [this](const std::string& text) {
              options_.node_rules.push_back(RecipeRule::parse(text));
            },
            "The recipe of the nodes whose names match, as in '*/query/*=dynamic,bits=4'. "
            "Repeatable")
        .shown_as("PATTERN=SETTINGS");
  }

  void declare_accuracy(Flags& flags) {
    flags.group("Accuracy");
    declare_max_drop(flags, options_.limits, "Write nothing if more is lost; 20 by default");
    const Condition calibrates{
        [this] {
          return (asked().has_integer_nodes() || asked().has_4_bit_nodes()) && data_.is_given();
        },
        "unless activations are integers or weights have 4 bits, and there is --data to calibrate "
        "on"};
    flags.only_if(calibrates, [&] { declare_calibration(flags); });
    for (const char* name : {"--equalize", "--range-search"})
      flags.named(name).only_if(
          {[this] { return asked().has_integer_nodes(); }, "on float activations"});
    flags.named("--range-search")
        .only_if({[this] { return scheme_ != Scheme::kInt16x8; }, "on int16"});
  }

  void declare_calibration(Flags& flags) {
    const Choices<Use> uses = {{"auto", Use::kAuto}, {"on", Use::kAlways}, {"off", Use::kNever}};
    flags
        .add("--samples", options_.most_samples,
             "Calibrate on at most this many; by default 48 to 1024, by the model's size")
        .shown_as("N")
        .within(1, INT32_MAX);
    declare_choice(flags, "--equalize", options_.equalize, uses,
                   "Cross-layer equalization; auto uses it if it helps");
    declare_choice(flags, "--range-search", options_.search_ranges, uses,
                   "Clipping of outliers; auto uses it if it helps");
    flags.add("--plain", plain_, "Only measure ranges, and round each weight to the nearest step");
  }

  void complete_options(const Model& source) {
    if (!scheme_ && options_.target)
      scheme_ = options_.rules().usual_type == DataType::kUInt8 ? Scheme::kUInt8 : Scheme::kInt8;
    if (!scheme_) fail("choose a type with --type: uint8, int8, int16x8, float16 or dynamic");
    with_context("--block", [&] { require_block_size(options_.block); });
    options_.scheme = *scheme_;
    options_.per_channel = !per_tensor_;
    options_.refine = !plain_;
    options_.seed = seed_;
    options_.preprocessing = data_.preprocessing();
    options_.samples = data_.open(source);
    training_.open(source, data_, output_path_);
  }

  std::string model_path_;
  std::string report_path_;
  std::string output_path_;
  SourceOptions source_;
  FittingData data_;
  TrainingFlags training_;
  QuantizeOptions options_;
  std::optional<Scheme> scheme_;
  bool per_tensor_ = false;
  bool plain_ = false;
  bool all_layers_ = false;
  bool json_ = false;
  int seed_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_quantize_command() { return std::make_unique<Quantize>(); }

}  // namespace pare
