#include "converter/pipeline/pipeline.h"
#include "graph/signatures.h"
#include "graph/tflite/writer.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "runtime/model/reader.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/data_flags.h"
#include "tools/commands/model_output.h"
#include "tools/commands/target_flag.h"
#include "tools/report/delegation_report.h"
#include "tools/report/model_summary.h"
#include "tools/verify/comparison.h"

namespace pare {
namespace {

class Convert final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare convert frozen_graph.pb -o model.tflite --verify");
    flags
        .add("SOURCE", source_path_,
             "A Keras file, a GraphDef, a .meta file or a SavedModel folder")
        .shown_as("")
        .required();
    declare_output(flags, output_path_, "The .tflite file to write");
    declare_target(flags, target_, targets_with(&Target::tailoring),
                   "Rewrite the graph so that it runs there whole, or write nothing");
    flags.add("--verify", verify_,
              "Compare with the source first, and write nothing if they differ");
    const Condition verifies{[this] { return verify_; }, "without --verify"};
    flags.only_if(verifies, [&] { declare_seed(flags, seed_); });
    declare_json(flags, json_);
    declare_source(flags, source_, {&source_path_});
    declare_data(flags, data_, "Inputs for --verify");
    flags.named("--labels")
        .only_if({[] { return false; }, "here. `pare verify --min-top1` uses labels",
                  Condition::Otherwise::kRefuse});
  }

  ExitCode run() override {
    require(verify_ || data_.data.empty(),
            "--data is only for --verify here. To calibrate on it, use `pare quantize`");
    require(
        !verify_ || !is_tflite_file(source_path_),
        "{}: this is a .tflite file already, and --verify needs the TensorFlow source. Name that",
        source_path_);
    Model model = load_model(source_path_, source_);
    const Tailoring tailoring = target_ ? tailor(model) : Tailoring();
    data_.preprocessing.completed_from(model).store_in(model);
    require(model.signatures.size() < 2 || data_.data.empty(),
            "--data suits one signature. Leave it out here, and use `pare verify --signature KEY "
            "--data`");
    const std::optional<Samples> samples = open_samples(data_, model);
    const Buffer file = with_context(source_path_, [&] { return write_tflite(model); });

    Json json = {
        {"file", output_path_}, {"bytes", file.size()}, {"nodes", model.main().nodes.size()}};
    if (target_) json["rewrites"] = tailoring.changes;
    const std::optional<Comparison> comparison =
        verify_ ? std::optional(compare_signatures(read_tflite(file), samples)) : std::nullopt;
    const bool passed = !comparison || comparison->problems.empty();
    if (passed) write_model(output_path_, file);
    if (!passed) log_warning("nothing was written, since {}", join(comparison->problems, "; "));
    if (json_) {
      json.update(ends_to_json(model.main()));
      if (comparison)
        json["verification"] = {{"passed", passed}, {"outputs", comparison->to_json()["outputs"]}};
      print_json(json);
    } else {
      print_signatures(model);
      for (const std::string& change : tailoring.changes) print_line(change);
      if (comparison) comparison->print();
      if (passed)
        print_line(fmt::format("wrote {}: {}, {} nodes", output_path_, format_bytes(file.size()),
                               model.main().nodes.size()));
    }
    return passed ? ExitCode::kDone : ExitCode::kCheckFailed;
  }

 private:
  Tailoring tailor(Model& model) const {
    return with_context(source_path_, [&] {
      Tailoring tailoring = tailor_to_target(model, *target_);
      for (const std::string& warning : tailoring.warnings)
        log_message(LogLevel::kWarning, warning);
      DelegationReport(model, *target_).warn();
      return tailoring;
    });
  }

  // The first that differs from the source, or else the last.
  Comparison compare_signatures(const Model& written, const std::optional<Samples>& samples) const {
    if (written.signatures.size() < 2) return compare_with_source(written, source_, samples);
    std::optional<Comparison> comparison;
    for (const std::string& key : signature_keys(written)) {
      SourceOptions options = source_;
      options.signature = key;
      options.more_signatures.clear();
      options.inputs.clear();
      comparison = compare_with_source(with_signature_as_main(written, key), options, samples);
      if (!comparison->problems.empty()) break;
    }
    return *comparison;
  }

  Comparison compare_with_source(Model written, const SourceOptions& options,
                                 const std::optional<Samples>& samples) const {
    constexpr size_t kSeededCases = 2;
    const InputSeeder seeder(written, seeded_range(data_.preprocessing));
    const Cases cases = samples ? Cases::from_samples(*samples)
                                : Cases::seeded(written, seeder, kSeededCases, seed_);
    const Side source{load_source_of(written, source_path_, options), {"reference"}};
    const Side side{std::move(written)};
    return with_context(source_path_, [&] {
      return Comparison::run(side, source, cases,
                             {.usual = default_tolerance(side, source, Counterpart::kSource)});
    });
  }

  std::string source_path_;
  std::string output_path_;
  const Target* target_ = nullptr;
  SourceOptions source_;
  DataOptions data_;
  bool verify_ = false;
  int seed_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_convert_command() { return std::make_unique<Convert>(); }

}  // namespace pare
