#include "converter/pipeline/pipeline.h"
#include "runtime/base/stopwatch.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/report/layer_profile.h"
#include "tools/report/placement.h"
#include "training/data/seeded_inputs.h"

namespace pare {
namespace {

// A model under measurement.
struct Subject {
  std::string path;
  Interpreter interpreter;
  double load_ms;
  Placement placement;
  // Sorted once all runs are done.
  std::vector<double> times;
  std::optional<LayerProfile> profile;

  double percentile(size_t percent) const { return times[times.size() * percent / 100]; }

  Json to_json() {
    Json result = {{"model", path}, {"latency_ms", nullptr}};
    if (!times.empty()) {
      result["latency_ms"] = {
          {"min", times.front()}, {"median", percentile(50)}, {"p90", percentile(90)}};
    }
    result["runs"] = times.size();
    result["load_ms"] = load_ms;
    result["arena_bytes"] = interpreter.arena_bytes();
    placement.add_to(result);
    if (profile) {
      result["counters"] = profile->counters();
      result["layers"] = profile->to_json();
    }
    return result;
  }

  void print() {
    print_line(path);
    if (profile) profile->print();
    for (const auto& [backend, device] : placement.devices)
      print_line(fmt::format("  device   {}: {}", backend, device));
    print_line(
        times.empty()
            ? "  latency  not measured: an emulator's time says nothing about the device"
            : fmt::format("  latency  min {:.3f} ms, median {:.3f} ms, p90 {:.3f} ms ({} runs)",
                          times.front(), percentile(50), percentile(90), times.size()));
    print_line(fmt::format("  load     {:.1f} ms", load_ms));
    print_line(fmt::format("  arena    {}", format_bytes(interpreter.arena_bytes())));
  }
};

class Bench final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example("pare bench pruned.tflite --against dense.tflite --profile");
    declare_model(flags, model_path_);
    flags.add("--against", other_path_, "Another model, timed in turns with this one")
        .shown_as("OTHER");
    flags.add("--runs", runs_, "Timed runs").shown_as("N").within(1, 1e7);
    flags.add("--warmup", warmup_, "Untimed runs before those").shown_as("N").within(1, 1e7);
    flags.add("--profile", profile_,
              "List each layer's time, backend and kernel, and why it did not run sparse");
    backend_.declare(flags);
    declare_seed(flags, seed_);
    declare_json(flags, json_);
    declare_source_to_run(flags, source_, {&model_path_, &other_path_});
  }

  ExitCode run() override {
    std::vector<Subject> subjects;
    subjects.push_back(load(model_path_));
    if (!other_path_.empty()) subjects.push_back(load(other_path_));
    for (const Subject& subject : subjects) {
      if (!subject.placement.report(backend_.strict)) return ExitCode::kCheckFailed;
    }
    for (Subject& subject : subjects) with_context(subject.path, [&] { warm_up(subject); });
    if (!subjects.front().placement.emulated) time_in_turns(subjects);
    for (Subject& subject : subjects) {
      constexpr int kMostProfiledRuns = 50;
      const bool timed = !subject.placement.emulated;
      if (profile_ || !timed)
        subject.profile.emplace(subject.interpreter, timed ? std::min(runs_, kMostProfiledRuns) : 1,
                                timed);
    }
    report(subjects);
    return ExitCode::kDone;
  }

 private:
  Subject load(const std::string& path) const {
    const Stopwatch watch;
    const Model model = load_model_to_run(path, source_);
    Subject subject{path,
                    with_context(path, [&] { return make_interpreter(model, backend_.choice); }),
                    watch.milliseconds()};
    subject.placement = Placement::of(subject.interpreter, backend_.choice.name);
    return subject;
  }

  void warm_up(Subject& subject) const {
    Interpreter& interpreter = subject.interpreter;
    run_fitted(interpreter, seeded_inputs(interpreter.model(), seed_));
    for (int run = 1; run < warmup_ && !subject.placement.emulated; ++run) interpreter.run();
  }

  // A turn is several runs, so that most find the caches as their own model left them.
  void time_in_turns(std::vector<Subject>& subjects) const {
    constexpr int kRunsPerTurn = 10;
    for (int done = 0; done < runs_; done += kRunsPerTurn) {
      for (Subject& subject : subjects) {
        for (int run = done; run < std::min(runs_, done + kRunsPerTurn); ++run) {
          const Stopwatch watch;
          subject.interpreter.run();
          subject.times.push_back(watch.milliseconds());
        }
      }
    }
    for (Subject& subject : subjects) std::ranges::sort(subject.times);
  }

  void report(std::vector<Subject>& subjects) const {
    Subject& model = subjects.front();
    Subject& other = subjects.back();
    const bool compares = subjects.size() > 1 && !model.times.empty();
    const double speedup = compares ? other.percentile(50) / model.percentile(50) : 0;
    if (json_) {
      Json result = model.to_json();
      result["threads"] = backend_.choice.threads;
      if (subjects.size() > 1) {
        result["against"] = other.to_json();
        result["speedup"] = compares ? Json(speedup) : Json();
      }
      print_json(result);
      return;
    }
    for (Subject& subject : subjects) subject.print();
    if (compares)
      print_line(fmt::format("By medians, {} is {:.2f} times as fast as {}", model.path, speedup,
                             other.path));
  }

  std::string model_path_;
  std::string other_path_;
  SourceOptions source_;
  BackendFlags backend_;
  int runs_ = 50;
  int warmup_ = 5;
  int seed_ = 0;
  bool profile_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<Bench>(); }

}  // namespace pare
