#include "converter/pipeline/pipeline.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/data_flags.h"
#include "tools/report/placement.h"
#include "tools/report/scores.h"

namespace pare {
namespace {

class Eval final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.example(
        "pare eval small.tflite --data photos --labels labels.txt --against float.tflite");
    declare_model(flags, model_path_);
    flags.add("--against", other_path_, "Another model, to measure agreement with")
        .shown_as("OTHER");
    flags.add("--samples", most_samples_, "Use only this many samples, chosen at random")
        .shown_as("N")
        .within(1, INT32_MAX);
    declare_seed(flags, seed_);
    backend_.choice.threads = available_cores();
    backend_.declare(flags);
    declare_json(flags, json_);
    declare_data(flags, data_, "Samples to measure on");
    declare_source(flags, source_);
  }

  ExitCode run() override {
    require(!data_.data.empty(), "eval needs samples. Give --data");
    const Model model = load_model(model_path_, source_);
    std::optional<Model> other;
    if (!other_path_.empty()) other = load_model(other_path_, source_);
    const Samples samples = samples_for(model, other ? *other : model, data_);
    require(samples.has_labels() || other,
            "{}: there is nothing to measure against. Give --labels, one subfolder for each class, "
            "or --against another model",
            data_.data);

    const Placement placement = with_context(model_path_, [&] {
      Interpreter interpreter =
          make_interpreter(model, {backend_.choice.name}, shapes_of(samples.inputs(0)));
      return Placement::of(interpreter, backend_.choice.name);
    });
    if (!placement.report(backend_.strict)) return ExitCode::kCheckFailed;

    const Scores scores =
        other ? compare(model, *other, samples) : evaluate(model, samples, backend_.choice);
    Json result = to_json(scores);
    placement.add_to(result);
    json_ ? print_json(result) : print_scores(scores, other_path_);
    return ExitCode::kDone;
  }

 private:
  // Flags come first, then what the model has stored, then what its counterpart has.
  Samples samples_for(const Model& model, const Model& counterpart, DataOptions options) const {
    options.preprocessing = options.preprocessing.completed_from(model);
    if (!options.preprocessing.scales_pixels())
      options.preprocessing = options.preprocessing.completed_from(counterpart);
    const Samples all = Samples::open(options, model);
    return most_samples_ ? all.shuffled(seed_).first(*most_samples_) : all;
  }

  Scores compare(const Model& model, const Model& other, const Samples& samples) const {
    const Samples theirs =
        samples_for(other, model, {.data = data_.data, .preprocessing = data_.preprocessing});
    return evaluate(model, other, samples, backend_.choice, &theirs);
  }

  std::string model_path_;
  std::string other_path_;
  std::optional<int> most_samples_;
  int seed_ = 0;
  DataOptions data_;
  SourceOptions source_;
  BackendFlags backend_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_eval_command() { return std::make_unique<Eval>(); }

}  // namespace pare
