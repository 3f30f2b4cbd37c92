#include "training/data/described_outputs.h"

#include <algorithm>

#include "graph/metadata/attached_files.h"
#include "graph/metadata/ends.h"
#include "graph/metadata/standard.h"
#include "runtime/base/log.h"
#include "runtime/base/text.h"
#include "runtime/ops/custom_options.h"
#include "runtime/ops/traits.h"
#include "training/data/output_kind.h"

namespace pare {
namespace {

using standard::FileRole;

struct Classes {
  FileRole role;
  // Absent where the graph does not tell.
  std::optional<int> count;
};

// The scores among which an ARG_MAX has chosen.
std::optional<int> count_of_choices(const Subgraph& graph, TensorId id) {
  const std::vector<NodeId> producers = graph.producers();
  const NodeId maker = producers[trace_back(graph, producers, id, [](const Node& node) {
    return node.input(0) != kAbsent && (node.op == Op::CAST || node.op == Op::RESHAPE ||
                                        node.op == Op::SQUEEZE || node.op == Op::EXPAND_DIMS);
  })];
  if (maker == kAbsent) return std::nullopt;
  const Node& node = graph.nodes[maker];
  if (node.op != Op::ARG_MAX || node.input(0) == kAbsent || node.input(1) == kAbsent)
    return std::nullopt;
  const Tensor& axis = graph.tensors[node.inputs[1]];
  if (!axis.is_constant() || element_count(axis.shape) != 1) return std::nullopt;
  const Shape scores = graph.tensors[node.inputs[0]].signature();
  const int32_t count =
      scores[normalize_axis(axis.values().to_vector<int64_t>()[0], rank_of(scores))];
  return count == kDynamic ? std::nullopt : std::optional(count);
}

// Nothing for an output that cannot have class names.
std::optional<Classes> classes_of(const Subgraph& graph, size_t output) {
  const Tensor& tensor = graph.tensors[graph.outputs[output]];
  const OutputKind kind = output_roles(graph)[output].kind;
  if (kind == OutputKind::kDetections) {
    if (output != detection_outputs(graph)->classes) return std::nullopt;
    const Node& node = *std::ranges::find(graph.nodes, kDetectionPostProcess, &Node::custom_name);
    return Classes{FileRole::ValueNames, CustomOptions(node).integer("num_classes")};
  }
  if (kind == OutputKind::kChoices)
    return Classes{FileRole::ValueNames, count_of_choices(graph, graph.outputs[output])};
  const int32_t count = tensor.shape.empty() ? 1 : tensor.signature().back();
  return Classes{FileRole::AxisNames, count == kDynamic ? std::nullopt : std::optional(count)};
}

[[noreturn]] void fail_to_count(size_t names, const std::vector<int>& counts) {
  require(!counts.empty(),
          "the model does not tell which output has classes. Choose it with --names-for");
  std::vector<std::string> listed;
  for (const int count : counts) listed.push_back(std::to_string(count));
  const auto is_off_by = [&](int lacking) {
    return std::ranges::count(counts, static_cast<int64_t>(names) + lacking) > 0;
  };
  fail(
      "it has {} names, but the model has {} classes. Give one name on each line, in the model's "
      "order{}",
      names, join(listed, " or ", 5),
      is_off_by(1)    ? ". If class 0 is a background, start with a line for that"
      : is_off_by(-1) ? ". Leave out a title, or a background that the model lacks"
                      : "");
}

size_t output_for_names(const Subgraph& graph, const StandardMetadata& metadata, size_t names) {
  std::vector<int> counts;
  std::vector<size_t> fitting;
  std::vector<size_t> named;
  std::vector<size_t> scores;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const std::optional<Classes> classes = classes_of(graph, i);
    if (!classes || !classes->count) continue;
    if (std::ranges::count(counts, *classes->count) == 0) counts.push_back(*classes->count);
    if (std::cmp_not_equal(*classes->count, names)) continue;
    fitting.push_back(i);
    if (class_file_of(*described_output(metadata, i))) named.push_back(i);
    if (classes->role == FileRole::AxisNames) scores.push_back(i);
  }
  if (fitting.empty()) fail_to_count(names, counts);
  for (const std::vector<size_t>* choice : {&fitting, &named, &scores}) {
    if (choice->size() == 1) return choice->front();
  }
  fail("the outputs {} and {} both have {} classes. Choose one with --names-for", fitting[0],
       fitting[1], names);
}

// Whether anything but `file` refers to the attached file of its name.
bool is_shared(const standard::FileT& file, const StandardMetadata& metadata) {
  const auto has_it = [&](const std::vector<std::unique_ptr<standard::FileT>>& files) {
    return std::ranges::any_of(
        files, [&](const auto& other) { return other.get() != &file && other->name == file.name; });
  };
  const auto end_has_it = [&](const auto& end) { return has_it(end->files); };
  return has_it(metadata.files) || std::ranges::any_of(metadata.graphs, [&](const auto& graph) {
           return has_it(graph->files) || std::ranges::any_of(graph->inputs, end_has_it) ||
                  std::ranges::any_of(graph->outputs, end_has_it);
         });
}

std::string unused_name(const AttachedFiles& files) {
  std::string name = "labels.txt";
  for (int number = 2; files.contains(name); ++number) name = fmt::format("labels{}.txt", number);
  return name;
}

std::unique_ptr<standard::EndT> new_end(const Tensor& tensor) {
  auto end = std::make_unique<standard::EndT>();
  end->name = tensor.name;
  set_content(*end, standard::FeaturesT());
  return end;
}

// The Task library finds a detector's outputs by these names.
void describe_detections(standard::GraphT& described, const Subgraph& graph,
                         const DetectionOutputs& places) {
  constexpr int kAxisOfOneBox = 2;
  standard::BoxesT boxes;
  boxes.places = {1, 0, 3, 2};  // the op gives top, left, bottom, right
  boxes.form = standard::BoxForm::Edges;
  set_content(*described.outputs[places.boxes], boxes);
  const std::vector<OutputRole> roles = output_roles(graph);
  for (size_t i = 0; i < roles.size(); ++i) {
    if (roles[i].kind == OutputKind::kDetections)
      described.outputs[i]->name = "number of detections";
  }
  standard::GroupT& group =
      *described.output_groups.emplace_back(std::make_unique<standard::GroupT>());
  group.name = "detection_result";
  for (const auto& [place, name] : {std::pair(places.boxes, "location"),
                                    {places.classes, "category"},
                                    {places.scores, "score"}}) {
    standard::EndT& end = *described.outputs[place];
    end.name = group.ends.emplace_back(name);
    end.content->axes = std::make_unique<standard::AxesT>();
    end.content->axes->first = end.content->axes->last = kAxisOfOneBox;
  }
}

void add_outputs(standard::GraphT& described, const Subgraph& graph) {
  const bool had_none = described.outputs.empty();
  const std::vector<OutputRole> roles = output_roles(graph);
  for (size_t i = described.outputs.size(); i < graph.outputs.size(); ++i) {
    const Tensor& tensor = graph.tensors[graph.outputs[i]];
    standard::EndT& end = *described.outputs.emplace_back(new_end(tensor));
    if (roles[i].kind != OutputKind::kProbabilities && roles[i].kind != OutputKind::kShares)
      continue;
    end.bounds = std::make_unique<standard::BoundsT>();
    end.bounds->lowest = stored_bounds({0}, tensor, false);
    end.bounds->highest = stored_bounds({1}, tensor, true);
  }
  if (const std::optional<DetectionOutputs> places = detection_outputs(graph); places && had_none)
    describe_detections(described, graph, *places);
}

// As the Task library splits them: a blank line is a class without a name.
std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines = split(text, '\n');
  if (!lines.empty() && lines.back().empty()) lines.pop_back();
  for (std::string& line : lines) line = std::string(trim(line));
  return lines;
}

}  // namespace

