// Models, options and interpreters.
#include <algorithm>

#include "runtime/api/backends.h"
#include "runtime/api/custom_op.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/interpreter/thread_pool.h"
#include "runtime/model/reader.h"

using namespace pare;

struct PareModel {
  std::shared_ptr<const Model> model;
};

struct PareOptions {
  BackendChoice backend;
  std::vector<CustomOp> custom_ops;
  std::vector<Shape> input_shapes;
};

namespace {

// The inputs or the outputs of one way into the model.
struct Ends {
  // In the subgraph's order, and each with the handle that the user is given.
  std::vector<PareTensor> tensors;
  // The user's order, as places in `tensors`.
  std::vector<size_t> order;

  Ends(const Subgraph& graph, const std::vector<TensorId>& ids, bool are_inputs) {
    for (const TensorId id : ids) {
      order.push_back(tensors.size());
      tensors.push_back(
          {graph.tensors[id].name.c_str(), graph.tensors[id].signature(), nullptr, are_inputs});
    }
  }

  void arrange(const std::vector<TensorId>& ids, const std::vector<NamedTensor>& entries) {
    std::map<std::string_view, size_t> places;
    for (const NamedTensor& entry : entries) {
      const size_t place = std::ranges::find(ids, entry.tensor) - ids.begin();
      require(place < ids.size(), "a signature's '{}' is no input or output of its graph",
              entry.name);
      places[entry.name] = place;
    }
    order.clear();
    for (const auto& [name, place] : places) {
      tensors[place].name = name.data();
      order.push_back(place);
    }
  }

  PareTensor* at(size_t index) {
    require(index < order.size(), "there is no tensor {} among these {}", index, order.size());
    return tensor_at(tensors, order[index]);
  }

  void detach() {
    for (PareTensor& tensor : tensors) tensor.value = nullptr;
  }
  void attach(std::span<Value* const> values) {
    for (size_t i = 0; i < tensors.size(); ++i) tensors[i].value = values[i];
  }
};

struct Entry {
  Ends inputs;
  Ends outputs;
};

}  // namespace

struct PareInterpreter {
  PareInterpreter(const PareModel& model, PareOptions given)
      : options(std::move(given)),
        interpreter(model.model, interpreter_options(), options.input_shapes) {
    enter(0);
  }

  InterpreterOptions interpreter_options() const {
    InterpreterOptions result = options_for(options.backend);
    for (const CustomOp& op : options.custom_ops) result.custom_ops.push_back(op.definition());
    return result;
  }

  void enter(int32_t subgraph) {
    interpreter.select(subgraph);
    const Subgraph& graph = interpreter.subgraph();
    entry = &entries
                 .try_emplace(subgraph,
                              Entry{{graph, graph.inputs, true}, {graph, graph.outputs, false}})
                 .first->second;
    attach_tensors();
  }

  void attach_tensors() {
    entry->inputs.attach(interpreter.inputs());
    entry->outputs.attach(interpreter.outputs());
  }

  // `shapes` are in the subgraph's order.
  void resize(const std::vector<Shape>& shapes) {
    entry->inputs.detach();
    entry->outputs.detach();
    interpreter.resize_inputs(shapes);
    attach_tensors();
  }

  PareOptions options;
  Interpreter interpreter;
  std::map<int32_t, Entry> entries;
  Entry* entry = nullptr;
};

const char* pare_version() { return PARE_VERSION; }

PareModel* pare_model_from_file(const char* path) {
  return guarded_or<PareModel*>(nullptr, [&] {
    // A mapped file would let whoever writes to it crash the program.
    return with_context(not_null(path, "path"), [&] {
      return new PareModel{
          std::make_shared<Model>(read_tflite(read_file(path, limits::kModelBytes)))};
    });
  });
}

