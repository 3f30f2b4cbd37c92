#include "runtime/interpreter/executor.h"

#include <algorithm>
#include <utility>

#include "runtime/base/limits.h"
#include "runtime/base/stopwatch.h"
#include "runtime/interpreter/arena_planner.h"
#include "runtime/interpreter/list_update.h"

namespace pare {
namespace {

class ReferenceStep final : public CompiledPartition {
 public:
  explicit ReferenceStep(Kernel kernel, const char* name = "")
      : kernel_(std::move(kernel)), name_(name) {}
  void run() override { kernel_(); }
  void describe(std::span<NodeReport> reports) const override { reports[0].kernel = name_; }

 private:
  Kernel kernel_;
  const char* name_;
};

}  // namespace

Executor::Executor(const Model& model, int32_t index, const InterpreterOptions& options,
                   Resources& resources, Executor* caller)
    : model_(model), options_(options), resources_(resources), index_(index), caller_(caller) {
  require(index >= 0 && index < std::ssize(model.subgraphs), "subgraph {} is missing", index);
  Executor* outermost = this;
  for (int depth = 0; outermost->caller_; ++depth) {
    outermost = outermost->caller_;
    require(outermost->index_ != index && depth < limits::kNesting,
            "subgraphs call themselves, or nest too deeply");
  }
  outermost->nested_nodes_ +=
      model.subgraphs[index].nodes.size() + model.subgraphs[index].tensors.size() + 1;
  require(outermost->nested_nodes_ <= 4 * limits::kNodes, "its subgraphs expand to too many nodes");
  const Subgraph& graph = model.subgraphs[index];
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  for (const TensorId id : graph.inputs)
    reads_input_.push_back(!consumers[id].empty() || std::ranges::count(graph.outputs, id) > 0);
}

SubgraphRunner& Executor::callee(NodeId node, int32_t index) {
  std::unique_ptr<Executor>& runner = callees_[{node, index}];
  if (!runner) runner = std::make_unique<Executor>(model_, index, options_, resources_, this);
  return *runner;
}

void Executor::plan(const std::vector<Shape>& input_shapes) {
  const Subgraph& subgraph = model_.subgraphs[index_];
  planned_ = false;
  steps_.clear();
  inputs_.clear();
  outputs_.clear();
  graph_ = std::make_unique<InferredGraph>(subgraph, input_shapes, options_.custom_ops,
                                           std::bind_front(&Executor::callee, this), resources_,
                                           &weight_cache_);
  const std::vector<int> owners = choose_owners();
  // Reference kernels are prepared before tensors have addresses, so only constants have data.
  for (OwnedPartition& plan : partition_graph(*graph_, owners, fusions_of(owners))) {
    Step& step = steps_.emplace_back(Step{std::move(plan)});
    if (step.plan.owner != kReferenceOwner) continue;
    step.compiled =
        std::make_unique<ReferenceStep>(graph_->reference_kernel(step.plan.partition.nodes[0]));
  }
  // The inputs of a subgraph are copies, unlike those of the model.
  if (caller_) update_lists_in_place();
  place_tensors();
  for (Step& step : steps_) {
    if (!step.compiled)
      step.compiled = options_.delegates[step.plan.owner]->compile(*graph_, step.plan.partition);
  }
  for (const TensorId id : subgraph.inputs) inputs_.push_back(&graph_->mutable_value(id));
  for (const TensorId id : subgraph.outputs) outputs_.push_back(&graph_->mutable_value(id));
  planned_ = true;
}

std::vector<int> Executor::choose_owners() {
  const size_t count = graph_->subgraph().nodes.size();
  std::vector<int> owners(count, kReferenceOwner);
  std::vector<NodeId> candidates;
  refusals_.assign(count, {});
  for (NodeId id = 0; id < static_cast<NodeId>(count); ++id) {
    const Timing timing = graph_->timing(id);
    if (timing == Timing::kAtLoad) owners[id] = kRunsAtLoad;
    if (timing == Timing::kAtLoad || options_.delegates.empty()) continue;
    if (timing == Timing::kDynamic) {
      refusals_[id] = {"its shapes depend on the data"};
    } else if (!graph_->can_delegate(id)) {
      refusals_[id] = {"it reads state, or is a registered custom op"};
    } else {
      candidates.push_back(id);
    }
  }
  for (int owner = 0; owner < std::ssize(options_.delegates); ++owner) {
    Delegate& delegate = *options_.delegates[owner];
    const std::vector<Refusal> answers = delegate.judge(*graph_, candidates);
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (const Refusal& refusal = answers[i]) {
        refusals_[candidates[i]].push_back(delegate.name() + ": " + *refusal);
      } else {
        owners[candidates[i]] = owner;
      }
    }
    std::erase_if(candidates, [&](NodeId id) { return owners[id] == owner; });
  }
  return owners;
}

std::vector<Fusion> Executor::fusions_of(const std::vector<int>& owners) const {
  std::vector<Fusion> fusions;
  for (int owner = 0; owner < std::ssize(options_.delegates); ++owner) {
    std::vector<NodeId> taken;
    for (NodeId id = 0; id < std::ssize(owners); ++id) {
      if (owners[id] == owner) taken.push_back(id);
    }
    std::ranges::move(options_.delegates[owner]->fusions(*graph_, taken),
                      std::back_inserter(fusions));
  }
  return fusions;
}

