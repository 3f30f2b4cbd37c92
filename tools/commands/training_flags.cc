#include "tools/commands/training_flags.h"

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
           "The share of the loss that follows the original model; labels give the rest. "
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

}  // namespace

void declare_training(Flags& flags, TrainingOptions& options) {
  flags.group("Fine-tuning");
  flags.add("--steps", options.steps, "Fine-tuning steps; without them there is no training")
      .shown_as("N")
      .within(0, 100'000'000);
  flags.only_if(has_steps(options), [&] { declare_tuning(flags, options); });
}

Condition has_steps(const TrainingOptions& options) {
  return {[&options] { return options.steps > 0; }, "without --steps, as nothing is trained"};
}

}  // namespace pare
