#include "converter/pipeline/pipeline.h"
#include "graph/edit.h"
#include "graph/signatures.h"
#include "runtime/base/text.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/target_flag.h"
#include "tools/html/command_pages.h"
#include "tools/report/delegation_report.h"
#include "tools/report/model_summary.h"
#include "tools/report/source_summary.h"
#include "tools/report/sparse_report.h"

namespace pare {
namespace {

void print_nodes(size_t index, Subgraph graph) {
  // So that the only line breaks are those between nodes.
  for (Tensor& tensor : graph.tensors) tensor.name = printable(tensor.name);
  for (Node& node : graph.nodes) node.custom_name = printable(node.custom_name);
  print_line(fmt::format("\nsubgraph {}:", index));
  for (const std::string& line : split(dump(graph), '\n')) print_line(line);
}

class Inspect final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare inspect frozen_graph.pb");
    declare_model(flags, model_path_);
    flags.add("--nodes", nodes_, "List every node with its operands and options")
        .only_if({[this] { return !target_ && !json_; }, "with --target or --json"});
    declare_target(flags, target_, target_names(),
                   "Say how the model would run there, and what keeps nodes out");
    flags.add("--strict", strict_, "With --target: exit 1 unless the whole model qualifies");
    declare_json(flags, json_);
    declare_report(flags, report_path_);
    declare_source_to_run(flags, source_, {&model_path_});
  }

  ExitCode run() override {
    require(!strict_ || target_, "--strict needs a --target to check");
    if (!target_ && !nodes_ && !is_tflite_file(model_path_)) return describe_source();
    const Model model = load_model(model_path_, source_);
    // A target must take every signature.
    const Model whole = entry_graphs(model).size() > 1 ? join_signatures(model) : model;
    save_page(whole);
    if (target_) {
      const bool qualifies =
          with_context(model_path_, [&] { return report_on_target(model, whole); });
      return qualifies || !strict_ ? ExitCode::kDone : ExitCode::kCheckFailed;
    }
    const ModelSummary summary = with_context(model_path_, [&] { return ModelSummary::of(model); });
    if (json_) {
      Json json = ends_to_json(model.main());
      json["signature_ends"] = signature_ends_to_json(model);
      json.update(summary.to_json());
      print_json(json);
      return ExitCode::kDone;
    }
    print_signatures(model);
    summary.print();
    for (size_t i = 0; nodes_ && i < model.subgraphs.size(); ++i)
      print_nodes(i, model.subgraphs[i]);
    return ExitCode::kDone;
  }

 private:
  // Returns whether all of the model qualifies.
  bool report_on_target(const Model& model, const Model& whole) const {
    if (target_->delegate) {
      const DelegationReport report(model, *target_);
      json_ ? print_json(report.to_json()) : report.print();
      return report.qualifies();
    }
    make_interpreter(whole, {"reference"});  // checks each node's operands, which the rules trust
    const SparseVerdict verdict = target_->sparse_kernels->judge(whole.main());
    json_ ? print_json(to_json(whole.main(), verdict, *target_))
          : print_verdict(whole.main(), verdict);
    return verdict.broken.empty();
  }

  ExitCode describe_source() const {
    const Survey survey = survey_source(model_path_, source_);
    std::optional<std::string> problem;
    Model model;
    try {
      model = load_model(model_path_, source_);
    } catch (const Error& error) {
      problem = error.what();
    }
    if (!problem) save_page(model);
    if (problem && !report_path_.empty())
      survey_page(model_path_, survey, *problem).save(report_path_);
    json_ ? print_json(to_json(survey, problem)) : print_survey(survey, problem);
    return ExitCode::kDone;
  }

  void save_page(const Model& model) const {
    if (report_path_.empty()) return;
    with_context(model_path_, [&] {
      return inspect_page(ModelFile::loaded(model_path_, model), places_on(model, target_));
    }).save(report_path_);
  }

  std::string model_path_;
  std::string report_path_;
  const Target* target_ = nullptr;
  SourceOptions source_;
  bool nodes_ = false;
  bool strict_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_inspect_command() { return std::make_unique<Inspect>(); }

}  // namespace pare
