#include "converter/tensorflow/graph_index.h"

#include <algorithm>
#include <charconv>

#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/op_outputs.h"
#include "runtime/base/limits.h"
#include "runtime/base/text.h"

namespace pare {
namespace {

std::optional<int> parse_index(std::string_view digits) {
  int value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  return error == std::errc() && end == digits.end() && value >= 0 && value < limits::kOutputs
             ? std::optional(value)
             : std::nullopt;
}

}  // namespace

TensorName TensorName::parse(std::string_view text) {
  if (text.starts_with('^')) return {std::string(text.substr(1)), 0, true};
  const size_t colon = text.rfind(':');
  const std::optional<int> output =
      colon == std::string_view::npos ? std::nullopt : parse_index(text.substr(colon + 1));
  return output ? TensorName{std::string(text.substr(0, colon)), *output}
                : TensorName{std::string(text)};
}

std::string TensorName::to_string() const {
  return is_control ? "^" + node : output == 0 ? node : fmt::format("{}:{}", node, output);
}

GraphIndex::GraphIndex(tf::GraphDef& graph) { add_nodes(*graph.mutable_node(), false); }

GraphIndex::GraphIndex(tf::FunctionDef& function) {
  for (const auto& argument : function.signature().input_arg()) {
    by_name_[argument.name()] = size();
    entries_.emplace_back();
  }
  add_nodes(*function.mutable_node_def(), true);
  for (const auto& result : function.signature().output_arg()) {
    const auto source = std::ranges::find(function.ret(), result.name(), &tf::StringEntry::key);
    require(source != function.ret().end(), "result '{}' has no value", result.name());
    results_.push_back(parse_function_port(source->value()));
  }
}

void GraphIndex::add_nodes(google::protobuf::RepeatedPtrField<tf::NodeDef>& nodes,
                           bool in_function) {
  require(static_cast<size_t>(nodes.size()) <= limits::kNodes, "{} nodes are over the limit of {}",
          nodes.size(), limits::kNodes);
  by_name_.reserve(nodes.size());
  for (tf::NodeDef& node : nodes) {
    require(by_name_.try_emplace(node.name(), size()).second,
            "two nodes are named '{}'. Export the graph again", node.name());
    entries_.push_back({&node});
  }
  for (Entry& entry : entries_) {
    if (!entry.def) continue;
    for (const std::string& text : entry.def->input()) {
      if (in_function && !text.starts_with('^')) {
        entry.inputs.push_back(parse_function_port(text));
        continue;
      }
      const TensorName name = TensorName::parse(text);
      const std::optional<int> source = find(name.node);
      require(source || name.is_control,
              "node '{}' reads '{}', which is missing. If the file is truncated, export or "
              "download it again",
              entry.def->name(), text);
      if (!name.is_control) entry.inputs.push_back({*source, name.output});
      if (name.is_control && source) entry.controls.push_back(*source);
    }
  }
}

// "argument", or "node:output_argument:index".
Port GraphIndex::parse_function_port(const std::string& text) {
  const std::vector<std::string> pieces = split(text, ':');
  constexpr int kMissing = -1;
  const int node = pieces.empty() ? kMissing : find(pieces[0]).value_or(kMissing);
  const int index = pieces.size() == 3 ? parse_index(pieces[2]).value_or(kMissing) : 0;
  require(node != kMissing && index != kMissing, "a function reads '{}', which is missing", text);
  if (pieces.size() == 1 || !entries_[node].def) return {node, 0};
  if (const std::optional<int> first = first_output_of(*entries_[node].def, pieces[1]))
    return {node, *first + index};
  // The order of an unknown op's outputs is unknown, so such a read fails if it is ever needed.
  const bool is_only_argument =
      argument_read_.try_emplace(node, pieces[1]).first->second == pieces[1];
  return {node, is_only_argument ? index : INT32_MAX};
}

Port GraphIndex::input(int node, size_t index) const {
  const Entry& entry = entries_[node];
  if (index >= entry.inputs.size())
    fail("{} '{}' has too few inputs", entry.op(), entry.def ? entry.def->name() : "");
  return entry.inputs[index];
}

int GraphIndex::outputs_read(int node) const {
  int count = 1;
  const auto note = [&](const std::vector<Port>& ports) {
    for (const Port& port : ports) {
      if (port.node == node && port.output < limits::kOutputs)
        count = std::max(count, port.output + 1);
    }
  };
  note(results_);
  for (const Entry& entry : entries_) note(entry.inputs);
  return count;
}

tf::DataType GraphIndex::type_of(Port port) const {
  tf::DataType type = output_type(*entries_[port.node].def, port.output);
  for (const Entry& reader : entries_) {
    for (int i = 0; type == tf::DT_INVALID && i < std::ssize(reader.inputs); ++i) {
      if (reader.inputs[i] == port) type = input_type(*reader.def, i);
    }
    if (type != tf::DT_INVALID) break;
  }
  return type;
}

std::optional<int> GraphIndex::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

Port GraphIndex::resolve(const std::string& tensor) const {
  const TensorName name = TensorName::parse(tensor);
  if (const std::optional<int> node = find(name.node)) return {*node, name.output};
  std::vector<std::string> names;
  for (const Entry& entry : entries_) names.push_back(entry.def->name());
  fail("there is no tensor '{}'.{} `pare inspect` lists the likely inputs and outputs", tensor,
       suggest(name.node, names));
}

Port GraphIndex::origin(Port port) const {
  for (int steps = 0; steps < size() && entries_[port.node].op() == "Identity"; ++steps)
    port = input(port.node, 0);
  return port;
}

std::vector<int> GraphIndex::sorted() const {
  std::vector<int> waiting_for(size());
  std::vector<std::vector<int>> readers(size());
  std::vector<int> order;
  for (int node = 0; node < size(); ++node) {
    const auto depend_on = [&](int source) {
      if (entries_[source].op().ends_with("NextIteration")) return;
      readers[source].push_back(node);
      ++waiting_for[node];
    };
    for (const Port& port : entries_[node].inputs) depend_on(port.node);
    for (const int control : entries_[node].controls) depend_on(control);
    if (waiting_for[node] == 0) order.push_back(node);
  }
  for (size_t next = 0; next < order.size(); ++next) {
    for (const int reader : readers[order[next]]) {
      if (--waiting_for[reader] == 0) order.push_back(reader);
    }
  }
  if (const auto stuck = std::ranges::find_if(waiting_for, [](int count) { return count > 0; });
      stuck != waiting_for.end()) {
    fail("node '{}' is on or behind a cycle that is not a while loop. Export the graph again",
         entries_[stuck - waiting_for.begin()].def->name());
  }
  return order;
}

std::vector<bool> GraphIndex::ancestors(const std::vector<int>& roots, bool follow_controls) const {
  std::vector<bool> marked(size());
  for (std::vector<int> pending = roots; !pending.empty();) {
    const int node = pending.back();
    pending.pop_back();
    if (marked[node]) continue;
    marked[node] = true;
    for (const Port& port : entries_[node].inputs) pending.push_back(port.node);
    if (follow_controls)
      pending.insert(pending.end(), entries_[node].controls.begin(), entries_[node].controls.end());
  }
  return marked;
}

}  // namespace pare
