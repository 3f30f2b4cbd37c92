// `pare sparsify` and `pare densify`, which change only how weights are stored.
#include "converter/pipeline/pipeline.h"
#include "graph/targets/stock/sparse_weights.h"
#include "graph/tflite/sparse_storage.h"
#include "graph/tflite/writer.h"
#include "runtime/base/log.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/model_output.h"
#include "tools/report/output.h"

namespace pare {
namespace {

size_t sparse_tensors(const Model& model) {
  size_t count = 0;
  for (const Subgraph& graph : model.subgraphs) {
    for (const Tensor& tensor : graph.tensors) count += tensor.sparsity != nullptr;
  }
  return count;
}

class Storage final : public Command {
 public:
  Storage(void (*store)(Model&), std::string example)
      : store_(store), example_(std::move(example)) {}

  void declare(Flags& flags) override {
    flags.example(example_);
    declare_model(flags, model_path_);
    declare_output(flags, output_path_, "The .tflite file to write");
    declare_json(flags, json_);
    declare_source(flags, source_, {&model_path_});
  }

  ExitCode run() override {
    Model model = load_model(model_path_, source_);
    const size_t before = with_context(model_path_, [&] { return write_tflite(model).size(); });
    with_context(model_path_, [&] { store_(model); });
    const Buffer file = write_tflite(model);
    write_model(output_path_, file);
    const size_t after = file.size();
    const size_t sparse = sparse_tensors(model);
    if (store_ == store_sparse_for_stock && sparse == 0)
      log_info("no tensor has enough zeros to gain from sparse storage. `pare prune` makes zeros");
    if (json_) {
      print_json({{"file", output_path_},
                  {"bytes_before", before},
                  {"bytes", after},
                  {"sparse_tensors", sparse}});
    } else {
      print_line(fmt::format("{}: {} (was {}), with {} sparse tensor(s)", output_path_,
                             format_bytes(after), format_bytes(before), sparse));
    }
    return ExitCode::kDone;
  }

 private:
  void (*store_)(Model&);
  std::string example_;
  std::string model_path_;
  std::string output_path_;
  SourceOptions source_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_sparsify_command() {
  return std::make_unique<Storage>(store_sparse_for_stock,
                                   "pare sparsify pruned.tflite -o small.tflite");
}

std::unique_ptr<Command> make_densify_command() {
  return std::make_unique<Storage>(store_dense, "pare densify small.tflite -o plain.tflite");
}

}  // namespace pare
