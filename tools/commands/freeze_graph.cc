// The command line of TensorFlow 1's freeze_graph.
#include "converter/pipeline/pipeline.h"
#include "runtime/base/log.h"
#include "tools/commands/commands.h"
#include "tools/commands/legacy_flags.h"
#include "tools/report/output.h"

namespace pare {
namespace {

std::vector<LegacyFlag> freeze_graph_flags() {
  return {
      {"input_graph"},
      {"input_meta_graph"},
      {"input_saved_model_dir"},
      {"saved_model_tags"},
      {"input_checkpoint"},
      {"output_graph"},
      {"output_node_names"},
      {"variable_names_whitelist"},
      {"variable_names_blacklist variable_names_denylist"},
      {"input_binary input_saver checkpoint_version restore_op_name filename_tensor_name",
       Treatment::kNeedless},
      {"clear_devices", Treatment::kNeedless},
      {"initializer_nodes", Treatment::kRefused,
       "Pare runs no initializers. Save a checkpoint after running them"},
  };
}

class FreezeGraph final : public LegacyCommand {
 public:
  FreezeGraph()
      : LegacyCommand(
            freeze_graph_flags(),
            "pare freeze_graph --input_graph=graph.pbtxt --input_checkpoint=model.ckpt-1000 \\\n"
            "    --output_node_names=softmax --output_graph=frozen.pb") {}

  ExitCode run() override {
    std::string source = text("input_saved_model_dir");
    if (source.empty()) source = text("input_meta_graph");
    if (source.empty()) source = required("input_graph");
    required("output_node_names");
    CommandFiles{{source, text("input_checkpoint")},
                 {{"--output_graph", required("output_graph"), Product::kGraphDef}}}
        .require_safe();
    if (!text("clear_devices").empty() && !is_on("clear_devices"))
      log_warning("--clear_devices=false is ignored: devices are always cleared");
    const bool is_saved_model = !text("input_saved_model_dir").empty();
    if (!is_saved_model && !text("saved_model_tags").empty())
      log_warning("--saved_model_tags is ignored without --input_saved_model_dir");
    const SourceOptions options{
        .checkpoint = text("input_checkpoint"),
        .outputs = list("output_node_names"),
        .tags = is_saved_model ? list("saved_model_tags") : std::vector<std::string>(),
        .only_variables = list("variable_names_whitelist"),
        .unfrozen_variables = list("variable_names_blacklist")};
    const FrozenFile file = freeze_to_file(source, options, required("output_graph"));
    print_line(fmt::format("wrote {}: {}, {} nodes", text("output_graph"), format_bytes(file.bytes),
                           file.nodes));
    return ExitCode::kDone;
  }
};

}  // namespace

std::unique_ptr<Command> make_freeze_graph_command() { return std::make_unique<FreezeGraph>(); }

}  // namespace pare
