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

struct PareInterpreter {
  PareInterpreter(const PareModel& model, PareOptions given)
      : options(std::move(given)),
        interpreter(model.model, interpreter_options(), options.input_shapes) {
    const Subgraph& graph = interpreter.model().main();
    for (const TensorId id : graph.inputs)
      inputs.push_back({graph.tensors[id].name.c_str(), graph.tensors[id].signature()});
    for (const TensorId id : graph.outputs)
      outputs.push_back({graph.tensors[id].name.c_str(), graph.tensors[id].signature()});
    attach_tensors();
  }

  InterpreterOptions interpreter_options() const {
    InterpreterOptions result = options_for(options.backend);
    for (const CustomOp& op : options.custom_ops) result.custom_ops.push_back(op.definition());
    return result;
  }

  void attach_tensors() {
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i].value = interpreter.inputs()[i];
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].value = interpreter.outputs()[i];
  }

  void resize(const std::vector<Shape>& shapes) {
    for (PareTensor& tensor : inputs) tensor.value = nullptr;
    for (PareTensor& tensor : outputs) tensor.value = nullptr;
    interpreter.resize_inputs(shapes);
    attach_tensors();
  }

  PareOptions options;
  Interpreter interpreter;
  std::vector<PareTensor> inputs;
  std::vector<PareTensor> outputs;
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

size_t pare_interpreter_input_count(const PareInterpreter* interpreter) {
  return interpreter ? interpreter->inputs.size() : 0;
}

size_t pare_interpreter_output_count(const PareInterpreter* interpreter) {
  return interpreter ? interpreter->outputs.size() : 0;
}

PareTensor* pare_interpreter_input(PareInterpreter* interpreter, size_t index) {
  return guarded_or<PareTensor*>(
      nullptr, [&] { return tensor_at(not_null(interpreter, "interpreter")->inputs, index); });
}

PareTensor* pare_interpreter_output(PareInterpreter* interpreter, size_t index) {
  return guarded_or<PareTensor*>(
      nullptr, [&] { return tensor_at(not_null(interpreter, "interpreter")->outputs, index); });
}

PareStatus pare_interpreter_resize(PareInterpreter* interpreter, const PareShape* shapes,
                                   size_t count) {
  return guarded([&] {
    const std::vector<Shape> wanted = to_shapes(shapes, count);
    std::vector<Shape> before;
    for (const PareTensor& input : not_null(interpreter, "interpreter")->inputs) {
      if (input.value) before.push_back(input.value->shape);
    }
    try {
      interpreter->resize(wanted);
    } catch (...) {
      guarded([&] { interpreter->resize(before); });
      throw;
    }
  });
}

PareStatus pare_interpreter_run(PareInterpreter* interpreter) {
  return guarded([&] { not_null(interpreter, "interpreter")->interpreter.run(); });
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
