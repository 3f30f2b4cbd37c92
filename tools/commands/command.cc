#include "tools/commands/command.h"

#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>

#include "runtime/base/error.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

bool names_a_file(const CLI::Option& option) {
  const std::string shown = option.get_type_name();
  return !option.nonpositional() || shown.find("PATH") != std::string::npos ||
         shown.starts_with("DIR") || shown.starts_with("OTHER");
}

CommandFiles files_of(const CLI::App& app, const FlagRules& rules) {
  CommandFiles files;
  for (const CLI::Option* option : app.get_options()) {
    const auto output =
        std::ranges::find(rules.outputs, option, [](auto& rule) { return rule.first; });
    for (const std::string& value : option->results()) {
      if (output != rules.outputs.end()) {
        files.outputs.push_back({option->get_name(), value, output->second});
      } else if (names_a_file(*option)) {
        files.inputs.push_back(value);
        // As in --data KEY=PATH.
        if (value.find('=') != std::string::npos)
          files.inputs.push_back(value.substr(value.find('=') + 1));
      }
    }
  }
  return files;
}

void name_flags_given_in_vain(const FlagRules& rules) {
  for (const auto& [option, condition] : rules.conditions) {
    if (option->count() == 0 || condition.holds()) continue;
    const std::string message =
        fmt::format("{} has no effect {}", option->get_name(), condition.when_not);
    require(condition.otherwise == Condition::Otherwise::kWarn, "{}", message);
    log_warning("{}", message);
  }
}

}  // namespace

Flags::Flag& Flags::Flag::required() {
  option_->required();
  return *this;
}

Flags::Flag& Flags::Flag::one_of(const std::vector<std::string>& choices) {
  option_->type_name(join(choices, "|"))->check([choices](const std::string& value) {
    return std::ranges::count(choices, value) > 0
               ? ""
               : fmt::format("'{}' is not one of {}", value, join(choices));
  });
  return *this;
}

Flags::Flag& Flags::Flag::within(double lowest, double highest) {
  option_->check([=](const std::string& text) {
    double value = 0;
    const bool fits = CLI::detail::lexical_cast(text, value) && value >= lowest && value <= highest;
    return fits ? "" : fmt::format("'{}' is not a number from {} to {}", text, lowest, highest);
  });
  return *this;
}

Flags::Flag& Flags::Flag::shown_as(const std::string& placeholder) {
  option_->type_name(placeholder);
  return *this;
}

Flags::Flag& Flags::Flag::writes(Product product) {
  rules_->outputs.emplace_back(option_, product);
  return *this;
}

Flags::Flag& Flags::Flag::only_if(const Condition& condition) {
  rules_->conditions.emplace_back(option_, condition);
  return *this;
}

Flags::Flag& Flags::Flag::repeatable() {
  option_->take_last();
  return *this;
}

std::vector<std::string> Flags::values_of(const std::string& name) const {
  return app_.get_option(name)->results();
}

void Flags::only_if(const Condition& condition, const std::function<void()>& declare) {
  const size_t first = app_.get_options().size();
  declare();
  const std::vector<CLI::Option*> options = app_.get_options();
  for (size_t i = first; i < options.size(); ++i) Flag(options[i], rules_).only_if(condition);
}

Flags::Flag Flags::named(const std::string& name) const { return {app_.get_option(name), rules_}; }

bool Flags::is_given(const std::string& name) const { return app_.count(name) > 0; }

Flags::Given Flags::given() const {
  Given flags;
  for (const CLI::Option* option : app_.get_options()) {
    if (option->count() > 0 && option->nonpositional())
      flags.emplace_back(option->get_single_name(), option->results());
  }
  return flags;
}

void Flags::example(const std::string& command_line) { app_.footer("Example:\n  " + command_line); }

