#include "converter/pipeline/pipeline.h"
#include "graph/edit.h"
#include "graph/signatures.h"
#include "runtime/base/text.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/inspect_targets.h"
#include "tools/html/command_pages.h"
#include "tools/report/model_summary.h"
#include "tools/report/source_summary.h"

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
        .only_if({[this] { return target_.empty() && !json_; }, "with --target or --json"});
    std::vector<std::string> targets;
    for (const auto& [name, check] : inspect_targets()) targets.push_back(name);
    flags.add("--target", target_, "Say how the model would run there, and what keeps nodes out")
        .one_of(targets);
    flags.add("--strict", strict_, "With --target: exit 1 unless the whole model qualifies");
    declare_json(flags, json_);
    declare_report(flags, report_path_);
    declare_source_to_run(flags, source_, {&model_path_});
  }

  ExitCode run() override {
    require(!strict_ || !target_.empty(), "--strict needs a --target to check");
    if (target_.empty() && !nodes_ && !is_tflite_file(model_path_)) return describe_source();
    const Model model = load_model(model_path_, source_);
    // A target must take every signature.
    const Model whole = entry_graphs(model).size() > 1 ? join_signatures(model) : model;
    save_page(whole);
    if (!target_.empty()) {
      const bool qualifies =
          with_context(model_path_, [&] { return inspect_targets().at(target_)(whole, json_); });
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
      const bool for_dsp = std::ranges::count(HexagonTarget::names(), target_) > 0;
      return inspect_page(ModelFile::loaded(model_path_, model),
                          for_dsp
                              ? places_on_dsp(model, HexagonTarget::named(target_))
                              : NodePlaces::measure(model, {target_.empty() ? "auto" : target_}));
    }).save(report_path_);
  }

  std::string model_path_;
  std::string report_path_;
  std::string target_;
  SourceOptions source_;
  bool nodes_ = false;
  bool strict_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_inspect_command() { return std::make_unique<Inspect>(); }

}  // namespace pare
