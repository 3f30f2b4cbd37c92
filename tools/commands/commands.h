#pragma once

#include <memory>

#include "tools/commands/command.h"

// Each command is in the file of its name, but for sparsify and densify in storage.cc.
namespace pare {

std::unique_ptr<Command> make_convert_command();
std::unique_ptr<Command> make_freeze_command();
std::unique_ptr<Command> make_verify_command();
std::unique_ptr<Command> make_compress_command();
std::unique_ptr<Command> make_prune_command();
std::unique_ptr<Command> make_quantize_command();
std::unique_ptr<Command> make_sparsify_command();
std::unique_ptr<Command> make_densify_command();
std::unique_ptr<Command> make_eval_command();
std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_bench_command();
std::unique_ptr<Command> make_inspect_command();
std::unique_ptr<Command> make_metadata_command();
std::unique_ptr<Command> make_freeze_graph_command();
// `name` is "toco" or "tflite_convert", which take the same flags.
std::unique_ptr<Command> make_toco_command(const std::string& name);

}  // namespace pare
