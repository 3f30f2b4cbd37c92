#include "tools/commands/training_flags.h"

#include "converter/pipeline/pipeline.h"
#include "graph/signatures.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

void add_augmentations(const std::string& text, Augmentation& augmentation) {
  for (const std::string& name : split(text, ',')) {
    require(name == "crop" || name == "flip", "choose crop, flip or crop,flip");
    if (name == "crop") augmentation.crop = true;
    if (name == "flip") augmentation.flip = true;
  }
}

void declare_tuning(Flags& flags, TrainingOptions& options) {
  flags.add("--batch", options.batch, "Samples per step").shown_as("N").within(1, 65'536);
  declare_choice<OptimizerKind, OptimizerKind>(
      flags, "--optimizer", options.optimizer.kind,
      {{"adam", OptimizerKind::kAdam}, {"sgd", OptimizerKind::kSgd}}, "Default: adam");
  flags.add("--rate", options.rate, "The peak learning rate, relative to each layer's weights")
      .shown_as("R")
      .within(0, 1e12);
  declare_choice<RateSchedule, RateSchedule>(flags, "--rate-schedule", options.rate_schedule,
                                             {{"cosine", RateSchedule::kCosine},
                                              {"linear", RateSchedule::kLinear},
                                              {"constant", RateSchedule::kConstant}},
                                             "After a short warm-up. Default: cosine");
  flags.add("--momentum", options.optimizer.momentum, "Of SGD, or Adam's beta 1")
      .shown_as("M")
      .within(0, 0.999);
  flags
      .add("--distill", options.distillation,
           "The share of the loss that follows the teacher; labels give the rest. "
           "Default: 0.5 with labels, else 1")
      .shown_as("SHARE")
      .within(0, 1);
  flags.add("--temperature", options.temperature, "Softens class scores for distillation")
      .shown_as("T")
      .within(0.1, 100);
  flags
      .add_parsed(
          "--augment",
          [&](const std::string& text) { add_augmentations(text, options.augmentation); },
          "Random crops and left-right flips of images")
      .shown_as("crop,flip");
}

void require_same_ends(const Model& teacher, const Model& student) {
  const auto shapes = [](const Model& model, std::vector<TensorId> Subgraph::*ends) {
    std::vector<std::string> all;
    for (const TensorId id : model.main().*ends)
      all.push_back(to_string(model.main().tensors[id].shape));
    return join(all);
  };
  for (const auto ends : {&Subgraph::inputs, &Subgraph::outputs}) {
    require(shapes(teacher, ends) == shapes(student, ends),
            "its {} have the shapes {}, and the model's {}. A teacher needs the same ones",
            ends == &Subgraph::inputs ? "inputs" : "outputs", shapes(teacher, ends),
            shapes(student, ends));
  }
}

}  // namespace

void TrainingFlags::declare(Flags& flags, TrainingOptions& options, const Condition& trains) {
  options_ = &options;
  flags.group("Fine-tuning");
  flags.add("--steps", options.steps, "Fine-tuning steps").shown_as("N").within(0, 100'000'000);
  flags.only_if(trains, [&] {
    declare_tuning(flags, options);
    flags.add("--teacher", teacher_, "A model with the same inputs and outputs, to learn from")
        .shown_as("OTHER");
    flags.add("--validation", validation_, "Samples that choose the best step, like --data")
        .shown_as("PATH");
    flags.add("--validation-labels", validation_labels_, "Their labels, like --labels")
        .shown_as("PATH")
        .only_if({[this] { return !validation_.empty(); }, "without --validation",
                  Condition::Otherwise::kRefuse});
  });
}

void TrainingFlags::open(const Model& model, const FittingData& data,
                         const std::string& output_path) const {
  options_->resume_path = resume_path_for(output_path);
  if (!teacher_.empty()) {
    options_->teacher = join_signatures(load_model(teacher_, {}));
    with_context(teacher_, [&] { require_same_ends(*options_->teacher, join_signatures(model)); });
  }
  if (!validation_.empty())
    options_->validation = data.open_other(validation_, validation_labels_, model).of_one_size();
}

Condition has_steps(const TrainingOptions& options) {
  return {[&options] { return options.steps > 0; }, "without --steps, as nothing is trained"};
}

}  // namespace pare
