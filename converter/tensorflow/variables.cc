#include "converter/tensorflow/variables.h"

#include <algorithm>
#include <charconv>

#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

constexpr std::string_view kAverageSuffix = "/ExponentialMovingAverage";
constexpr std::string_view kPartInfix = "/part_";

int32_t parse_size(std::string_view digits) {
  int32_t value = 0;
  require(std::from_chars(digits.begin(), digits.end(), value).ec == std::errc() && value >= 0,
          "'{}' is not a size", digits);
  return value;
}

// "10 4 0,5:-" is the whole shape, then a start and a size, or "-", for each axis.
Region parse_slice_spec(const std::string& spec) {
  Region region;
  for (const std::string& axis : split(spec.substr(spec.rfind(' ') + 1), ':')) {
    const size_t comma = axis.find(',');
    region.start.push_back(comma == std::string::npos ? 0 : parse_size(axis.substr(0, comma)));
    region.size.push_back(comma == std::string::npos ? kDynamic
                                                     : parse_size(axis.substr(comma + 1)));
  }
  return region;
}

// Element `position` of a Const of strings, or nothing.
std::string string_at(const GraphIndex& graph, int node, size_t operand, int position) {
  if (operand >= graph[node].inputs.size()) return "";
  const GraphIndex::Entry& source = graph[graph.origin(graph.input(node, operand)).node];
  if (source.op() != "Const") return "";
  const auto& strings = Attributes(*source.def).at("value").tensor().string_val();
  return strings.empty() ? "" : strings[std::min(position, strings.size() - 1)];
}

// Calls found(variable, source) for each assignment from a restore op.
template <typename Found>
void for_each_restore(const GraphIndex& graph, const Found& found) {
  for (int node = 0; node < graph.size(); ++node) {
    if (!is_one_of(graph[node].op(), "Assign AssignVariableOp")) continue;
    const Port value = graph.origin(graph.input(node, 1));
    if (!is_one_of(graph[value.node].op(), "Restore RestoreSlice RestoreV2")) continue;
    found(graph.input(node, 0).node,
          RestoreSource{string_at(graph, value.node, 1, value.output),
                        parse_slice_spec(string_at(graph, value.node, 2, value.output))});
  }
}

bool is_bound(const tf::NodeDef& node, const SourceOptions& options) {
  return std::ranges::any_of(options.bindings, [&](const Binding& binding) {
    return TensorName::parse(binding.name).node == node.name();
  });
}

class Freezer {
 public:
  Freezer(const RestoreSources& sources, const Checkpoint& checkpoint, bool moving_averages)
      : sources_(sources), checkpoint_(checkpoint), moving_averages_(moving_averages) {}

  void freeze(tf::NodeDef& node) {
    std::optional<RestoreSource> source = source_of(node);
    if (!source) {
      missing_.push_back(node.name());
      return;
    }
    if (const std::string average = source->key + std::string(kAverageSuffix);
        checkpoint_.contains(average)) {
      ++averaged_;
      if (moving_averages_) source->key = average;
    }
    const Array values = with_context(fmt::format("checkpoint variable '{}'", source->key), [&] {
      return checkpoint_.read(source->key, source->region);
    });
    const std::optional<Shape> shape = Attributes(node).shape("shape");
    const tf::DataType type = value_type(node);
    if ((shape && !are_compatible(*shape, values.shape)) || stored_type(type) != values.type) {
      misfits_.push_back(fmt::format("'{}' is {}{} in the graph but {}{} in the checkpoint",
                                     node.name(), name_of(stored_type(type)),
                                     to_string(shape.value_or(Shape())), name_of(values.type),
                                     to_string(values.shape)));
    }
    make_constant(node, values, type);
  }

  // In a graph that is partly frozen already, the checkpoint's values would be passed over.
  void require_same_value(const tf::NodeDef& constant) const {
    if (!checkpoint_.contains(constant.name())) return;
    tf::Tensor frozen = Attributes(constant).at("value").tensor();
    require(take_values(frozen).data.text() == checkpoint_.read(constant.name()).data.text(),
            "'{}' is frozen into the graph, and the checkpoint holds other values for it. Name the "
            "graph from before it was frozen, or pass its own --checkpoint",
            constant.name());
  }

