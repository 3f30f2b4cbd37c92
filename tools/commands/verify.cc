#include "converter/pipeline/pipeline.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/data_flags.h"
#include "tools/html/command_pages.h"
#include "tools/report/checks.h"
#include "tools/report/model_summary.h"
#include "tools/report/placement.h"
#include "tools/verify/divergence.h"

namespace pare {
namespace {

class Verify final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare verify model.tflite --against frozen_graph.pb");
    declare_model(flags, model_path_);
    flags
        .add("--against", other_path_,
             "Another model, or the source. Without it or --expect: this model on another backend")
        .shown_as("OTHER");
    flags
        .add("--expect", recording_,
             "A folder with in0.npy, ... and the out0.npy, ... that they should give")
        .shown_as("DIR");
    flags.add("--against-backend", other_backend_, "Where the other side runs")
        .one_of(backend_names());
    flags
        .add("--samples", sample_count_,
             "How many inputs to compare on: 8 seeded ones, or all of --data")
        .shown_as("N")
        .within(1, 1e9);
    flags
        .add("--save-layer", layer_folder_,
             "On a mismatch, save the first diverging layer with its inputs here")
        .shown_as("DIR");
    flags.add("--junit", junit_path_, "Also write a JUnit XML report").shown_as("FILE");
    backend_.declare(flags);
    declare_seed(flags, seed_);
    declare_json(flags, json_);
    declare_report(flags, report_path_);
    flags.group("Gates (any of the first four replaces the default tolerance)");
    flags
        .add("--max-error", tolerance_.max_error,
             "Largest difference, as a share of the largest expected value")
        .shown_as("X")
        .within(0, 1e9);
    flags.add("--max-rms", tolerance_.rms_error, "RMS difference, as a share of the expected RMS")
        .shown_as("X")
        .within(0, 1e9);
    flags
        .add("--min-agreement", tolerance_.min_agreement,
             "Share of top-1 choices that are the same")
        .shown_as("X")
        .within(0, 1);
    flags.add("--min-top1", min_top1_, "Accuracy on labelled --data, as a share")
        .shown_as("X")
        .within(0, 1);
    flags.add("--min-sparsity", min_sparsity_, "Share of zeros among all weights")
        .shown_as("X")
        .within(0, 1);
    flags.add("--max-bytes", max_bytes_, "File size").shown_as("N").within(0, 1e12);
    declare_data(flags, data_, "Inputs to compare on");
    declare_source(flags, source_);
  }

  ExitCode run() override {
    require(recording_.empty() || (other_path_.empty() && data_.data.empty()),
            "--expect brings its own inputs and outputs. Leave out --against and --data");
    if (!junit_path_.empty()) require_writable(junit_path_);
    const Side side{load_model(model_path_, source_), backend_.choice};
    std::optional<Samples> samples = open_samples(data_, side.model);
    if (samples && sample_count_) samples = samples->first(*sample_count_);
    require(!min_top1_ || (samples && samples->has_labels()),
            "--min-top1 needs labelled samples. Add --data, and --labels unless its subfolders are "
            "classes");

    const Counterpart counterpart = choose_counterpart();
    const std::optional<Side> other = load_other(side, counterpart);
    const Cases cases = make_cases(side.model, samples);
    Checks checks;
    Json json = Json::object();
    const Comparison comparison = with_context(model_path_, [&] {
      check_file(side, samples, checks, json);
      const Tolerance usual = default_tolerance(side, other, counterpart);
      if (!tolerance_.is_set() && !min_top1_) tolerance_ = usual;
      if (tolerance_.min_agreement && !tolerance_.max_error && !tolerance_.rms_error)
        tolerance_.rms_without_choices = usual.rms_error ? usual.rms_error : usual.max_error;
      return Comparison::run(side, other, cases, tolerance_);
    });
    checks.add("outputs", comparison.problems.empty(),
               comparison.problems.empty() ? "within tolerance on " + cases.description
                                           : join(comparison.problems, "; "));

    if (comparison.divergence && !layer_folder_.empty()) comparison.divergence->save(layer_folder_);
    if (!junit_path_.empty()) write_file(junit_path_, {checks.to_junit(model_path_)});
    if (!report_path_.empty())
      save_page(side, other, samples, cases, {checks, comparison, counterpart});
    if (json_) {
      json.update({{"passed", checks.all_passed()},
                   {"checks", checks.to_json()},
                   {"samples", cases.count}});
      json.update(comparison.to_json());
      print_json(json);
    } else {
      comparison.print();
      checks.print();
      print_line(meaning_of(counterpart));
    }
    return checks.all_passed() ? ExitCode::kDone : ExitCode::kCheckFailed;
  }

