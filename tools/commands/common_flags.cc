#include "tools/commands/common_flags.h"

#include <sched.h>

#include <charconv>
#include <cmath>

#include "converter/pipeline/pipeline.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

InputSpec parse_input(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) return {text};
  return {text.substr(0, equals), parse_shape(text.substr(equals + 1))};
}

Binding parse_binding(const std::string& text) {
  const size_t equals = text.find('=');
  require(equals != std::string::npos, "it needs a name and a value, as in is_training=false");
  return {text.substr(0, equals), text.substr(equals + 1)};
}

// People paste shapes and ranges with their brackets.
std::vector<std::string> list_items(std::string_view text) {
  text = trim(text);
  if (text.size() >= 2 && (text.front() == '[' || text.front() == '(') &&
      (text.back() == ']' || text.back() == ')')) {
    text = trim(text.substr(1, text.size() - 2));
    if (text.ends_with(',')) text.remove_suffix(1);
  }
  std::vector<std::string> items = split(text, ',');
  for (std::string& item : items) item = std::string(trim(item));
  return items;
}

template <typename T>
std::optional<T> parse_number(const std::string& text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

constexpr const char* kSourceHeading = "For TensorFlow and Keras sources";

Condition has_source(const std::vector<const std::string*>& models) {
  const auto is_source = [](const std::string* path) {
    return !path->empty() && !is_tflite_file(*path);
  };
  return {[=] { return std::ranges::any_of(models, is_source); },
          "on a .tflite file. Name the TensorFlow source, or leave the flag out",
          Condition::Otherwise::kRefuse};
}

void declare_graph_flags(Flags& flags, SourceOptions& options) {
  flags
      .add("--checkpoint", options.checkpoint,
           "A checkpoint's prefix, one of its files, or its folder")
      .shown_as("PATH");
  flags
      .add_parsed(
          "--input", [&](const std::string& text) { options.inputs.push_back(parse_input(text)); },
          "Cut the graph at this tensor; -1 leaves a size dynamic. Repeatable")
      .shown_as("NAME[=D0,D1,...]");
  flags.add("--output", options.outputs, "A tensor to compute. Repeatable; inferred if absent")
      .shown_as("NAME");
  flags
      .add_parsed(
          "--set",
          [&](const std::string& text) { options.bindings.push_back(parse_binding(text)); },
          "Bind a tensor to a constant, as in is_training=false. Repeatable")
      .shown_as("NAME=JSON");
  flags
      .add_parsed(
          "--tags",
          [&](const std::string& text) {
            options.tags = text.empty() ? std::vector<std::string>{""} : list_items(text);
          },
          "The SavedModel graph to take")
      .shown_as("TAG,...");
  flags.add("--moving-averages", options.moving_averages,
            "Use the variables' exponential moving averages");
  flags.add("--allow-custom-ops", options.allow_custom_ops,
            "Pass unknown ops through as custom ops");
}

}  // namespace

void declare_model(Flags& flags, std::string& path) {
  flags
      .add("MODEL", path,
           "A .tflite file, a Keras file, a GraphDef, a .meta file or a SavedModel folder")
      .shown_as("")
      .required();
}

void declare_output(Flags& flags, std::string& path, const std::string& help, Product product) {
  flags.add("-o", path, help).shown_as("PATH").required().writes(product);
}

void declare_json(Flags& flags, bool& json) { flags.add("--json", json, "Print one JSON object"); }

void declare_report(Flags& flags, std::string& path) {
  flags.add("--report", path, "Also write a self-contained HTML page")
      .shown_as("FILE")
      .writes(Product::kPage);
}

void declare_minutes(Flags& flags, std::optional<double>& minutes, const std::string& help) {
  constexpr double kMinutesPerYear = 365 * 24 * 60;
  flags.add("--minutes", minutes, help).shown_as("M").within(0.01, kMinutesPerYear);
}

void declare_seed(Flags& flags, int& seed) {
  flags.add("--seed", seed, "Seed of all that is random").shown_as("N");
}

void declare_threads(Flags& flags, int& threads) {
  flags.add("--threads", threads, "Threads to use").shown_as("N").within(1, 256);
}

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::min(CPU_COUNT(&cores), 256) : 1;
}

void declare_source(Flags& flags, SourceOptions& options,
                    const std::vector<const std::string*>& models) {
  const auto add_signature = [&options](const std::string& key) {
    (options.signature.empty() ? options.signature : options.more_signatures.emplace_back()) = key;
  };
  flags.group(kSourceHeading);
  flags.only_if(has_source(models), [&] {
    flags
        .add_parsed("--signature", add_signature,
                    "A signature that gives inputs and outputs. Repeatable")
        .shown_as("KEY");
    declare_graph_flags(flags, options);
  });
  flags.group("Options");
}

void declare_source_to_run(Flags& flags, SourceOptions& options,
                           const std::vector<const std::string*>& models) {
  flags.group(kSourceHeading);
  flags.add("--signature", options.signature, "The signature that gives inputs and outputs")
      .shown_as("KEY");
  flags.only_if(has_source(models), [&] { declare_graph_flags(flags, options); });
  flags.group("Options");
}

void declare_max_drop(Flags& flags, DropLimits& limits, const std::string& help) {
  const auto add = [&limits](const std::string& text) {
    const size_t equals = text.rfind('=');
    const std::optional<double> points =
        parse_number<double>(std::string(trim(text.substr(equals + 1))));
    require(points && *points >= 0 && *points <= DropLimits::kAnyLoss,
            "it needs points from 0 to 100, as in --max-drop 2 or --max-drop scores=2");
    if (equals == std::string::npos) {
      require(!limits.points, "it is given twice for all outputs. Give one limit");
      limits.points = points;
    } else {
      limits.outputs.push_back({text.substr(0, equals), *points});
    }
  };
  flags.add_parsed("--max-drop", add, help).shown_as("[OUTPUT=]POINTS");
}

void BackendFlags::declare(Flags& flags) {
  flags.add("--backend", choice.name, "Where nodes run; those it refuses fall back")
      .one_of(backend_names());
  declare_threads(flags, choice.threads);
  flags.add("--strict", strict, "Exit 1 if any node falls back");
}

std::vector<double> parse_numbers(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& item : list_items(text)) {
    const std::optional<double> number = parse_number<double>(item);
    require(number && std::isfinite(*number),
            "'{}' is not a number. Give numbers with commas between them", item);
    numbers.push_back(*number);
  }
  return numbers;
}

Shape parse_shape(const std::string& text) {
  Shape shape;
  for (const std::string& item : list_items(text)) {
    const std::optional<int32_t> size =
        item == "?" || item == "None" ? kDynamic : parse_number<int32_t>(item);
    require(size && *size >= kDynamic,
            "'{}' is not a size. Write a shape as 1,224,224,3, with -1 for a dynamic size", item);
    shape.push_back(*size);
  }
  return shape;
}

}  // namespace pare