PareModel* pare_model_from_memory(const void* data, size_t size) {
  return guarded_or<PareModel*>(nullptr, [&] {
    not_null(data, "data");
    require(size <= limits::kModelBytes, "a model cannot have {} bytes. Check the size",
            static_cast<ptrdiff_t>(size));
    AlignedBytes copy(size);
    copy_bytes(copy.data(), data, size);
    return new PareModel{std::make_shared<Model>(read_tflite(std::move(copy).freeze()))};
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

PareOptions* pare_options_create() {
  return guarded_or<PareOptions*>(nullptr, [] { return new PareOptions; });
}

void pare_options_free(PareOptions* options) { delete options; }

PareStatus pare_options_set_backend(PareOptions* options, const char* name) {
  return guarded([&] {
    require_backend(not_null(name, "name"));
    not_null(options, "options")->backend.name = name;
  });
}

PareStatus pare_options_set_threads(PareOptions* options, int threads) {
  return guarded([&] {
    ThreadPool::require_count(threads);
    not_null(options, "options")->backend.threads = threads;
  });
}

PareStatus pare_options_set_input_shapes(PareOptions* options, const PareShape* shapes,
                                         size_t count) {
  return guarded([&] { not_null(options, "options")->input_shapes = to_shapes(shapes, count); });
}

PareStatus pare_options_add_custom_op(PareOptions* options, const char* name,
                                      PareNodeFunction infer, PareNodeFunction run,
                                      void* user_data) {
  return guarded([&] {
    const CustomOp op{not_null(name, "name"), infer, not_null(run, "run"), user_data};
    std::vector<CustomOp>& ops = not_null(options, "options")->custom_ops;
    require(std::ranges::count(ops, op.name, &CustomOp::name) == 0,
            "the custom op '{}' is registered already", op.name);
    ops.push_back(op);
  });
}

PareInterpreter* pare_interpreter_create(const PareModel* model, const PareOptions* options) {
  return guarded_or<PareInterpreter*>(nullptr, [&] {
    return new PareInterpreter(*not_null(model, "model"), options ? *options : PareOptions());
  });
}

void pare_interpreter_free(PareInterpreter* interpreter) { delete interpreter; }

PareStatus pare_interpreter_select_signature(PareInterpreter* interpreter, const char* key) {
  return guarded([&] {
    const Model& model = not_null(interpreter, "interpreter")->interpreter.model();
    const auto found = std::ranges::find(model.signatures, std::string_view(not_null(key, "key")),
                                         &Signature::key);
    require(found != model.signatures.end(), "the model has no signature '{}'", key);
    interpreter->enter(found->subgraph);
    const Subgraph& graph = interpreter->interpreter.subgraph();
    interpreter->entry->inputs.arrange(graph.inputs, found->inputs);
    interpreter->entry->outputs.arrange(graph.outputs, found->outputs);
  });
}

size_t pare_interpreter_input_count(const PareInterpreter* interpreter) {
  return interpreter ? interpreter->entry->inputs.order.size() : 0;
}

size_t pare_interpreter_output_count(const PareInterpreter* interpreter) {
  return interpreter ? interpreter->entry->outputs.order.size() : 0;
}

PareTensor* pare_interpreter_input(PareInterpreter* interpreter, size_t index) {
  return guarded_or<PareTensor*>(
      nullptr, [&] { return not_null(interpreter, "interpreter")->entry->inputs.at(index); });
}

PareTensor* pare_interpreter_output(PareInterpreter* interpreter, size_t index) {
  return guarded_or<PareTensor*>(
      nullptr, [&] { return not_null(interpreter, "interpreter")->entry->outputs.at(index); });
}

PareStatus pare_interpreter_resize(PareInterpreter* interpreter, const PareShape* shapes,
                                   size_t count) {
  return guarded([&] {
    const std::vector<Shape> given = to_shapes(shapes, count);
    const Ends& inputs = not_null(interpreter, "interpreter")->entry->inputs;
    require(given.size() == inputs.order.size(), "the model takes {} input(s), but got {}",
            inputs.order.size(), given.size());
    std::vector<Shape> before;
    for (const PareTensor& input : inputs.tensors)
      before.push_back(input.value ? input.value->shape : Shape());
    std::vector<Shape> wanted = before;
    for (size_t i = 0; i < given.size(); ++i) wanted[inputs.order[i]] = given[i];
    try {
      interpreter->resize(wanted);
    } catch (...) {
      guarded([&] { interpreter->resize(before); });
      throw;
    }
  });
}

PareStatus pare_interpreter_run(PareInterpreter* interpreter) {
  return guarded([&] {
    not_null(interpreter, "interpreter")->interpreter.run();
    for (PareTensor& output : interpreter->entry->outputs.tensors) {
      if (output.value->type == DataType::kString) output.strings = output.value->to_array();
    }
  });
}

PareStatus pare_interpreter_reset_state(PareInterpreter* interpreter) {
  return guarded([&] { not_null(interpreter, "interpreter")->interpreter.reset_variables(); });
}

PareStatus pare_interpreter_count_nodes(PareInterpreter* interpreter, const char* backend,
                                        size_t* count) {
  return guarded([&] {
    const std::vector<NodeReport> nodes =
        not_null(interpreter, "interpreter")->interpreter.placement();
    *not_null(count, "count") = nodes.size();
    if (!backend) return;
    require_backend(backend);
    require(std::string_view(backend) != "auto", "no node runs on 'auto'. Name one of its choices");
    *count = std::ranges::count(nodes, backend, &NodeReport::backend);
  });
}