 private:
  Counterpart choose_counterpart() const {
    if (!recording_.empty()) return Counterpart::kRecording;
    const std::string& path = other_path_.empty() ? model_path_ : other_path_;
    if (!is_tflite_file(path)) return Counterpart::kSource;
    return other_path_.empty() ? Counterpart::kOtherBackend : Counterpart::kOtherModel;
  }

  std::optional<Side> load_other(const Side& side, Counterpart counterpart) const {
    if (counterpart == Counterpart::kRecording) return std::nullopt;
    const BackendChoice backend{other_backend_, backend_.choice.threads};
    if (counterpart == Counterpart::kOtherBackend) {
      require(backend.name != side.backend.name || min_top1_ || min_sparsity_ || max_bytes_,
              "comparing a model with itself on one backend proves nothing. Add --against or "
              "--expect, or choose another --backend");
      return Side{side.model, backend};
    }
    const std::string& path = other_path_.empty() ? model_path_ : other_path_;
    return Side{counterpart == Counterpart::kSource ? load_source_of(side.model, path, source_)
                                                    : load_model(path),
                backend};
  }

  Cases make_cases(const Model& model, const std::optional<Samples>& samples) const {
    constexpr int kSeededCases = 8;
    if (!recording_.empty()) return Cases::recorded(recording_, model.main());
    if (samples) return Cases::from_samples(*samples);
    return Cases::seeded(model.main(), sample_count_.value_or(kSeededCases), seed_,
                         data_.preprocessing.completed_from(model).range);
  }

  void save_page(const Side& side, const std::optional<Side>& other,
                 const std::optional<Samples>& samples, const Cases& cases, Verdict verdict) const {
    if (other) {
      verdict.layer_errors =
          layer_errors(side, *other, cases.inputs(verdict.comparison.worst_case));
      if (!other_path_.empty()) verdict.other_bytes = tflite_bytes(other_path_, other->model);
      if (samples && !other_path_.empty())
        verdict.scores = evaluate(side.model, other->model, *samples, side.backend);
    }
    if (samples && samples->has_labels() && !verdict.scores)
      verdict.scores = evaluate(side.model, *samples, side.backend);
    verify_page(ModelFile::loaded(model_path_, side.model), side.backend, verdict)
        .save(report_path_);
  }

  // The gates that need no other side.
  void check_file(const Side& side, const std::optional<Samples>& samples, Checks& checks,
                  Json& json) const {
    Interpreter interpreter = make_interpreter(side.model, side.backend);
    const Placement placement = Placement::of(interpreter, side.backend.name);
    const bool delegated = placement.report(backend_.strict);
    placement.add_to(json);
    if (backend_.strict) checks.add("delegation", delegated, placement.summary());
    if (max_bytes_) {
      const size_t bytes = tflite_bytes(model_path_, side.model);
      checks.add("size", static_cast<double>(bytes) <= *max_bytes_,
                 fmt::format("{} bytes, at most {:.0f} allowed", bytes, *max_bytes_));
    }
    const auto at_least = [&](const char* name, double value, double limit) {
      json[name] = value;
      checks.add(name, value >= limit, fmt::format("{:.4f}, at least {} needed", value, limit));
    };
    if (min_sparsity_)
      at_least("sparsity", ModelSummary::of(side.model).sparsity(), *min_sparsity_);
    if (min_top1_)
      at_least("top1", evaluate(side.model, *samples, side.backend).top1.value_or(0), *min_top1_);
  }

  std::string model_path_;
  std::string report_path_;
  std::string other_path_;
  std::string other_backend_ = "reference";
  std::string recording_;
  std::string layer_folder_;
  std::string junit_path_;
  std::optional<int> sample_count_;
  Tolerance tolerance_;
  std::optional<double> min_top1_;
  std::optional<double> min_sparsity_;
  std::optional<double> max_bytes_;
  DataOptions data_;
  SourceOptions source_;
  BackendFlags backend_;
  int seed_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_verify_command() { return std::make_unique<Verify>(); }

}  // namespace pare