  void conclude() const {
    constexpr size_t kMostListed = 8;
    constexpr std::string_view kRemedy = "Pass the --checkpoint that was saved from this graph";
    if (!missing_.empty())
      fail("the checkpoint lacks the variable(s) {}.{} {}", join(missing_, ", ", kMostListed),
           suggest(missing_[0], checkpoint_.keys()), kRemedy);
    require(misfits_.empty(), "variable {}. {}", join(misfits_, "; ", kMostListed), kRemedy);
    require(
        averaged_ > 0 || !moving_averages_,
        "the checkpoint holds no moving averages of the variables. Leave out --moving-averages");
    if (averaged_ > 0 && !moving_averages_) {
      log_warning(
          "the checkpoint also holds moving averages of {} variable(s), which usually score "
          "higher. Add --moving-averages to use them",
          averaged_);
    }
  }

 private:
  std::optional<RestoreSource> source_of(const tf::NodeDef& node) const {
    const std::string& name = node.name();
    std::optional<RestoreSource> restored;
    for (auto [entry, end] = sources_.equal_range(name); entry != end; ++entry) {
      if (checkpoint_.contains(entry->second.key) && (!restored || entry->second.key == name))
        restored = entry->second;
    }
    if (restored) return restored;
    for (const std::string& known_as : {name, Attributes(node).text("shared_name")}) {
      if (checkpoint_.contains(known_as)) return RestoreSource{known_as};
      if (const auto key = checkpoint_.object_key(known_as)) return RestoreSource{*key};
    }
    const size_t infix = name.rfind(kPartInfix);
    if (infix == std::string::npos || !checkpoint_.contains(name.substr(0, infix)))
      return std::nullopt;
    const std::vector<Region> parts = checkpoint_.parts(name.substr(0, infix));
    const size_t number = parse_size(name.substr(infix + kPartInfix.size()));
    return number < parts.size()
               ? std::optional(RestoreSource{name.substr(0, infix), parts[number]})
               : std::nullopt;
  }

  const RestoreSources& sources_;
  const Checkpoint& checkpoint_;
  bool moving_averages_;
  int averaged_ = 0;
  std::vector<std::string> missing_;
  std::vector<std::string> misfits_;
};

}  // namespace

RestoreSources find_restore_sources(tf::GraphDef& graph, const GraphIndex& index) {
  RestoreSources sources;
  for_each_restore(index, [&](int variable, RestoreSource source) {
    sources.emplace(index[variable].def->name(), std::move(source));
  });

  // TF2 restores inside a function, whose arguments are the variables.
  std::map<std::string, int> callers;
  for (int node = 0; node < index.size(); ++node) {
    if (const tf::AttrValue* callee = Attributes(*index[node].def).find("f"))
      callers[callee->func().name()] = node;
  }
  for (tf::FunctionDef& function : *graph.mutable_library()->mutable_function()) {
    const auto caller = callers.find(function.signature().name());
    if (caller == callers.end() ||
        std::ranges::count(function.node_def(), "RestoreV2", &tf::NodeDef::op) == 0)
      continue;
    for_each_restore(GraphIndex(function), [&](int argument, RestoreSource source) {
      if (argument >= function.signature().input_arg_size()) return;
      sources.emplace(index[index.input(caller->second, argument).node].def->name(),
                      std::move(source));
    });
  }
  return sources;
}

void freeze_variables(tf::GraphDef& graph, const RestoreSources& sources,
                      const Checkpoint& checkpoint, const SourceOptions& options) {
  Freezer freezer(sources, checkpoint, options.moving_averages);
  for (tf::NodeDef& node : *graph.mutable_node()) {
    const auto is_in = [&](const std::vector<std::string>& names) {
      return std::ranges::count(names, node.name()) > 0;
    };
    // A boolean may be a training flag that has been turned off.
    if (node.op() == "Const" && value_type(node) != tf::DT_BOOL &&
        value_type(node) != tf::DT_STRING && !is_bound(node, options))
      freezer.require_same_value(node);
    if (!is_variable(node) || is_in(options.unfrozen_variables)) continue;
    if (options.only_variables.empty() || is_in(options.only_variables)) freezer.freeze(node);
  }
  freezer.conclude();
}

}  // namespace pare