void Executor::update_lists_in_place() {
  const auto step_of = [&](NodeId id) -> Step& {
    return *std::ranges::find(steps_, id,
                              [](const Step& step) { return step.plan.partition.nodes[0]; });
  };
  for (const ListUpdate& update : ListUpdate::find(*graph_)) {
    Step& join = step_of(update.join);
    join.compiled = std::make_unique<ReferenceStep>(update.kernel(*graph_), "in place");
    for (const NodeId id : {update.before, update.after}) {
      Step& slice = step_of(id);
      slice.compiled = std::make_unique<ReferenceStep>([] {}, "fused");
      std::ranges::copy(slice.plan.partition.inputs,
                        std::back_inserter(join.plan.partition.inputs));
    }
  }
}

void Executor::place_tensors() {
  const Subgraph& subgraph = graph_->subgraph();
  const int end = static_cast<int>(steps_.size());
  std::vector<int> slots(subgraph.tensors.size(), -1);
  std::vector<Value*> placed;
  std::vector<Lifetime> lifetimes;
  const auto use = [&](const std::vector<TensorId>& tensors, int step) {
    for (const TensorId id : tensors) {
      Value& value = graph_->mutable_value(id);
      if (value.data || graph_->is_dynamic(id)) continue;
      if (slots[id] < 0) {
        slots[id] = static_cast<int>(placed.size());
        placed.push_back(&value);
        lifetimes.push_back({value.bytes(), step, step});
      }
      lifetimes[slots[id]].last = step;
    }
  };
  use(subgraph.inputs, 0);
  for (int step = 0; step < end; ++step) {
    use(steps_[step].plan.partition.inputs, step);
    use(steps_[step].plan.partition.outputs, step);
  }
  use(subgraph.inputs, end);  // so that running again needs no new inputs
  use(subgraph.outputs, end);

  const ArenaPlan plan = plan_arena(lifetimes);
  require(plan.bytes <= limits::kArenaBytes, "its tensors need {} MiB, over the limit of {} MiB",
          plan.bytes >> 20, limits::kArenaBytes >> 20);
  arena_ = AlignedBytes();
  arena_ = AlignedBytes(plan.bytes + AlignedBytes::kAlignment);
  for (size_t i = 0; i < placed.size(); ++i)
    placed[i]->data = arena_.data() + AlignedBytes::kAlignment + plan.offsets[i];
}

void Executor::fit_inputs(std::span<Value* const> inputs) {
  const Subgraph& subgraph = model_.subgraphs[index_];
  const auto has_type = [&](const Value* given, TensorId id) {
    return given && given->type == subgraph.tensors[id].type;
  };
  require(std::ranges::equal(inputs, subgraph.inputs, has_type),
          "subgraph {} takes other inputs than it is given", index_);
  if (planned_ && std::ranges::equal(inputs, inputs_, {}, &Value::shape, &Value::shape)) return;
  std::vector<Shape> shapes;
  for (const Value* input : inputs) shapes.push_back(input->shape);
  plan(shapes);
}

bool Executor::has_static_outputs() const {
  return std::ranges::none_of(graph_->subgraph().outputs,
                              [&](TensorId id) { return graph_->is_dynamic(id); });
}

size_t Executor::arena_bytes() const {
  size_t bytes = arena_.size();
  for (const Step& step : steps_) bytes += step.compiled->arena_bytes();
  return bytes;
}

void Executor::run() {
  if (tally_) return run_and_tally();
  for (const Step& step : steps_) step.compiled->run();
}

void Executor::run_and_tally() {
  const Stopwatch watch;
  const auto add = [&](NodeReport node) {
    const auto [place, is_new] = tally_->nodes.try_emplace({node.subgraph, node.node}, node);
    if (is_new) return;
    place->second.milliseconds += node.milliseconds;
    for (const auto& [name, count] : node.counters) place->second.counters[name] += count;
  };
  for (NodeReport& node : report(true)) {
    std::ranges::for_each(std::exchange(node.called, {}), add);
    add(std::move(node));
  }
  tally_->milliseconds += watch.milliseconds();
}

void Executor::profile_step(CompiledPartition& step, std::span<NodeReport> reports) {
  NodeReport& first = reports.front();
  Tally tally;
  const auto point_callees_to = [&](Tally* target) {
    for (const auto& [key, runner] : callees_) {
      if (key.first == first.node) runner->tally_ = target;
    }
  };
  point_callees_to(&tally);
  try {
    step.profile(reports);
  } catch (...) {
    point_callees_to(nullptr);
    throw;
  }
  point_callees_to(nullptr);
  first.milliseconds -= tally.milliseconds;
  for (auto& [key, node] : tally.nodes) first.called.push_back(std::move(node));
}

void Executor::reset_variables() {
  for (TensorId id = 0; planned_ && id < std::ssize(graph_->subgraph().tensors); ++id) {
    if (graph_->value(id).is_variable) fill_with_zero(graph_->value(id));
  }
  for (const auto& [key, runner] : callees_) runner->reset_variables();
}

std::vector<NodeReport> Executor::report(bool profile) {
  std::vector<NodeReport> reports;
  for (int number = 0; number < std::ssize(steps_); ++number) {
    const auto& [plan, compiled] = steps_[number];
    const std::string backend =
        plan.owner == kReferenceOwner ? "reference" : options_.delegates[plan.owner]->name();
    for (const NodeId id : plan.partition.nodes)
      reports.push_back({.node = id,
                         .subgraph = index_,
                         .backend = backend,
                         .refusals = refusals_[id],
                         .step = number});
    const std::span own = std::span(reports).last(plan.partition.nodes.size());
    compiled->describe(own);
    if (profile) profile_step(*compiled, own);
  }
  return reports;
}

}  // namespace pare
