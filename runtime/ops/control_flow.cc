#include <algorithm>

#include "runtime/base/limits.h"
#include "runtime/ops/registry.h"

namespace pare {
namespace {

using Values = std::span<Value* const>;

bool is_true(const Value& condition) {
  require(condition.type == DataType::kBool && condition.size() == 1,
          "its condition must be one boolean");
  return *condition.as<uint8_t>() != 0;
}

void run_on(SubgraphRunner& runner, Values arguments) {
  runner.fit_inputs(arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (runner.reads(i) && runner.inputs()[i] != arguments[i])
      runner.inputs()[i]->assign(*arguments[i], false);
  }
  runner.run();
}

void assign_all(Values targets, Values sources, bool resizable) {
  for (size_t i = 0; i < targets.size(); ++i) targets[i]->assign(*sources[i], resizable);
}

bool have_same_shapes(Values a, Values b) {
  return std::ranges::equal(a, b, {}, &Value::shape, &Value::shape);
}

// The outputs are like `like`, or else all dynamic.
void set_outputs(const OpContext& context, Values like, bool is_fixed) {
  require(like.size() == context.outputs.size(), "its subgraph gives {} results for {} outputs",
          like.size(), context.outputs.size());
  for (size_t i = 0; i < like.size(); ++i)
    context.set_output(like[i]->type, is_fixed ? like[i]->shape : Shape{kDynamic}, i);
}

bool has_dynamic_outputs(const OpContext& context) {
  return !context.outputs.empty() && !is_static(context.out().shape);
}

void infer_while(const OpContext& context) {
  const auto& options = context.options<fb::WhileOptions>();
  SubgraphRunner& condition = context.subgraph(options.condition());
  SubgraphRunner& body = context.subgraph(options.body());
  condition.fit_inputs(context.inputs);
  body.fit_inputs(context.inputs);
  require(condition.outputs().size() == 1 && body.outputs().size() == context.inputs.size(),
          "its subgraphs give the wrong number of results");
  set_outputs(context, context.inputs,
              body.has_static_outputs() && have_same_shapes(body.outputs(), context.inputs));
}

// Whether it gives one of its inputs back in another's place.
bool swaps_inputs(SubgraphRunner& body) {
  for (size_t i = 0; i < body.inputs().size(); ++i) {
    Value* const output = body.outputs()[i];
    if (output != body.inputs()[i] && std::ranges::count(body.inputs(), output) > 0) return true;
  }
  return false;
}

// Takes a loop's state to a subgraph that has run on the same state before, with few checks.
class Handover {
 public:
  // Has room for a state of this many values, so that a run allocates nothing.
  explicit Handover(size_t values) { copies_.reserve(values); }

  void connect(Values state, SubgraphRunner& runner) {
    copies_.clear();
    for (size_t i = 0; i < state.size(); ++i) {
      Value* const input = runner.inputs()[i];
      if (input != state[i])
        copies_.push_back({state[i], input, runner.reads(i) ? input->bytes() : 0});
    }
  }

  bool still_fits() const {
    return std::ranges::all_of(copies_,
                               [](const Copy& copy) { return copy.from->shape == copy.to->shape; });
  }
  void run() const {
    for (const auto& [from, to, bytes] : copies_) {
      if (bytes > 0 && from->data != to->data) copy_bytes(to->data, from->data, bytes);
    }
  }

 private:
  struct Copy {
    const Value* from;
    Value* to;
    size_t bytes;
  };
  std::vector<Copy> copies_;
};

// The loop's state goes straight from the body's outputs to its inputs, so what the body only hands
// on is never copied. The node's outputs hold it only where that would overwrite it.
class Loop {
 public:
  Loop(const OpContext& context, const fb::WhileOptions& options)
      : context_(context),
        condition_(context.subgraph(options.condition())),
        body_(context.subgraph(options.body())),
        resizable_(has_dynamic_outputs(context)),
        swaps_(swaps_inputs(body_)),
        to_condition_(context.inputs.size()),
        to_body_(context.inputs.size()) {}

  void operator()() {
    Values state = context_.inputs;
    int64_t iterations = 0;
    for (run_on(condition_, state); goes_on(); run_on(condition_, state)) {
      if (swaps_ || !have_same_shapes(body_.inputs(), state)) {
        assign_all(context_.outputs, state, resizable_);
        state = context_.outputs;
      }
      count(iterations);
      run_on(body_, state);
      state = body_.outputs();
      if (!swaps_ && repeat_in_same_shapes(iterations)) break;
    }
    assign_all(context_.outputs, state, resizable_);
  }

 private:
  bool goes_on() const { return is_true(*condition_.outputs()[0]); }

  static void count(int64_t& iterations) {
    require(iterations < limits::kLoopIterations, "the loop did not end within {} iterations",
            iterations);
    ++iterations;
  }

  // Goes on while the state keeps its shapes, as it does in most loops. True if the loop has ended.
  bool repeat_in_same_shapes(int64_t& iterations) {
    const Values state = body_.outputs();
    if (!have_same_shapes(body_.inputs(), state)) return false;
    condition_.fit_inputs(state);
    to_condition_.connect(state, condition_);
    to_body_.connect(state, body_);
    do {
      to_condition_.run();
      condition_.run();
      if (!goes_on()) return true;
      count(iterations);
      to_body_.run();
      body_.run();
    } while (to_body_.still_fits());
    return false;
  }

  const OpContext& context_;
  SubgraphRunner& condition_;
  SubgraphRunner& body_;
  bool resizable_;
  bool swaps_;
  Handover to_condition_;
  Handover to_body_;
};

Kernel prepare_while(const OpContext& context) {
  return Loop(context, context.options<fb::WhileOptions>());
}

Values branch_arguments(const OpContext& context) {
  context.in();
  return Values(context.inputs).subspan(1);
}

void infer_if(const OpContext& context) {
  const auto& options = context.options<fb::IfOptions>();
  SubgraphRunner& first = context.subgraph(options.then_graph());
  SubgraphRunner& second = context.subgraph(options.else_graph());
  first.fit_inputs(branch_arguments(context));
  second.fit_inputs(branch_arguments(context));
  require(first.outputs().size() == second.outputs().size(),
          "its branches give different numbers of results");
  set_outputs(context, first.outputs(),
              first.has_static_outputs() && second.has_static_outputs() &&
                  have_same_shapes(first.outputs(), second.outputs()));
}

Kernel prepare_if(const OpContext& context) {
  const auto& options = context.options<fb::IfOptions>();
  return
      [&context, &first = context.subgraph(options.then_graph()),
       &second = context.subgraph(options.else_graph()), resizable = has_dynamic_outputs(context)] {
        SubgraphRunner& branch = is_true(context.in()) ? first : second;
        run_on(branch, branch_arguments(context));
        assign_all(context.outputs, branch.outputs(), resizable);
      };
}

}  // namespace

std::vector<OpDef> control_flow_ops() {
  return {
      {Op::WHILE, infer_while, prepare_while},
      {Op::IF, infer_if, prepare_if},
  };
}

}  // namespace pare
