#include "converter/tensorflow/side_effects.h"

#include <utility>

#include "converter/tensorflow/node_def.h"
#include "converter/tensorflow/op_outputs.h"

namespace pare {
namespace {

using Facts = std::vector<Dataflow::Fact>;

// A batch norm whose flag is off may still update its statistics: by nothing, or with themselves.
bool changes_nothing(const Dataflow::Step& write, const Facts& facts) {
  if (write.inputs.size() != 2) return false;
  const Dataflow::Fact& operand = facts[write.inputs[1]];
  if (is_one_of(write.op(), "Assign AssignVariableOp"))
    return operand.is_as_stored && operand.variable == facts[write.inputs[0]].variable;
  return write.op().starts_with("Assign") && operand.is(0);
}

// The variable that the step changes in a way that matters, or kNone.
int changed_variable(const Dataflow& flow, int step, const Facts& facts) {
  const Dataflow::Step& write = flow[step];
  if (!facts[step].runs || !writes_variable(write.op()) || write.inputs.empty())
    return Dataflow::kNone;
  const int variable = facts[write.inputs[0]].variable;
  const bool matters = variable != Dataflow::kNone && facts[variable].affects_outputs &&
                       !changes_nothing(write, facts);
  return matters ? variable : Dataflow::kNone;
}

// The mask's variable if the step is `weights.assign(weights * mask)`, or kNone.
int mask_of(const Dataflow& flow, const Dataflow::Step& write, const Facts& facts) {
  if (write.op() != "AssignVariableOp" || write.inputs.size() != 2) return Dataflow::kNone;
  const Dataflow::Step& product = flow[flow.origin(write.inputs[1])];
  if (product.op() != "Mul" || product.inputs.size() != 2) return Dataflow::kNone;
  const Dataflow::Fact& weights = facts[product.inputs[0]];
  const Dataflow::Fact& mask = facts[product.inputs[1]];
  const bool masks = weights.is_as_stored && weights.variable == facts[write.inputs[0]].variable &&
                     mask.is_as_stored && mask.variable != Dataflow::kNone &&
                     variable_name(*flow[mask.variable].def).ends_with("/mask");
  return masks ? mask.variable : Dataflow::kNone;
}

// Keras draws random numbers with stateless ops, from a variable that it advances.
void refuse_drawing_from_seeds(const Dataflow& flow, const Facts& facts) {
  for (int i = 0; i < flow.size(); ++i) {
    if (!facts[i].affects_outputs || !flow[i].op().starts_with("Stateless") ||
        !is_random(flow[i].op()))
      continue;
    fail(
        "the outputs depend on the random numbers of {} '{}', as with augmentation or dropout that "
        "is switched on. "
        "Convert the model's .keras file, or export a function that calls it with training=False",
        flow[i].op(), flow[i].def->name());
  }
}

// An op without outputs exists for its effect, and nothing is known of a custom op.
bool may_act_outside(const std::string& op) {
  if (op.find("Summary") != std::string::npos ||
      is_one_of(op,
                "NoOp Assert ControlTrigger PrintV2 DisableCopyOnRead ConsumeMutexLock "
                "TensorArrayCloseV3"))
    return false;
  return !is_listed_op(op) || is_one_of(op, "PyFunc EagerPyFunc");
}

}  // namespace

std::vector<StateVariable> find_state(const Dataflow& flow,
                                      const Dataflow::Assumptions& training_flags) {
  std::map<int, StateVariable> state;
  std::vector<int> writes;
  // For each variable, the mask of each write.
  std::map<int, std::vector<int>> masks;
  // What is written to state matters as an output does, and may be more state.
  for (size_t known = SIZE_MAX; std::exchange(known, writes.size()) != writes.size();) {
    const Facts facts = flow.run(training_flags, writes);
    writes.clear();
    masks.clear();
    for (int i = 0; i < flow.size(); ++i) {
      const int variable = changed_variable(flow, i, facts);
      if (variable == Dataflow::kNone) continue;
      writes.push_back(i);
      masks[variable].push_back(mask_of(flow, flow[i], facts));
      StateVariable& entry =
          state
              .try_emplace(variable,
                           StateVariable{variable_name(*flow[variable].def),
                                         fmt::format("{} '{}'", flow[i].op(), flow[i].def->name())})
              .first->second;
      entry.is_written_in_order = entry.is_written_in_order && flow[i].in_function;
    }
    if (!writes.empty()) refuse_drawing_from_seeds(flow, facts);
  }
  std::vector<StateVariable> found;
  for (const auto& [step, variable] : state) {
    found.push_back(variable);
    found.back().is_only_masked = std::ranges::all_of(
        masks[step], [&](int mask) { return mask != Dataflow::kNone && !state.contains(mask); });
  }
  return found;
}

void refuse_outside_effects(const Dataflow& flow, const Dataflow::Assumptions& training_flags) {
  const Facts facts = flow.run(training_flags);
  std::vector<bool> is_read(flow.size());
  for (int i = 0; i < flow.size(); ++i) {
    for (const int input : flow[i].inputs) is_read[input] = true;
  }
  for (int i = 0; i < flow.size(); ++i) {
    const Dataflow::Step& step = flow[i];
    if (!step.def || !facts[i].runs || writes_variable(step.op())) continue;
    if (!is_read[i] && !facts[i].affects_outputs && may_act_outside(step.op())) {
      fail(
          "each run also runs {} '{}' for its effect, which a frozen model would lose. Name an "
          "--output before the control edge to it, or export the model without it",
          step.op(), step.def->name());
    }
  }
}

}  // namespace pare