template <typename T>
Flags::Flag Flags::add(const std::string& names, T& target, const std::string& help) {
  CLI::Option* option = nullptr;
  if constexpr (std::is_same_v<T, bool>) {
    option = app_.add_flag(names, target, help);
  } else {
    option = app_.add_option(names, target, help);
  }
  if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    if (option->nonpositional()) option->allow_extra_args(false);
  } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, int> ||
                       std::is_same_v<T, double>) {
    if (target != T{}) option->capture_default_str();
  }
  return {option->group(group_), rules_};
}

template Flags::Flag Flags::add(const std::string&, bool&, const std::string&);
template Flags::Flag Flags::add(const std::string&, int&, const std::string&);
template Flags::Flag Flags::add(const std::string&, double&, const std::string&);
template Flags::Flag Flags::add(const std::string&, std::string&, const std::string&);
template Flags::Flag Flags::add(const std::string&, std::optional<int>&, const std::string&);
template Flags::Flag Flags::add(const std::string&, std::optional<double>&, const std::string&);
template Flags::Flag Flags::add(const std::string&, std::optional<std::string>&,
                                const std::string&);
template Flags::Flag Flags::add(const std::string&, std::vector<std::string>&, const std::string&);

Flags::Flag Flags::add_parsed(const std::string& names,
                              const std::function<void(const std::string&)>& parse,
                              const std::string& help) {
  const auto parse_all = [names, parse](const CLI::results_t& values) {
    for (const std::string& value : values)
      with_context(fmt::format("{} {}", names, value), [&] { parse(value); });
    return true;
  };
  return {app_.add_option(names, parse_all, help)->take_all()->group(group_), rules_};
}

void Flags::supply(const std::string& name, const std::vector<std::string>& values) const {
  CLI::Option* option = app_.get_option_no_throw(name);
  require(option != nullptr, "this command has no flag {}", name);
  if (option->count() == 0) option->add_result(values);
}

ExitCode run_command_line(const std::vector<std::string>& arguments,
                          const std::vector<CommandEntry>& commands) {
  CLI::App app("Pare takes a trained TensorFlow model to a small, fast, verified .tflite file.",
               "pare");
  app.set_version_flag("--version", "pare " PARE_VERSION);
  app.footer("Run `pare COMMAND --help` for a command's flags and an example.");
  app.require_subcommand(1);
  std::vector<std::string> names;
  std::map<std::string, FlagRules> rules;
  for (const CommandEntry& entry : commands) {
    Flags flags(*app.add_subcommand(entry.name, entry.summary), rules[entry.name]);
    entry.command->declare(flags);
    names.push_back(entry.name);
  }
  const std::string typed = arguments.empty() ? "" : arguments[0];
  const auto chosen = std::ranges::find(commands, typed, &CommandEntry::name);
  if (chosen == commands.end() && !typed.starts_with('-')) {
    fail("{}{} Run `pare --help` for the list",
         typed.empty() ? "name a command." : fmt::format("there is no command '{}'.", typed),
         typed.empty() ? "" : suggest(typed, names));
  }
  if (chosen != commands.end() &&
      chosen->command->parse_own({arguments.begin() + 1, arguments.end()})) {
    return chosen->command->run();
  }
  const auto files = [&] {
    return chosen == commands.end() ? CommandFiles()
                                    : files_of(*app.get_subcommand(typed), rules[typed]);
  };
  try {
    try {
      app.parse(std::vector(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::Success& request) {
      app.exit(request);
      return ExitCode::kDone;
    } catch (const CLI::ParseError& error) {
      fail("{}. Run `pare {}--help` for the usage", error.what(),
           chosen == commands.end() ? "" : typed + " ");
    }
    require(chosen != commands.end(),
            "the command must come first. Run `pare --help` for the list");
    files().require_safe();
    name_flags_given_in_vain(rules[typed]);
  } catch (const Error&) {
    files().void_reports();
    throw;
  }
  files().void_reports();
  return chosen->command->run();
}

}  // namespace pare
