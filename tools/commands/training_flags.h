#pragma once

#include "tools/commands/command.h"
#include "training/trainer.h"

namespace pare {

// --steps, --batch, --rate and so on, under a heading of their own that is left open.
void declare_training(Flags& flags, TrainingOptions& options);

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
