#include "converter/tensorflow/tables.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "converter/tensorflow/dataflow.h"
#include "converter/tensorflow/graph_index.h"
#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/tensor_proto.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"

namespace pare {
namespace {

bool is_table(const std::string& op) { return is_one_of(op, "HashTable HashTableV2"); }
bool reads_file(const std::string& op) { return op.starts_with("InitializeTableFromTextFile"); }
bool fills_table(const std::string& op) {
  return reads_file(op) ||
         is_one_of(op, "LookupTableImport LookupTableImportV2 InitializeTable InitializeTableV2");
}

// The nodes that fill a table, or call a function that does.
std::vector<std::string> initializers_of(const tf::GraphDef& graph) {
  std::set<std::string> functions;
  for (const tf::FunctionDef& function : graph.library().function()) {
    if (std::ranges::any_of(function.node_def(), fills_table, &tf::NodeDef::op))
      functions.insert(function.signature().name());
  }
  std::vector<std::string> names;
  for (const tf::NodeDef& node : graph.node()) {
    const tf::AttrValue* callee = Attributes(node).find("f");
    if (fills_table(node.op()) || (callee && functions.contains(callee->func().name())))
      names.push_back(node.name());
  }
  return names;
}

// One column of a vocabulary file. Two numbers in place of a column's stand for these.
Array read_column(const std::vector<std::string>& lines, int32_t column, tf::DataType type,
                  const Attributes& options) {
  constexpr int32_t kLineNumber = -1;
  constexpr int32_t kWholeLine = -2;
  const std::string delimiter = options.text("delimiter", "\t");
  require(delimiter.size() == 1, "its delimiter must be one character");
  std::vector<std::string> fields;
  for (const std::string& line : lines) {
    if (column == kLineNumber) {
      fields.push_back(std::to_string(std::ssize(fields) + options.integer("offset", 0)));
      continue;
    }
    const std::vector<std::string> parts =
        column == kWholeLine ? std::vector{line} : split(line, delimiter[0]);
    const size_t place = std::max(column, 0);
    require(place < parts.size(), "line {} has no column {}", fields.size() + 1, column);
    fields.push_back(parts[place]);
  }
  const Shape shape = {to_dimension(std::ssize(fields))};
  if (type == tf::DT_STRING)
    return Array::of_strings(shape, std::vector<std::string_view>(fields.begin(), fields.end()));
  const auto parsed = [&]<typename T>(T) {
    std::vector<T> numbers;
    for (const std::string& field : fields) {
      const std::string_view digits = trim(field);
      const auto [end, error] =
          std::from_chars(digits.begin(), digits.end(), numbers.emplace_back());
      require(error == std::errc() && end == digits.end(), "'{}' is not a number", field);
    }
    return Array::of(shape, numbers).cast(stored_type(type));
  };
  return is_float(stored_type(type)) ? parsed(double{}) : parsed(int64_t{});
}

class TableFreezer {
 public:
  TableFreezer(Source& source, const std::vector<std::string>& initializers)
      : source_(source),
        graph_(*source.meta.mutable_graph_def()),
        index_(graph_),
        flow_(graph_, initializers) {}

  void run() {
    for (int i = 0; i < flow_.size(); ++i) {
      const Dataflow::Step& step = flow_[i];
      if (!fills_table(step.op()) || step.inputs.size() < (reads_file(step.op()) ? 2 : 3)) continue;
      const Dataflow::Step& handle = flow_[flow_.origin(step.inputs[0])];
      if (!is_table(handle.op()) || handle.in_function) continue;
      tf::NodeDef frozen;
      frozen.set_name(handle.def->name());
      frozen.set_op(std::string(kConstantTableOp));
      try {
        for (const std::string& input : operands_of(step, *handle.def)) frozen.add_input(input);
      } catch (const Error& error) {
        mutable_attribute(frozen, "problem").set_s(error.what());
      }
      *handle.def = std::move(frozen);
    }
  }

 private:
  std::vector<std::string> operands_of(const Dataflow::Step& fill, const tf::NodeDef& table) {
    const std::string keys = table.name() + "/frozen_keys";
    const std::string values = table.name() + "/frozen_values";
    if (!reads_file(fill.op()))
      return {in_main_graph(fill.inputs[1], keys), in_main_graph(fill.inputs[2], values)};
    const Attributes options(*fill.def);
    const std::string path = asset_path(fill.inputs[1]);
    with_context(path, [&] {
      const std::vector<std::string> lines = read_lines(path, options.integer("vocab_size", -1));
      const auto add = [&](const std::string& name, const char* column, const char* type_key) {
        const tf::DataType type = Attributes(table).at(type_key).type();
        make_constant(add_node(name), read_column(lines, options.integer(column), type, options),
                      type);
      };
      add(keys, "key_index", "key_dtype");
      add(values, "value_index", "value_dtype");
    });
    return {keys, values};
  }

  // `count` is -1 for all of them.
  static std::vector<std::string> read_lines(const std::string& path, int32_t count) {
    std::string text(read_file(path, limits::kTensorBytes).text());
    std::erase(text, '\r');
    if (text.ends_with('\n')) text.pop_back();
    std::vector<std::string> lines = split(text, '\n');
    require(count <= std::ssize(lines), "it has {} lines, and the table needs {}", lines.size(),
            count);
    if (count >= 0) lines.resize(count);
    return lines;
  }

  tf::NodeDef& add_node(const std::string& name) {
    tf::NodeDef& node = *graph_.add_node();
    node.set_name(name);
    return node;
  }

  // The name of a node of the main graph that gives the step's value.
  std::string in_main_graph(int step, const std::string& name_for_copy) {
    const Dataflow::Step& made = flow_[flow_.origin(step)];
    const bool is_plain =
        made.in_function ? made.op() == "Const" : is_one_of(made.op(), "Const Cast Range");
    require(is_plain, "its contents are computed, by {}. Fill it from constants", made.op());
    if (!made.in_function) return made.def->name();
    tf::NodeDef& copy = add_node(name_for_copy);
    copy.set_op("Const");
    *copy.mutable_attr() = made.def->attr();
    return name_for_copy;
  }

  // A SavedModel feeds an asset's path to a tensor, and TensorFlow 2 passes that through a
  // variable.
  std::string asset_path(int step) const {
    const tf::NodeDef* fed = flow_[flow_.origin(step)].def;
    for (int node = 0; fed && is_variable(*fed) && node < index_.size(); ++node) {
      if (index_[node].op() == "AssignVariableOp" && index_[index_.input(node, 0).node].def == fed)
        fed = index_[index_.origin(index_.input(node, 1)).node].def;
    }
    for (const tf::AssetFile& asset : source_.meta.asset_file_def()) {
      // Only the last part, so that a model cannot have any other file read.
      if (fed && TensorName::parse(asset.tensor().name()).node == fed->name())
        return std::filesystem::path(source_.assets) /
               std::filesystem::path(asset.filename()).filename();
    }
    fail(
        "it is read from a file that is not among a SavedModel's assets. Export a SavedModel with "
        "tf.saved_model.save");
  }

  Source& source_;
  tf::GraphDef& graph_;
  GraphIndex index_;
  Dataflow flow_;
};

}  // namespace

void freeze_tables(Source& source) {
  const std::vector<std::string> initializers = initializers_of(source.meta.graph_def());
  if (!initializers.empty()) TableFreezer(source, initializers).run();
}

}  // namespace pare
