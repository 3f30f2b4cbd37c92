#pragma once

#include "graph/targets/target.h"
#include "tools/commands/command.h"

namespace pare {

// `--target`, which takes one of `names`.
inline void declare_target(Flags& flags, const Target*& target,
                           const std::vector<std::string>& names, const std::string& help) {
  const auto choose = [&target](const std::string& name) { target = &target_named(name); };
  flags.add_parsed("--target", choose, help).one_of(names);
}

}  // namespace pare
