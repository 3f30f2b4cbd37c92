// Options and interpreters.
#include <algorithm>

#include "runtime/api/backends.h"
#include "runtime/api/custom_op.h"
#include "runtime/api/model.h"
#include "runtime/interpreter/thread_pool.h"

using namespace pare;

struct PareOptions {
  BackendChoice backend;
  std::vector<CustomOp> custom_ops;
  std::vector<Shape> input_shapes;
  bool allows_any_sizes = false;
};

namespace {

// The inputs or the outputs of one way into the model.
struct Ends {
  // In the subgraph's order, and each with the handle that the user is given.
  std::vector<PareTensor> tensors;
  // The user's order, as places in `tensors`.
  std::vector<size_t> order;

  Ends(const Subgraph& graph, const std::vector<TensorId>& ids, bool are_inputs) {
    for (const TensorId id : ids)
      tensors.push_back({"", graph.tensors[id].signature(), nullptr, are_inputs});
  }

  void arrange(const std::vector<TensorId>& ids, const std::vector<PareEnd>& ends) {
    order.clear();
    for (const auto& [name, id] : ends) {
      order.push_back(std::ranges::find(ids, static_cast<TensorId>(id)) - ids.begin());
      tensors[order.back()].name = name;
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

std::shared_ptr<const Model> with_open_sizes(const Model& declared) {
  auto model = std::make_shared<Model>(declared);
  for (Subgraph& graph : model->subgraphs) {
    for (const TensorId id : graph.inputs)
      graph.tensors[id].dynamic_axes = (1U << graph.tensors[id].shape.size()) - 1;
  }
  return model;
}

}  // namespace

struct PareInterpreter {
  PareInterpreter(const PareModel& model, PareOptions given)
      : declared(model.model),
        options(std::move(given)),
        interpreter(options.allows_any_sizes ? with_open_sizes(*declared) : declared,
                    interpreter_options(), options.input_shapes) {
    enter(nullptr);
  }

  InterpreterOptions interpreter_options() const {
    InterpreterOptions result = options_for(options.backend);
    for (const CustomOp& op : options.custom_ops) result.custom_ops.push_back(op.definition());
    return result;
  }

  void enter(const char* key) {
    const auto [subgraph, inputs, outputs] = PareModel::Entry::of(*declared, key);
    interpreter.select(subgraph);
    const Subgraph& graph = declared->subgraphs[subgraph];
    if (!entries.contains(subgraph))
      entries.emplace(subgraph, Entry{{graph, graph.inputs, true}, {graph, graph.outputs, false}});
    entry = &entries.at(subgraph);
    entry->inputs.arrange(graph.inputs, inputs);
    entry->outputs.arrange(graph.outputs, outputs);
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

  std::shared_ptr<const Model> declared;
  PareOptions options;
  Interpreter interpreter;
  std::map<int32_t, Entry> entries;
  Entry* entry = nullptr;
};

const char* pare_version() { return PARE_VERSION; }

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

PareStatus pare_options_allow_any_sizes(PareOptions* options) {
  return guarded([&] { not_null(options, "options")->allows_any_sizes = true; });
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
  return guarded([&] { not_null(interpreter, "interpreter")->enter(key); });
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

PareStatus pare_interpreter_reset_state_tensors(PareInterpreter* interpreter) {
  return guarded([&] {
    const GraphView& graph = not_null(interpreter, "interpreter")->interpreter.graph();
    for (TensorId id = 0; id < std::ssize(graph.subgraph().tensors); ++id) {
      if (graph.value(id).is_variable) fill_with_zero(graph.value(id));
    }
  });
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
