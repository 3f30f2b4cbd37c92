#include <filesystem>

#include "converter/pipeline/pipeline.h"
#include "runtime/base/file.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/data_flags.h"
#include "tools/html/command_pages.h"
#include "tools/verify/divergence.h"
#include "tools/verify/verification.h"

namespace pare {
namespace {

namespace fs = std::filesystem;

class Verify final : public Command {
 public:
  void declare(Flags& flags) override {
    PairingRequest& pairing = request_.pairing;
    const Condition runs_other_side{[&] { return pairing.recording.empty(); }, "with --expect"};
    flags.example("pare verify model.tflite --against frozen_graph.pb");
    declare_model(flags, pairing.model_path);
    flags.add("--against", pairing.other_path, "Another model, or the source").shown_as("OTHER");
    flags
        .add("--expect", pairing.recording,
             "A folder with in0.npy, ... and the out0.npy, ... that they should give")
        .shown_as("DIR");
    flags.only_if(runs_other_side, [&] { declare_other_side(flags); });
    flags.add("--junit", junit_path_, "Also write a JUnit XML report")
        .shown_as("FILE")
        .writes(Product::kJUnit);
    backend_.declare(flags);
    declare_json(flags, json_);
    declare_report(flags, report_path_);
    declare_gates(flags);
    flags.only_if(runs_other_side,
                  [&] { declare_data(flags, request_.data, "Inputs to compare on"); });
    const Condition has_data{[this] { return !request_.data.data.empty(); }, "without --data"};
    for (const char* name : {"--bgr", "--crop", "--sample-rate"})
      flags.named(name).only_if(has_data);
    const Condition runs_inputs{[this] { return has_two_sides() || request_.min_top1; },
                                "when nothing is compared and no --min-top1 is given"};
    for (const char* name : {"--data", "--metric", "--samples", "--seed", "--range", "--mean",
                             "--std", "--save-layer"})
      flags.named(name).only_if(runs_inputs);
    declare_source_to_run(flags, pairing.source, {&pairing.model_path, &pairing.other_path});
    names_backend_ = [flags] {
      return flags.is_given("--backend") || flags.is_given("--against-backend");
    };
  }

  ExitCode run() override {
    request_.pairing.backend = backend_.choice;
    request_.strict = backend_.strict;
    request_.names_backend = names_backend_();
    request_.data.preprocessing.validate();
    require_data_for_labels(request_.data);
    if (!layer_folder_.empty()) clear_layer_folder();
    const Verification result = Verification::run(request_);
    const Checks& checks = result.checks;
    const std::optional<Divergence>& divergence = result.most_telling().comparison.divergence;
    if (divergence && !layer_folder_.empty()) divergence->save(layer_folder_);
    if (!report_path_.empty()) save_page(result);
    if (!junit_path_.empty())
      write_file(junit_path_, {checks.to_junit(file_name(request_.pairing.model_path))});
    json_ ? print_json(to_json(result)) : print(result);
    return checks.all_passed() ? ExitCode::kDone : ExitCode::kCheckFailed;
  }

 private:
  bool has_two_sides() const {
    const PairingRequest& pairing = request_.pairing;
    return !pairing.other_path.empty() || backend_.choice.name != pairing.other_backend;
  }

  void declare_other_side(Flags& flags) {
    flags.add("--against-backend", request_.pairing.other_backend, "Where the other side runs")
        .one_of(backend_names());
    flags
        .add("--samples", request_.sample_count,
             "How many inputs to compare on: 8 seeded ones, or all of --data")
        .shown_as("N")
        .within(1, 1e9);
    declare_seed(flags, request_.seed);
    flags.named("--seed").only_if(
        {[this] { return request_.data.data.empty() || request_.sample_count; },
         "on all of --data"});
    flags
        .add("--save-layer", layer_folder_,
             "On a mismatch, save the first diverging layer with its inputs here")
        .shown_as("DIR")
        .writes(Product::kLayer);
  }

