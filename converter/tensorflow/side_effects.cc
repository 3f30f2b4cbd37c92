#include "converter/tensorflow/side_effects.h"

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

void refuse_state(const Dataflow& flow, const Dataflow::Step& write, const Facts& facts) {
  const int variable = write.inputs.empty() ? Dataflow::kNone : facts[write.inputs[0]].variable;
  if (variable == Dataflow::kNone || !facts[variable].affects_outputs ||
      changes_nothing(write, facts))
    return;
  fail(
      "{} '{}' changes the variable '{}' on each run, the outputs depend on it, and a frozen model "
      "has no state. Make the state an input and an output. If only training changes it, turn that "
      "off with --set",
      write.op(), write.def->name(), flow[variable].def->name());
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

void refuse_side_effects(const Dataflow& flow, const Dataflow::Assumptions& training_flags) {
  const Facts facts = flow.run(training_flags);
  std::vector<bool> is_read(flow.size());
  for (int i = 0; i < flow.size(); ++i) {
    for (const int input : flow[i].inputs) is_read[input] = true;
  }
  for (int i = 0; i < flow.size(); ++i) {
    const Dataflow::Step& step = flow[i];
    if (!step.def || !facts[i].runs) continue;
    if (writes_variable(step.op())) {
      refuse_state(flow, step, facts);
    } else if (!is_read[i] && !facts[i].affects_outputs && may_act_outside(step.op())) {
      fail(
          "each run also runs {} '{}' for its effect, which a frozen model would lose. Name an "
          "--output before the control edge to it, or export the model without it",
          step.op(), step.def->name());
    }
  }
}

}  // namespace pare
