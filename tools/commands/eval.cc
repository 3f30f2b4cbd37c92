#include "converter/pipeline/pipeline.h"
#include "tools/commands/commands.h"
#include "tools/commands/common_flags.h"
#include "tools/commands/data_flags.h"
#include "tools/html/command_pages.h"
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
    flags.add("--samples", most_samples_, "Use only this many samples, drawn from all classes")
        .shown_as("N")
        .within(1, INT32_MAX);
    declare_seed(flags, seed_);
    flags.named("--seed").only_if(
        {[this] { return most_samples_.has_value(); }, "without --samples"});
    backend_.choice.threads = available_cores();
    backend_.declare(flags);
    declare_json(flags, json_);
    declare_report(flags, report_path_);
    declare_data(flags, data_, "Samples to measure on");
    declare_source_to_run(flags, source_, {&model_path_, &other_path_});
  }

  ExitCode run() override {
    require(!data_.data.empty(), "eval needs samples. Give --data");
    const Model model = load_model_to_run(model_path_, source_);
    std::optional<Model> other;
    if (!other_path_.empty()) other = load_model_to_run(other_path_, source_);
    const Samples samples = draw_samples(model, other ? *other : model);
    require(samples.has_labels() || samples.has_annotations() || other,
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
    require(!scores.metric || scores.task_score() || scores.top1,
            "{}: on these samples there is nothing for --metric {} to score", model_path_,
            name_of(scores.metric.value_or(Metric::kTop1)));
    Json result = to_json(scores);
    const std::vector<Judgement> losses = judge(scores.losses, DropLimits().for_outputs_of(model));
    if (other) result["losses"] = to_json(losses);
    placement.add_to(result);
    if (!report_path_.empty()) {
      std::optional<ModelFile> against;
      if (other) against = ModelFile::loaded(other_path_, *other);
      eval_page(ModelFile::loaded(model_path_, model), against, samples, scores, losses)
          .save(report_path_);
    }
    json_ ? print_json(result) : print_scores(scores, other_path_);
    if (other && !json_) print_losses(losses);
    return ExitCode::kDone;
  }

 private:
  // Flags come first, then what the model has stored, then what its counterpart has.
  Preprocessing preprocessing_for(const Model& model, const Model& counterpart) const {
    const Preprocessing own = data_.preprocessing.completed_from(model);
    Preprocessing result = own.scales_pixels() ? own : own.completed_from(counterpart);
    if (needs_whole_images(data_.metric)) result.crop = data_.preprocessing.crop;
    return result;
  }

  Samples draw_samples(const Model& model, const Model& counterpart) const {
    DataOptions options = data_;
    if (!options.preprocessing.completed_from(model).scales_pixels())
      options.preprocessing = preprocessing_for(model, counterpart);
    const Samples all = Samples::open(options, model);
    return most_samples_ ? all.spread(*most_samples_, seed_) : all;
  }

  Scores compare(const Model& model, const Model& other, const Samples& samples) const {
    const Samples theirs = samples.for_model(other, preprocessing_for(other, model));
    return evaluate(model, other, samples, backend_.choice, &theirs);
  }

  std::string model_path_;
  std::string other_path_;
  std::string report_path_;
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
