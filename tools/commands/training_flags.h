#pragma once

#include "tools/commands/command.h"
#include "tools/commands/fitting_data.h"
#include "training/trainer.h"

namespace pare {

// --steps, --batch, --rate and so on.
class TrainingFlags {
 public:
  // They stand under a heading of their own, which is left open. `options` must outlive this.
  void declare(Flags& flags, TrainingOptions& options, const Condition& trains);
  // Gives the options what the flags only name. `data` is the command's, for `model`.
  void open(const Model& model, const FittingData& data, const std::string& output_path) const;

 private:
  TrainingOptions* options_ = nullptr;
  std::string teacher_;
  std::string validation_;
  std::string validation_labels_;
};

Condition has_steps(const TrainingOptions& options);

// A flag that sets `target` to the value that its name stands for.
template <typename Target, typename Value>
void declare_choice(Flags& flags, const std::string& flag, Target& target,
                    const std::vector<std::pair<std::string, Value>>& choices,
                    const std::string& help) {
  std::vector<std::string> names;
  for (const auto& choice : choices) names.push_back(choice.first);
  const auto choose = [&target, choices](const std::string& text) {
    for (const auto& [name, value] : choices) {
      if (name == text) target = value;
    }
  };
  flags.add_parsed(flag, choose, help).one_of(names);
}

}  // namespace pare
