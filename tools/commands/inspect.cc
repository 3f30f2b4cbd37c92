#include "converter/graph/edit.h"
#include "converter/pipeline/pipeline.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/inspect_targets.h"
#include "tools/report/model_summary.h"

namespace pare {
namespace {

class Inspect final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare inspect frozen_graph.pb");
    declare_model(flags, model_path_);
    flags.add("--nodes", nodes_, "List every node with its operands and options");
    std::vector<std::string> targets;
    for (const auto& [name, check] : inspect_targets()) targets.push_back(name);
    flags.add("--target", target_, "Say how the model would run there, and what keeps nodes out")
        .one_of(targets);
    flags.add("--strict", strict_, "With --target: exit 1 unless the whole model qualifies");
    declare_json(flags, json_);
    declare_source(flags, source_);
  }

  ExitCode run() override {
    require(!strict_ || !target_.empty(), "--strict needs a --target to check");
    const Model model = load_model(model_path_, source_);
    if (!target_.empty()) {
      const bool qualifies =
          with_context(model_path_, [&] { return inspect_targets().at(target_)(model, json_); });
      return qualifies || !strict_ ? ExitCode::kDone : ExitCode::kCheckFailed;
    }
    const ModelSummary summary = with_context(model_path_, [&] { return ModelSummary::of(model); });
    json_ ? print_json(summary.to_json()) : summary.print();
    for (size_t i = 0; nodes_ && !json_ && i < model.subgraphs.size(); ++i)
      print_line(fmt::format("\nsubgraph {}:\n{}", i, dump(model.subgraphs[i])));
    return ExitCode::kDone;
  }

 private:
  std::string model_path_;
  std::string target_;
  SourceOptions source_;
  bool nodes_ = false;
  bool strict_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_inspect_command() { return std::make_unique<Inspect>(); }

}  // namespace pare
