// What one run does with a Dataflow's steps: values flow forward, and needs flow back.
#include <algorithm>
#include <cmath>
#include <span>

#include "converter/tensorflow/dataflow.h"
#include "converter/tensorflow/node_def.h"

namespace pare {
namespace {

using Fact = Dataflow::Fact;
using Kind = Dataflow::Kind;
using Step = Dataflow::Step;

constexpr double kLargestUniformFloat = 1 - 0x1p-24;

Fact exactly(double value) { return std::isnan(value) ? Fact() : Fact{value, value}; }

Fact truth(bool is_true, bool is_false) {
  return is_true || is_false ? exactly(is_true ? 1 : 0) : Fact();
}

Fact product(const Fact& a, const Fact& b) {
  if (a.is(0) || b.is(0)) return exactly(0);
  if (!a.is_known() && !b.is_known()) return {};
  return {std::min(a.low * b.low, a.high * b.high), std::max(a.low * b.low, a.high * b.high)};
}

Fact of_one_operand(const tf::NodeDef& node, const Fact& x) {
  if (node.op() == "Floor") return {std::floor(x.low), std::floor(x.high)};
  if (node.op() == "LogicalNot") return truth(x.is(0), x.is(1));
  if (node.op() != "Cast" || !x.is_known()) return {};
  const Attributes attributes(node);
  const tf::DataType type = attributes.at("DstT").type();
  if (type == tf::DT_BOOL) return truth(!x.is(0), x.is(0));
  const bool is_real = type == tf::DT_FLOAT || type == tf::DT_DOUBLE || type == tf::DT_HALF ||
                       type == tf::DT_BFLOAT16;
  Fact result = exactly(is_real ? x.low : std::trunc(x.low));
  result.from_boolean = attributes.find("SrcT") && attributes.at("SrcT").type() == tf::DT_BOOL;
  return result;
}

Fact of_two_operands(const std::string& op, const Fact& a, const Fact& b) {
  if (op == "Add" || op == "AddV2") return {a.low + b.low, a.high + b.high};
  if (op == "Sub") return {a.low - b.high, a.high - b.low};
  if (op == "Mul") return product(a, b);
  if (op == "Less") return truth(a.high < b.low, a.low >= b.high);
  if (op == "Greater") return truth(a.low > b.high, a.high <= b.low);
  if (op == "LessEqual") return truth(a.high <= b.low, a.low > b.high);
  if (op == "GreaterEqual") return truth(a.low >= b.high, a.high < b.low);
  if (op == "LogicalAnd") return truth(a.is(1) && b.is(1), a.is(0) || b.is(0));
  if (op == "LogicalOr") return truth(a.is(1) || b.is(1), a.is(0) && b.is(0));
  if (!a.is_known() || !b.is_known()) return {};
  if (op == "Equal") return truth(a.is(b.low), !a.is(b.low));
  if (op == "NotEqual") return truth(!a.is(b.low), a.is(b.low));
  return {};
}

// The options of a choice that may be taken.
std::span<const int> options_of(const Step& choice, const std::vector<Fact>& facts) {
  const std::span<const int> options = std::span(choice.inputs).subspan(1);
  const Fact& chooser = facts[choice.inputs[0]];
  if (!chooser.is_known()) return options;
  for (size_t i = 0; i < options.size(); ++i) {
    if (chooser.is(static_cast<double>(i))) return options.subspan(i, 1);
  }
  return options.last(1);
}

Fact fact_of(const Step& step, const std::vector<Fact>& facts) {
  if (step.op() == "Const") return exactly(only_value(*step.def).value_or(NAN));
  if (step.op() == "RandomUniform") return {0, kLargestUniformFloat};
  if (step.inputs.empty()) return {};
  const Fact& first = facts[step.inputs[0]];
  if (step.kind == Kind::kCopy) return first;
  if (step.kind == Kind::kCarried) return {.variable = first.variable};
  if (step.kind == Kind::kChoice) {
    const std::span<const int> options = options_of(step, facts);
    if (options.size() == 1) return facts[options[0]];
    Fact common{.variable = facts[options[0]].variable, .is_as_stored = true};
    for (const int option : options) {
      if (facts[option].variable != common.variable) return {};
      common.is_as_stored = common.is_as_stored && facts[option].is_as_stored;
    }
    return common;
  }
  if (!step.def || step.inputs.size() > 2) return {};
  if (step.inputs.size() == 1) return of_one_operand(*step.def, first);
  const Fact& second = facts[step.inputs[1]];
  Fact result = of_two_operands(step.op(), first, second);
  result.from_boolean = result.is_known() && (first.from_boolean || second.from_boolean);
  return result;
}

// Whether a step's value is settled though some of its operands are not, as the mask is of a
// dropout that keeps everything.
bool is_settled(const Step& step, const Fact& fact) {
  if (step.kind != Kind::kOp || !fact.is_known()) return false;
  return step.op() != "Mul" || fact.from_boolean;
}

// The inputs that a step waits for.
std::vector<int> inputs_taken(const Step& step, const std::vector<Fact>& facts) {
  if (step.kind != Kind::kChoice) return step.inputs;
  std::vector<int> taken = {step.inputs[0]};
  std::ranges::copy(options_of(step, facts), std::back_inserter(taken));
  return taken;
}

}  // namespace

std::vector<Fact> Dataflow::run(const Assumptions& assumptions,
                                const std::vector<int>& also_needed) const {
  std::vector<Fact> facts(steps_.size());
  std::map<std::string, int> variables;  // handles with one shared name are one variable
  for (int i = 0; i < size(); ++i) {
    const Step& step = steps_[i];
    const auto assumed = assumptions.find(i);
    facts[i] = assumed == assumptions.end() ? fact_of(step, facts) : exactly(assumed->second);
    if (!step.def || !is_variable(*step.def)) continue;
    facts[i].is_as_stored = true;
    facts[i].variable = variables.try_emplace(variable_name(*step.def), i).first->second;
  }
  std::vector<int> roots = outputs_;
  roots.insert(roots.end(), also_needed.begin(), also_needed.end());
  const auto spread = [&](bool Fact::*mark, const auto& sources_of) {
    for (std::vector<int> pending = roots; !pending.empty();) {
      const int step = pending.back();
      pending.pop_back();
      if (std::exchange(facts[step].*mark, true)) continue;
      std::ranges::copy(sources_of(step), std::back_inserter(pending));
    }
  };
  spread(&Fact::runs, [&](int step) {
    std::vector<int> sources = inputs_taken(steps_[step], facts);
    std::ranges::copy(steps_[step].controls, std::back_inserter(sources));
    return sources;
  });
  spread(&Fact::affects_outputs, [&](int step) {
    if (is_settled(steps_[step], facts[step])) return std::vector<int>();
    std::vector<int> sources = inputs_taken(steps_[step], facts);
    if (steps_[step].inputs.empty() && facts[step].variable != kNone)
      sources.push_back(facts[step].variable);
    return sources;
  });
  return facts;
}

}  // namespace pare
