#include "tools/commands/legacy_flags.h"

#include <algorithm>

#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "tools/commands/common_flags.h"

namespace pare {
namespace {

std::optional<bool> as_boolean(const std::string& value) {
  for (const char* word : {"true", "True", "TRUE", "1"}) {
    if (value == word) return true;
  }
  for (const char* word : {"false", "False", "FALSE", "0", ""}) {
    if (value == word) return false;
  }
  return std::nullopt;
}

bool is_flag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' &&
         (word[1] == '-' || std::isalpha(static_cast<unsigned char>(word[1])));
}

}  // namespace

void LegacyCommand::declare(Flags& flags) {
  std::string listing;
  for (const auto& [treatment, heading] :
       {std::pair(Treatment::kHonoured, "Honoured"),
        std::pair(Treatment::kNeedless, "Accepted, and not needed"),
        std::pair(Treatment::kIgnored, "Ignored with a warning"),
        std::pair(Treatment::kRefused, "Refused")}) {
    listing += fmt::format("\n\n{}:", heading);
    for (const LegacyFlag& flag : flags_) {
      if (flag.treatment != treatment) continue;
      for (const std::string& name : split(flag.names, ' '))
        listing += (listing.back() == ':' || listing.size() - listing.rfind('\n') + name.size() > 94
                        ? "\n  --"
                        : " --") +
                   name;
    }
  }
  flags.example(example_ + listing);
}

bool LegacyCommand::parse_own(const std::vector<std::string>& arguments) {
  if (std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") > 0)
    return false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    require(is_flag(word), "'{}' follows no flag. Write flags as --name=value", word);
    const size_t equals = std::min(word.find('='), word.size());
    std::string name = word.substr(0, equals).erase(0, word.starts_with("--") ? 2 : 1);
    std::ranges::replace(name, '-', '_');
    const bool value_follows = i + 1 < arguments.size() && !is_flag(arguments[i + 1]);
    if (equals < word.size()) {
      take(name, word.substr(equals + 1));
    } else if (name.starts_with("no") && !value_follows) {
      take(name.substr(2), "false");
    } else {
      take(name, value_follows ? arguments[++i] : "true");
    }
  }
  return true;
}

void LegacyCommand::take(const std::string& typed, const std::string& value) {
  std::vector<std::string> known;
  for (const LegacyFlag& flag : flags_) {
    const std::vector<std::string> names = split(flag.names, ' ');
    known.insert(known.end(), names.begin(), names.end());
    if (std::ranges::count(names, typed) == 0) continue;
    const bool asks_for_something = as_boolean(value) != false;
    require(flag.treatment != Treatment::kRefused || !asks_for_something,
            "--{} cannot be honoured: {}", typed, flag.reason);
    if (flag.treatment == Treatment::kIgnored && asks_for_something)
      log_warning("--{} is ignored: {}", typed, flag.reason);
    values_[names[0]] = value;
    return;
  }
  fail("there is no flag --{}.{} Add --help for the list", typed, suggest(typed, known));
}

std::string LegacyCommand::text(const std::string& name) const {
  return values_.contains(name) ? values_.at(name) : "";
}

std::string LegacyCommand::required(const std::string& name) const {
  require(!text(name).empty(), "--{} is required. Add --help for an example", name);
  return text(name);
}

bool LegacyCommand::is_on(const std::string& name) const {
  const std::optional<bool> value = as_boolean(text(name));
  require(value.has_value(), "--{} takes true or false, not '{}'", name, text(name));
  return *value;
}

std::vector<std::string> LegacyCommand::list(const std::string& name, char separator) const {
  std::vector<std::string> items = split(text(name), separator);
  for (std::string& item : items) item = std::string(trim(item));
  return items;
}

std::vector<double> LegacyCommand::numbers(const std::string& name) const {
  return with_context("--" + name, [&] { return parse_numbers(text(name)); });
}

}  // namespace pare
