#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace pare {

enum class ExitCode { kDone = 0, kCheckFailed = 1, kBadInput = 2 };

// Declares a command's arguments. It keeps CLI11, which is slow to compile, in one file.
class Flags {
 public:
  class Flag {
   public:
    explicit Flag(CLI::Option* option) : option_(option) {}
    Flag& required();
    Flag& one_of(const std::vector<std::string>& choices);
    Flag& within(double lowest, double highest);
    // What the help shows for the value, such as "PATH".
    Flag& shown_as(const std::string& placeholder);

   private:
    CLI::Option* option_;
  };

  explicit Flags(CLI::App& app) : app_(app) {}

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

  // For the parser of a flag that is declared before the others: gives the flag `name` these
  // values, unless the command line has it.
  void supply(const std::string& name, const std::vector<std::string>& values) const;

 private:
  CLI::App& app_;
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