  void declare_gates(Flags& flags) {
    Tolerance& tolerance = request_.tolerance;
    flags.group("Gates (the first five replace the default for the outputs that they speak of)");
    flags
        .add("--max-error", tolerance.max_error,
             "Largest difference, as a share of the largest expected value")
        .shown_as("X")
        .within(0, 1e9);
    flags.add("--max-rms", tolerance.rms_error, "RMS difference, as a share of the expected RMS")
        .shown_as("X")
        .within(0, 1e9);
    declare_max_drop(flags, request_.drops, "Points lost, as `prune` and `quantize` measure them");
    flags
        .add("--min-agreement", tolerance.min_agreement, "Share of top-1 choices that are the same")
        .shown_as("X")
        .within(0, 1);
    flags.add("--min-top1", request_.min_top1, "Accuracy on labelled --data, as a share")
        .shown_as("X")
        .within(0, 1);
    flags.add("--min-sparsity", request_.min_sparsity, "Share of zeros among all weights")
        .shown_as("X")
        .within(0, 1);
    flags.add("--max-bytes", request_.max_bytes, "File size").shown_as("N").within(0, 1e12);
  }

  // Removes the layer that an earlier run saved. Files of those names that are no such layer stay.
  void clear_layer_folder() const {
    const std::string model = fs::path(layer_folder_) / "model.tflite";
    std::vector<std::string> files = numbered_arrays(layer_folder_, "in");
    std::ranges::copy(numbered_arrays(layer_folder_, "out"), std::back_inserter(files));
    std::error_code ignored;
    if (fs::exists(model, ignored)) files.insert(files.begin(), model);
    if (files.empty()) return;
    require(is_tflite_file(model) && load_model(model).description == kExcerptDescription,
            "{}: --save-layer would replace it. Choose a new folder", files[0]);
    for (const std::string& file : files) fs::remove(file, ignored);
  }

  static Json to_json(const Verification& result) {
    const Compared& telling = result.most_telling();
    Json json = result.figures;
    json.update({{"passed", result.checks.all_passed()},
                 {"checks", result.checks.to_json()},
                 {"samples", telling.cases.count}});
    json.update(telling.comparison.to_json());
    for (const Compared& one : result.signatures) {
      if (!one.pairing.signature.empty())
        json["signatures"][one.pairing.signature] = one.comparison.to_json();
    }
    return json;
  }

  void print(const Verification& result) const {
    const bool has_compared = !result.signatures[0].comparison.outputs.empty();
    for (const Compared& one : result.signatures) {
      if (!has_compared) break;
      if (!one.pairing.signature.empty()) print_line("signature " + one.pairing.signature);
      one.comparison.print();
    }
    result.checks.print();
    if (has_compared) print_line(meaning_of(request_.pairing.counterpart()));
  }

  void save_page(const Verification& result) const {
    const auto& [pairing, cases, comparison] = result.most_telling();
    const auto& [signature, side, other] = pairing;
    const std::string& other_path = request_.pairing.other_path;
    const bool has_samples = result.samples && &pairing == &result.signatures[0].pairing;
    Verdict verdict{result.checks, comparison, request_.pairing.counterpart()};
    if (other && cases.count > 0) {
      verdict.layer_errors = layer_errors(side, *other, cases.inputs(comparison.worst_case));
      if (!other_path.empty()) verdict.other = ModelFile::loaded(other_path, other->model);
      if (has_samples && !other_path.empty())
        verdict.scores = evaluate(side.model, other->model, *result.samples, side.backend);
    }
    if (has_samples && result.samples->has_labels() && !verdict.scores)
      verdict.scores = evaluate(side.model, *result.samples, side.backend);
    if (has_samples) verdict.samples = *result.samples;
    verify_page(ModelFile::loaded(request_.pairing.model_path, side.model), side.backend, verdict)
        .save(report_path_);
  }

  VerifyRequest request_;
  BackendFlags backend_;
  std::function<bool()> names_backend_;
  std::string report_path_;
  std::string layer_folder_;
  std::string junit_path_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_verify_command() { return std::make_unique<Verify>(); }

}  // namespace pare
