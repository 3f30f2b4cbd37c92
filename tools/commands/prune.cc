#include "runtime/base/error.h"
#include "tools/commands/commands.h"

namespace pare {
namespace {

class Pending final : public Command {
 public:
  void declare(Flags&) override {}
  ExitCode run() override { fail("this command is not built yet"); }
};

}  // namespace

std::unique_ptr<Command> make_prune_command() { return std::make_unique<Pending>(); }

}  // namespace pare
