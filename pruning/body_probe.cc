#include "pruning/body_probe.h"

#include <utility>

#include "runtime/api/backends.h"
#include "training/data/feed.h"

namespace pare {
namespace {

// A custom op without results. Its operands are a node's number, its input and its output.
constexpr std::string_view kWatcher = "PareWatcher";
// So that a loop of millions of steps does not fill the memory. The first ones say enough.
constexpr size_t kMostRuns = 4096;

OpDef watcher(BodyProbe::Runs& runs) {
  const auto prepare = [&runs](const OpContext& context) -> Kernel {
    return [&runs, &context] {
      if (runs.nodes.size() == kMostRuns) return;
      runs.nodes.push_back(*context.in(0).as<NodeId>());
      runs.inputs.push_back(context.in(1).to_array());
      runs.outputs.push_back(context.in(2).to_array());
    };
  };
  return {.op = Op::CUSTOM,
          .infer = [](const OpContext&) {},
          .prepare = prepare,
          .custom_name = kWatcher};
}

}  // namespace

BodyProbe::BodyProbe(Model model, int32_t body, const std::vector<NodeId>& nodes, int workers)
    : workers_(workers) {
  Subgraph& graph = model.subgraphs[body];
  for (const NodeId id : nodes) {
    const TensorId number = graph.add_tensor(Tensor::constant(Array::scalar(id)));
    graph.nodes.push_back(
        {.op = Op::CUSTOM,
         .inputs = {number, graph.nodes[id].inputs[0], graph.nodes[id].outputs[0]},
         .custom_name = std::string(kWatcher),
         .may_change_state = true});
  }
  model_ = std::make_shared<Model>(std::move(model));
}

BodyProbe::Runs BodyProbe::run(int worker, const std::vector<Array>& inputs) {
  auto& [interpreter, runs] = workers_[worker];
  if (!interpreter) {
    InterpreterOptions options = options_for({});
    options.custom_ops = {watcher(runs)};
    interpreter.emplace(model_, std::move(options), shapes_of(inputs));
  }
  run_real(*interpreter, inputs);
  return std::exchange(runs, {});
}

}  // namespace pare
