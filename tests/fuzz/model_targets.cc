#include <algorithm>
#include <filesystem>

#include "converter/pipeline/pipeline.h"
#include "converter/tensorflow/checkpoint.h"
#include "converter/tensorflow/source_file.h"
#include "graph/tflite/writer.h"
#include "runtime/api/backends.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/model/reader.h"
#include "runtime/ops/multiplies.h"
#include "tests/fuzz/targets.h"
#include "training/data/bytes.h"

namespace pare::fuzz {
namespace {

// A valid model may be large or loop for long. Running those would only slow the search.
bool is_quick(const Model& model, Interpreter& interpreter) {
  constexpr size_t kLargestArena = 1 << 20;
  return interpreter.arena_bytes() < kLargestArena && model.subgraphs.size() == 1;
}

void run_tflite(const Buffer& file) {
  const Model model = read_tflite(file);
  for (const char* backend : {"reference", "auto"}) {
    Interpreter interpreter = make_interpreter(model, {backend});
    if (!is_quick(model, interpreter)) break;
    for (const Value* input : interpreter.inputs()) {
      if (input->type != DataType::kString) std::fill_n(input->data, input->bytes(), std::byte{1});
    }
    interpreter.run();
  }
  write_tflite(model);
}

void convert_graph(const Buffer& file) { write_tflite(convert(parse_source(file, {}), {})); }

std::vector<std::string> tflite_seeds() {
  std::vector<std::string> seeds = recorded_files("*.tflite");
  for (const std::string& graph : recorded_files("*/model.pb")) {
    try {
      seeds.emplace_back(write_tflite(convert(parse_source(Buffer::adopt(graph), {}), {})).text());
    } catch (const Error&) {
      continue;  // it needs flags
    }
  }
  return seeds;
}

std::vector<std::string> graph_seeds() {
  std::vector<std::string> seeds = recorded_files("*.pb");
  for (const char* pattern : {"*.pbtxt", "*.meta"})
    std::ranges::move(recorded_files(pattern), std::back_inserter(seeds));
  return seeds;
}

// Lists of small signed numbers, each after its length: the shape, the number of stored values, the
// order, the blocked axes, and for each level its dense size or none, its segments and its indices.
void expand_sparse(const Buffer& file) {
  size_t position = 0;
  const auto list = [&] {
    const Buffer bytes = file.slice(position + 1, read_field<uint8_t>(file, position));
    position += 1 + bytes.size();
    return std::vector<int32_t>(bytes.as<int8_t>().begin(), bytes.as<int8_t>().end());
  };
  const Shape shape = list();
  const std::vector<std::byte> stored(list().size());
  Sparsity sparsity{.order = list(), .blocked_axes = list()};
  while (position < file.size()) {
    const std::vector<int32_t> size = list();
    sparsity.levels.push_back({size.empty(), size.empty() ? 0 : size[0], list(), list()});
  }
  require(std::ranges::all_of(shape, [](int32_t size) { return size >= 0; }) &&
              element_count(shape) < 1 << 20,
          "the shape is not under test");
  validate_sparsity(sparsity, shape, stored.size());
  std::vector<std::byte> dense(element_count(shape));
  densify_values(sparsity, shape, 1, stored.data(), dense.data());
}

std::vector<std::string> sparse_seeds() {
  const auto encode = [](const std::vector<std::vector<char>>& lists) {
    std::string bytes;
    for (const auto& list : lists)
      bytes.append(1, static_cast<char>(list.size())).append(list.begin(), list.end());
    return bytes;
  };
  return {
      encode({{2, 4}, {0, 0, 0}, {0, 1}, {}, {2}, {}, {}, {}, {0, 2, 3}, {0, 3, 1}}),
      encode(
          {{2, 4}, {0, 0, 0, 0}, {0, 1, 2}, {1}, {2}, {}, {}, {}, {0, 1, 2}, {0, 1}, {2}, {}, {}})};
}

// Variables that cannot be read are passed over, since a graph may not need them.
void read_all(const Checkpoint& checkpoint) {
  for (const std::string& key : checkpoint.keys()) {
    try {
      checkpoint.object_key(key);
      for (const Region& part : checkpoint.parts(key)) checkpoint.read(key, part);
    } catch (const Error&) {
      continue;
    }
  }
}

// The size of the index, the index, and then what every shard holds.
void read_bundle(const Buffer& file) {
  const Buffer index = file.slice(sizeof(uint16_t), read_field<uint16_t>(file, 0));
  const size_t start = sizeof(uint16_t) + index.size();
  read_all(Checkpoint::from_bundle(
      index, [&](int, int) { return file.slice(start, file.size() - start); }));
}

std::vector<std::string> bundle_seeds() {
  std::vector<std::string> seeds;
  for (const std::string folder : {"*/source_v2/", "*/source_averaged/", "*/source_keras_cnn/"}) {
    const std::string index = recorded_files(folder + "*.index").at(0);
    const auto size = static_cast<uint16_t>(index.size());
    seeds.push_back(std::string(reinterpret_cast<const char*>(&size), sizeof size) + index +
                    recorded_files(folder + "*.data-00000-*").at(0));
  }
  return seeds;
}

}  // namespace

std::vector<std::string> recorded_files(const std::string& pattern, size_t most_bytes) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(PARE_TESTDATA)) {
    if (entry.is_regular_file() && entry.file_size() <= most_bytes &&
        matches_pattern(entry.path(), pattern))
      paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  std::vector<std::string> contents;
  for (const std::string& path : paths) contents.emplace_back(map_file(path).text());
  return contents;
}

std::vector<Target> model_targets() {
  return {
      {"tflite", run_tflite, tflite_seeds},
      {"sparsity", expand_sparse, sparse_seeds},
      {"graph", convert_graph, graph_seeds},
      {"checkpoint_v1", [](const Buffer& file) { read_all(Checkpoint::from_slice_files({file})); },
       [] { return recorded_files("*/source_v1/model.ckpt-7"); }},
      {"checkpoint_v2", read_bundle, bundle_seeds}};
}

}  // namespace pare::fuzz