void complete_metadata(Model& model) {
  StandardMetadata metadata = read_metadata(model).value_or(StandardMetadata());
  if (metadata.graphs.empty()) metadata.graphs.push_back(std::make_unique<standard::GraphT>());
  standard::GraphT& described = *metadata.graphs[0];
  const Subgraph& graph = model.main();
  require(described.inputs.size() <= graph.inputs.size() &&
              described.outputs.size() <= graph.outputs.size(),
          "its metadata describes more inputs or outputs than it has");
  for (size_t i = described.inputs.size(); i < graph.inputs.size(); ++i)
    described.inputs.push_back(new_end(graph.tensors[graph.inputs[i]]));
  add_outputs(described, graph);
  store_metadata(model, metadata);
}

void set_class_names(Model& model, const std::vector<std::string>& names,
                     std::optional<size_t> output) {
  const Subgraph& graph = model.main();
  const StandardMetadata metadata = read_metadata(model).value();
  if (!output) output = output_for_names(graph, metadata, names.size());
  const std::optional<Classes> classes =
      *output < graph.outputs.size() ? classes_of(graph, *output) : std::nullopt;
  require(classes.has_value(),
          "the model has no output {} with classes. `pare inspect` lists its outputs, from 0",
          *output);
  if (classes->count && std::cmp_not_equal(*classes->count, names.size()))
    fail_to_count(names.size(), {*classes->count});

  AttachedFiles files = attached_files(model);
  standard::EndT& end = *described_output(metadata, *output);
  standard::FileT* file = class_file_of(end);
  if (file == nullptr) file = end.files.emplace_back(std::make_unique<standard::FileT>()).get();
  if (file->name.empty() || is_shared(*file, metadata)) file->name = unused_name(files);
  file->role = classes->role;
  // These were about the old names.
  file->locale.clear();
  file->version.clear();
  files[file->name] = join(names, "\n") + "\n";
  set_attached_files(model, files);
  store_metadata(model, metadata);
}

std::vector<std::string> class_names_of(const Model& model, size_t output) {
  const std::optional<StandardMetadata> metadata = usable_metadata(model);
  const standard::EndT* end = metadata ? described_output(*metadata, output) : nullptr;
  const standard::FileT* file = end ? class_file_of(*end) : nullptr;
  if (file == nullptr) return {};
  std::vector<std::string> names = lines_of(attached_files(model)[file->name]);
  const std::optional<Classes> classes = classes_of(model.main(), output);
  // Apps look a class's number up, and mind only a list for an axis of another length.
  const bool is_miscounted = classes && classes->role == FileRole::AxisNames && classes->count &&
                             std::cmp_not_equal(*classes->count, names.size());
  if (!is_miscounted && !names.empty()) return names;
  log_warning(
      "the model's attached file {} has {} names, which do not fit output {}. `pare "
      "metadata --class-names` replaces them",
      file->name, names.size(), output);
  return {};
}

}  // namespace pare
