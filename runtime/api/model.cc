// The C API's models, and what their files declare.
#include "runtime/api/model.h"

#include <algorithm>

#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/model/reader.h"

using namespace pare;

namespace {

std::vector<PareEnd> by_name(const Subgraph& graph, const std::vector<TensorId>& ids) {
  std::vector<PareEnd> ends;
  for (const TensorId id : ids)
    ends.push_back({graph.tensors[id].name.c_str(), static_cast<size_t>(id)});
  return ends;
}

std::vector<PareEnd> by_key(const std::vector<NamedTensor>& keys,
                            const std::vector<TensorId>& ids) {
  std::map<std::string_view, size_t> sorted;
  for (const auto& [key, id] : keys) {
    require(std::ranges::count(ids, id) > 0,
            "a signature's '{}' is no input or output of its graph", key);
    sorted[key] = id;
  }
  std::vector<PareEnd> ends;
  for (const auto& [key, id] : sorted) ends.push_back({key.data(), id});
  return ends;
}

}  // namespace

PareModel::Entry PareModel::Entry::of(const Model& model, const char* key) {
  if (!key) {
    const Subgraph& graph = model.main();
    return {0, by_name(graph, graph.inputs), by_name(graph, graph.outputs)};
  }
  const auto found = std::ranges::find(model.signatures, std::string_view(key), &Signature::key);
  require(found != model.signatures.end(), "the model has no signature '{}'", key);
  const Subgraph& graph = model.subgraphs[found->subgraph];
  return {found->subgraph, by_key(found->inputs, graph.inputs),
          by_key(found->outputs, graph.outputs)};
}

PareModel::PareModel(const Buffer& file) : model(std::make_shared<Model>(read_tflite(file))) {}

const PareModel::Entry& PareModel::entry(const char* key) const {
  const std::lock_guard lock(mutex_);
  const auto name = key ? std::optional<std::string>(key) : std::nullopt;
  if (!entries_.contains(name)) entries_.emplace(name, Entry::of(*model, key));
  return entries_.at(name);
}

const PareTensor& PareModel::tensor(size_t graph, size_t index) const {
  require(index < pare_model_tensor_count(this, graph), "graph {} has no tensor {}", graph, index);
  const Tensor& tensor = model->subgraphs[graph].tensors[index];
  const std::lock_guard lock(mutex_);
  if (!tensors_.contains(&tensor)) {
    auto& [value, handle] = tensors_[&tensor];
    value = Value::describing(tensor, tensor.shape);
    handle = {tensor.name.c_str(), tensor.signature(), &value};
    if (tensor.is_constant() && !tensor.sparsity && size_of(tensor.type) > 0) {
      value.view(tensor.data);
      if (tensor.type == DataType::kString) handle.strings = tensor.values();
    }
  }
  return tensors_[&tensor].handle;
}

PareModel* pare_model_from_file(const char* path) {
  return guarded_or<PareModel*>(nullptr, [&] {
    // A mapped file would let whoever writes to it crash the program.
    return with_context(not_null(path, "path"),
                        [&] { return new PareModel(read_file(path, limits::kModelBytes)); });
  });
}

PareModel* pare_model_from_memory(const void* data, size_t size) {
  return guarded_or<PareModel*>(nullptr, [&] {
    not_null(data, "data");
    require(size <= limits::kModelBytes, "a model cannot have {} bytes. Check the size",
            static_cast<ptrdiff_t>(size));
    AlignedBytes copy(size);
    copy_bytes(copy.data(), data, size);
    return new PareModel(std::move(copy).freeze());
  });
}

void pare_model_free(PareModel* model) { delete model; }

size_t pare_model_signature_count(const PareModel* model) {
  return model ? model->model->signatures.size() : 0;
}

const char* pare_model_signature_key(const PareModel* model, size_t index) {
  return guarded_or<const char*>(nullptr, [&] {
    const std::vector<Signature>& all = not_null(model, "model")->model->signatures;
    require(index < all.size(), "there is no signature {} among these {}", index, all.size());
    return all[index].key.c_str();
  });
}

PareStatus pare_model_entry(const PareModel* model, const char* key, PareEntry* entry) {
  return guarded([&] {
    const auto& [graph, inputs, outputs] = not_null(model, "model")->entry(key);
    *not_null(entry, "entry") = {static_cast<size_t>(graph), inputs.data(), inputs.size(),
                                 outputs.data(), outputs.size()};
  });
}

size_t pare_model_graph_count(const PareModel* model) {
  return model ? model->model->subgraphs.size() : 0;
}

size_t pare_model_tensor_count(const PareModel* model, size_t graph) {
  return graph < pare_model_graph_count(model) ? model->model->subgraphs[graph].tensors.size() : 0;
}

const PareTensor* pare_model_tensor(const PareModel* model, size_t graph, size_t index) {
  return guarded_or<const PareTensor*>(
      nullptr, [&] { return &not_null(model, "model")->tensor(graph, index); });
}
