#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/commands/output_files.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace pare {

enum class ExitCode { kDone = 0, kCheckFailed = 1, kBadInput = 2 };

// When a flag has an effect. One that is given in vain is named before the command runs.
struct Condition {
  enum class Otherwise {
    // The flag asks for another result than the command would give.
    kRefuse,
    // The flag tunes a step that is not taken, and the result is right without it.
    kWarn,
  };

  std::function<bool()> holds;
  // Completes "--flag has no effect ...", as in "without --steps".
  std::string when_not;
  Otherwise otherwise = Otherwise::kWarn;
};

// What the flags of one command have declared about their use.
struct FlagRules {
  std::vector<std::pair<const CLI::Option*, Condition>> conditions;
  std::vector<std::pair<const CLI::Option*, Product>> outputs;
};

// Declares a command's arguments. It keeps CLI11, which is slow to compile, in one file.
class Flags {
 public:
  class Flag {
   public:
    Flag(CLI::Option* option, FlagRules& rules) : option_(option), rules_(&rules) {}
    Flag& required();
    Flag& one_of(const std::vector<std::string>& choices);
    Flag& within(double lowest, double highest);
    // What the help shows for the value. PATH, DIR and OTHER mark it as a file that the command
    // reads, and no output may then replace that. Positional arguments are such files too.
    Flag& shown_as(const std::string& placeholder);
    // Marks it as a file that the command writes.
    Flag& writes(Product product);
    Flag& only_if(const Condition& condition);
    // Lets a flag of one value be repeated. `Flags::values_of` then has them all.
    Flag& repeatable();

   private:
    CLI::Option* option_;
    FlagRules* rules_;
  };

  Flags(CLI::App& app, FlagRules& rules) : app_(app), rules_(rules) {}

  // Later flags appear in the help under this heading.
  void group(std::string heading) { group_ = std::move(heading); }
  // Text at the end of the help.
  void example(const std::string& command_line);

  // A name without dashes is a positional argument. T is bool, int, double or std::string, an
  // optional of the last three, or a vector of strings, which makes the flag repeatable.
  template <typename T>
  Flag add(const std::string& names, T& target, const std::string& help);
  // Calls `parse` for each occurrence. An Error that it throws gets the flag's name.
  Flag add_parsed(const std::string& names, const std::function<void(const std::string&)>& parse,
                  const std::string& help);

  // Gives the condition to all flags that `declare` adds, so that a new one cannot be left out.
  void only_if(const Condition& condition, const std::function<void()>& declare);
  // One that is declared already.
  Flag named(const std::string& name) const;
  // To be asked once the arguments are parsed.
  bool is_given(const std::string& name) const;
  std::vector<std::string> values_of(const std::string& name) const;
  // The flags that the command line or a recipe has, without their dashes, and their values.
  using Given = std::vector<std::pair<std::string, std::vector<std::string>>>;
  Given given() const;

  // For the parser of a flag that is declared before the others: gives the flag `name` these
  // values, unless the command line has it.
  void supply(const std::string& name, const std::vector<std::string>& values) const;

 private:
  CLI::App& app_;
  FlagRules& rules_;
  std::string group_ = "Options";
};

class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Flags& flags) = 0;
  // A command with a syntax of its own parses its arguments here, and returns true.
  virtual bool parse_own(const std::vector<std::string>& /*arguments*/) { return false; }
  // Throws Error for bad input.
  virtual ExitCode run() = 0;
};

struct CommandEntry {
  std::string name;
  std::string summary;
  std::unique_ptr<Command> command;
};

// Parses the arguments, without the program's name, and runs the command that they name.
ExitCode run_command_line(const std::vector<std::string>& arguments,
                          const std::vector<CommandEntry>& commands);

}  // namespace pare
