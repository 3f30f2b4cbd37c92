// Constants, calls, TF2's loops and branches, and the ops that only pass a value on.
#include <cmath>

#include "converter/lowering/faithful.h"
#include "converter/lowering/program.h"

namespace pare {
namespace {

constexpr std::string_view kCopies =
    "Identity Snapshot StopGradient PreventGradient CheckNumerics CheckNumericsV2 EnsureShape "
    "GuaranteeConst DeepCopy DebugIdentity DebugIdentityV2 Enter NextIteration "
    "LoopCond";

RegionFunction function_named(const Call& c, std::string_view attribute) {
  return std::bind_front(&Program::call, &c.program, c.attr.at(attribute).func().name());
}

// A loop or a branch cannot reach the variables outside it. It is given their values, works on
// variables of its own, and gives their last values back.
Symbols with_values(Symbols symbols) {
  for (Symbol& symbol : symbols) {
    if (symbol.variable) symbol = {symbol.variable->value};
  }
  return symbols;
}

Symbols with_own_variables(Symbols values, const Symbols& outside, Frame& frame) {
  std::map<Variable*, Symbol> own;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!outside[i].variable) continue;
    const Symbol fresh{.variable =
                           std::make_shared<Variable>(Variable{frame.import(values[i].wire)})};
    values[i] = own.try_emplace(outside[i].variable.get(), fresh).first->second;
  }
  return values;
}

Lowered lower_while(const Call& c) {
  const RegionFunction test = function_named(c, "cond");
  const RegionFunction step = function_named(c, "body");
  const RegionFunction condition = [&](Frame& frame, const Symbols& values) {
    const Symbols arguments = with_own_variables(values, c.symbols, frame);
    const Symbols before = with_values(arguments);
    Symbols results = test(frame, arguments);
    require(with_values(arguments) == before, "its condition writes to a variable");
    return results;
  };
  const RegionFunction body = [&](Frame& frame, const Symbols& values) {
    return with_values(step(frame, with_own_variables(values, c.symbols, frame)));
  };
  Symbols results = lower_loop(c.frame, with_values(c.symbols), condition, body);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!c.symbols[i].variable) continue;
    c.symbols[i].variable->value = results[i].tensor();
    results[i] = c.symbols[i];
  }
  return results;
}

// A branch that gets the node's inputs after the first. The variables' values follow its results.
RegionFunction branch(const Call& c, const std::string& function) {
  return [&c, function](Frame& frame, const Symbols&) {
    const Symbols outside(c.symbols.begin() + 1, c.symbols.end());
    const Symbols arguments = with_own_variables(with_values(outside), outside, frame);
    Symbols results = c.program.call(function, frame, arguments);
    for (const Symbol& argument : arguments) {
      if (argument.variable) results.push_back({argument.variable->value});
    }
    return results;
  };
}

// Takes those values off the results again.
Symbols after_branches(const Call& c, Symbols results) {
  for (size_t i = c.count() - 1; i > 0; --i) {
    if (!c.symbols[i].variable) continue;
    c.symbols[i].variable->value = results.back().tensor();
    results.pop_back();
  }
  return results;
}

Symbols lower_cases(const Call& c, Frame& frame, int first) {
  const auto& cases = c.attr.at("branches").list().func();
  require(!cases.empty() && cases.size() < 32, "it has no branches, or too many");
  if (first + 1 == cases.size())
    return branch(c, cases[first].name())(frame, {});  // also for any index out of range
  return lower_branches(
      frame, equal(frame.import(c[0]), first), branch(c, cases[first].name()),
      [&](Frame& rest, const Symbols&) { return lower_cases(c, rest, first + 1); });
}

Lowered handled_by_scope(const Call&) { fail("it stands outside any loop, branch or main graph"); }

Lowered lower_constant(const Call& c) {
  const Wire wire = c.constant(c.program.constant_of(c.node));
  wire.builder().annotate(wire).origin = c.program.origin_of(c.node);
  return wire;
}

}  // namespace

bool hands_on(const Call& call) {
  return is_one_of(call.op(), kCopies) ||
         is_one_of(call.op(), "IdentityN ReadVariableOp PartitionedCall StatefulPartitionedCall") ||
         call.program.has_function(call.op());
}

std::optional<Symbol> lower_on_noise(const Call& c) {
  const size_t side = c.count() == 2 && c.symbols[1].noise ? 1 : 0;
  if (c.count() == 0 || c.count() > 2 || !c.symbols[side].noise) return std::nullopt;
  const auto [low, high, shape] = *c.symbols[side].noise;
  const auto certain = [&, sizes = shape](DataType type, double value) {
    return Symbol{fill(sizes, c.constant(Array::filled(type, {}, value)))};
  };
  const auto noise = [&, sizes = shape](double from, double to) {
    return Symbol{.noise = std::make_shared<Noise>(Noise{from, to, sizes})};
  };
  if (c.op() == "Floor" && high <= std::floor(low) + 1)
    return certain(DataType::kFloat32, std::floor(low));
  const std::optional<double> other =
      c.count() == 2 ? c.symbols[1 - side].wire.uniform_value() : std::nullopt;
  if (!other) return std::nullopt;
  if (is_one_of(c.op(), "Add AddV2")) return noise(low + *other, high + *other);
  if (c.op() == "Mul" && *other > 0) return noise(low * *other, high * *other);
  if (side == 0 && is_one_of(c.op(), "GreaterEqual Less") && (*other <= low || *other >= high)) {
    return certain(DataType::kBool, (*other <= low) == (c.op() == "GreaterEqual") ? 1 : 0);
  }
  return std::nullopt;
}

std::vector<Rule> control_flow_rules() {
  return {
      {"Const", lower_constant},
      {kCopies, [](const Call& c) -> Lowered { return c.symbol(0); }},
      {"IdentityN", [](const Call& c) -> Lowered { return c.symbols; }},
      {"Placeholder Switch Merge Exit OptionalFromValue OptionalNone", handled_by_scope},
      {"PlaceholderWithDefault", [](const Call& c) -> Lowered { return c[0]; }},
      {"RandomUniform",
       [](const Call& c) -> Lowered {
         return Symbol{.noise = std::make_shared<Noise>(Noise{0, 1, c.index(0)})};
       }},
      {"PartitionedCall StatefulPartitionedCall",
       [](const Call& c) -> Lowered { return function_named(c, "f")(c.frame, c.symbols); }},
      {"While StatelessWhile", lower_while},
      {"If StatelessIf",
       [](const Call& c) -> Lowered {
         return after_branches(
             c, lower_branches(c.frame, c[0], branch(c, c.attr.at("then_branch").func().name()),
                               branch(c, c.attr.at("else_branch").func().name())));
       }},
      {"Case StatelessCase",
       [](const Call& c) -> Lowered {
         c.symbol(0);
         return after_branches(c, lower_cases(c, c.frame, 0));
       }},
  };
}

}  // namespace pare
