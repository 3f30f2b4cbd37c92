#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/commands/command.h"

namespace pare {

// What becomes of one of an old tool's flags.
enum class Treatment {
  kHonoured,
  kNeedless,  // it asks for what Pare does anyway
  kIgnored,   // with a warning, since the result is still right
  kRefused,
};

struct LegacyFlag {
  // Spellings with spaces between them. The first is the one to ask `LegacyCommand` for.
  std::string_view names;
  Treatment treatment = Treatment::kHonoured;
  // Why it is ignored or refused, and what to do instead.
  std::string_view reason = {};
};

// A command that parses as Python's argparse and TensorFlow's C++ tools did: --flag=value,
// --flag value, --flag alone for true and --noflag for false.
class LegacyCommand : public Command {
 public:
  LegacyCommand(std::vector<LegacyFlag> flags, std::string example)
      : flags_(std::move(flags)), example_(std::move(example)) {}

  void declare(Flags& flags) final;
  bool parse_own(const std::vector<std::string>& arguments) final;

 protected:
  // Empty if the flag was not given.
  std::string text(const std::string& name) const;
  std::string required(const std::string& name) const;
  bool is_on(const std::string& name) const;
  std::vector<std::string> list(const std::string& name, char separator = ',') const;
  std::vector<double> numbers(const std::string& name) const;

 private:
  void take(const std::string& typed, const std::string& value);

  std::vector<LegacyFlag> flags_;
  std::string example_;
  std::map<std::string, std::string> values_;
};

}  // namespace pare
