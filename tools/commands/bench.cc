#include "converter/pipeline/pipeline.h"
#include "runtime/base/stopwatch.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/report/output.h"
#include "tools/report/placement.h"
#include "training/data/feed.h"

namespace pare {
namespace {

class Bench final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare bench model.tflite --backend xnnpack --threads 2");
    declare_model(flags, model_path_);
    flags.add("--runs", runs_, "Timed runs").shown_as("N").within(1, 1e7);
    backend_.declare(flags);
    declare_seed(flags, seed_);
    declare_json(flags, json_);
    declare_source(flags, source_);
  }

  ExitCode run() override {
    const Model model = load_model(model_path_, source_);
    Interpreter interpreter =
        with_context(model_path_, [&] { return make_interpreter(model, backend_.choice); });
    const Placement placement = Placement::of(interpreter, backend_.choice.name);
    if (!placement.report(backend_.strict)) return ExitCode::kCheckFailed;
    with_context(model_path_, [&] { run_fitted(interpreter, seeded_inputs(model.main(), seed_)); });
    std::vector<double> times(runs_);
    for (double& time : times) {
      const Stopwatch watch;
      interpreter.run();
      time = watch.milliseconds();
    }
    std::ranges::sort(times);
    const double median = times[times.size() / 2];
    if (json_) {
      print_json({{"latency_ms", {{"min", times.front()}, {"median", median}}},
                  {"backends", placement.counts},
                  {"emulated", false}});
    } else {
      print_line(fmt::format("min {:.3f} ms, median {:.3f} ms", times.front(), median));
    }
    return ExitCode::kDone;
  }

 private:
  std::string model_path_;
  SourceOptions source_;
  BackendFlags backend_;
  int runs_ = 50;
  int seed_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<Bench>(); }

}  // namespace pare
