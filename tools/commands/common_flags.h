#pragma once

#include "converter/source_options.h"
#include "runtime/api/backends.h"
#include "tools/commands/command.h"
#include "training/data/drop_limits.h"

// Flags that mean the same in every command that has them.
namespace pare {

// The positional MODEL: a .tflite file or a TensorFlow source.
void declare_model(Flags& flags, std::string& path);
void declare_output(Flags& flags, std::string& path, const std::string& help,
                    Product product = Product::kTflite);
void declare_json(Flags& flags, bool& json);
void declare_report(Flags& flags, std::string& path);
void declare_minutes(Flags& flags, std::optional<double>& minutes, const std::string& help);
void declare_seed(Flags& flags, int& seed);
// `threads` holds the default.
void declare_threads(Flags& flags, int& threads);
// The cores that this process may use.
int available_cores();

// --checkpoint, --input, --output, --set and so on, under a heading of their own. They are refused
// unless one of `models` is a TensorFlow source.
void declare_source(Flags& flags, SourceOptions& options,
                    const std::vector<const std::string*>& models);
// The same for a command that runs a model, where --signature also chooses among a .tflite file's.
void declare_source_to_run(Flags& flags, SourceOptions& options,
                           const std::vector<const std::string*>& models);

// --max-drop, for all outputs and for each.
void declare_max_drop(Flags& flags, DropLimits& limits, const std::string& help);

struct BackendFlags {
  BackendChoice choice;
  bool strict = false;

  // --backend, --threads and --strict.
  void declare(Flags& flags);
};

// Numbers with commas between them.
std::vector<double> parse_numbers(const std::string& text);
// "1,224,224,3". -1 and ? stand for a dynamic size.
Shape parse_shape(const std::string& text);

}  // namespace pare
