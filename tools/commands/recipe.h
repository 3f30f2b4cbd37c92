#pragma once

#include "tools/commands/command.h"

namespace pare {

// --config FILE: a TOML file whose keys are the command's flags. The command line overrides it.
// It must be declared before all other flags.
void declare_recipe(Flags& flags);

}  // namespace pare
