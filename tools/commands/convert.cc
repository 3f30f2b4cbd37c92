#include "converter/pipeline/pipeline.h"
#include "converter/tflite/writer.h"
#include "runtime/base/file.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/report/model_summary.h"

namespace pare {
namespace {

class Convert final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare convert frozen_graph.pb -o model.tflite --verify");
    flags.add("SOURCE", source_path_, "A GraphDef, a .meta file or a SavedModel folder")
        .shown_as("")
        .required();
    declare_output(flags, output_path_, "The .tflite file to write");
    declare_json(flags, json_);
    declare_source(flags, source_);
  }

  ExitCode run() override {
    require_writable(output_path_);
    const Model model = load_model(source_path_, source_);
    const size_t bytes = save_tflite(model, output_path_);
    print_line(fmt::format("wrote {}: {}, {} nodes", output_path_, format_bytes(bytes),
                           model.main().nodes.size()));
    return ExitCode::kDone;
  }

 private:
  std::string source_path_;
  std::string output_path_;
  SourceOptions source_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_convert_command() { return std::make_unique<Convert>(); }

}  // namespace pare
