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
#include "tools/report/hexagon_placement.h"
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
    declare_training(flags, options_.training);
    declare_data(flags, data_, "Typical samples to calibrate on");
    declare_source(flags, source_);
  }

  ExitCode run() override {
    require_writable(output_path_);
    const Model source = load_model(model_path_, source_);
    complete_options(source);
    const QuantizeResult result =
        with_context(model_path_, [&] { return quantize_model(source, options_); });
    const QuantizeReport& report = result.report;
    for (const std::string& warning : report.warnings) log_message(LogLevel::kWarning, warning);
    if (options_.target) warn_of_nodes_off_dsp(result.model, *options_.target);
    if (!report_path_.empty()) save_page(source, result);
    const size_t bytes = report.within_budget ? save_tflite(result.model, output_path_) : 0;
    if (json_) {
      Json json = {{"output", report.within_budget ? Json(output_path_) : Json()},
                   {"bytes", bytes}};
      json.update(to_json(result));
      print_json(json);
    } else {
      if (report.within_budget)
        print_line(fmt::format("Wrote {} ({}).\n", output_path_, format_bytes(bytes)));
      print_report(result, all_layers_ ? report.layers.size() : kLayersShown);
    }
    if (report.within_budget) return ExitCode::kDone;
    log_warning(
        "{:.2f} points are lost, which is more than --max-drop allows, so {} was not written. Try "
        "{}",
        report.scores->points_lost(), output_path_,
        options_.allow_float ? "--input-type float and --output-type float"
                             : "--allow-float, --steps or more samples");
    return ExitCode::kCheckFailed;
  }

 private:
  void save_page(const Model& source, const QuantizeResult& result) const {
    const Model& model = result.model;
    quantize_page(
        ModelFile::loaded(model_path_, source), {output_path_, model, write_tflite(model).size()},
        result.report,
        options_.target ? places_on_dsp(model, *options_.target) : NodePlaces::measure(model, {}))
        .save(report_path_);
  }

  void declare_types(Flags& flags) {
    declare_choice<std::optional<Scheme>, Scheme>(
        flags, "--type", scheme_,
        {{"uint8", Scheme::kUInt8},
         {"int8", Scheme::kInt8},
         {"float16", Scheme::kFloat16},
         {"dynamic", Scheme::kDynamic}},
        "uint8 suits DSPs and int8 CPUs; float16 and dynamic shrink only the weights");
    const Choices<DataType> types = {{"float", DataType::kFloat32},
                                     {"float32", DataType::kFloat32},
                                     {"uint8", DataType::kUInt8},
                                     {"int8", DataType::kInt8}};
    declare_choice(flags, "--input-type", options_.input_type, types, "As --type by default");
    declare_choice(flags, "--output-type", options_.output_type, types, "As --type by default");
    flags
        .add("--target", target_,
             "Keep the graph on this DSP delegate; --type is then uint8 by default")
        .one_of(HexagonTarget::names());
    flags.add("--per-tensor", per_tensor_, "One scale for all of a layer's int8 weights");
    flags.add("--skip", options_.skip, "Keep the nodes whose names match in float. Repeatable")
        .shown_as("PATTERN");
    flags.add("--allow-float", options_.allow_float,
              "Leave nodes in float that have no 8-bit form, or to meet --max-drop");
  }

  void declare_accuracy(Flags& flags) {
    const Choices<Use> uses = {{"auto", Use::kAuto}, {"on", Use::kAlways}, {"off", Use::kNever}};
    flags.group("Accuracy");
    flags
        .add("--max-drop", options_.max_drop,
             "Exit 1 if more top-1 is lost; without labels, more agreement")
        .shown_as("POINTS")
        .within(0, 100);
    flags
        .add("--samples", options_.most_samples,
             "Calibrate on at most this many; by default 48 to 1024, by the model's size")
        .shown_as("N")
        .within(1, INT32_MAX);
    declare_choice(flags, "--equalize", options_.equalize, uses,
                   "Cross-layer equalization; auto tries it on held-out samples");
    declare_choice(flags, "--range-search", options_.search_ranges, uses,
                   "Clipping of outliers; auto tries it on held-out samples");
    flags.add("--plain", plain_, "Only measure ranges, and round each weight to the nearest step");
  }

  void complete_options(const Model& source) {
    if (!target_.empty()) options_.target = HexagonTarget::named(target_);
    if (!scheme_ && options_.target) scheme_ = Scheme::kUInt8;
    if (!scheme_) fail("choose a type with --type: uint8, int8, float16 or dynamic");
    options_.scheme = *scheme_;
    options_.per_channel = !per_tensor_;
    options_.refine = !plain_;
    options_.seed = seed_;
    options_.preprocessing = data_.preprocessing;
    options_.samples = open_samples(data_, source);
  }

  std::string model_path_;
  std::string report_path_;
  std::string output_path_;
  SourceOptions source_;
  DataOptions data_;
  QuantizeOptions options_;
  std::optional<Scheme> scheme_;
  std::string target_;
  bool per_tensor_ = false;
  bool plain_ = false;
  bool all_layers_ = false;
  bool json_ = false;
  int seed_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_quantize_command() { return std::make_unique<Quantize>(); }

}  // namespace pare
