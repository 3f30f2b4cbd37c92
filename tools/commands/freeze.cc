#include "converter/pipeline/pipeline.h"
#include "runtime/base/text.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/report/output.h"

namespace pare {
namespace {

class Freeze final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare freeze model.ckpt.meta -o frozen.pb --output probabilities");
    flags.add("SOURCE", source_path_, "A GraphDef, a .meta file or a SavedModel folder")
        .shown_as("")
        .required();
    declare_output(flags, output_path_, "The binary GraphDef to write", Product::kGraphDef);
    declare_json(flags, json_);
    declare_source(flags, source_, {&source_path_});
  }

  ExitCode run() override {
    const FrozenFile file = freeze_to_file(source_path_, source_, output_path_);
    if (json_) {
      print_json({{"file", output_path_},
                  {"bytes", file.bytes},
                  {"nodes", file.nodes},
                  {"inputs", file.inputs},
                  {"outputs", file.outputs}});
    } else {
      print_line("inputs:  " + join(file.inputs));
      print_line("outputs: " + join(file.outputs));
      print_line(fmt::format("wrote {}: {}, {} nodes", output_path_, format_bytes(file.bytes),
                             file.nodes));
    }
    return ExitCode::kDone;
  }

 private:
  std::string source_path_;
  std::string output_path_;
  SourceOptions source_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_freeze_command() { return std::make_unique<Freeze>(); }

}  // namespace pare
