// Constants, calls, TF2's loops and branches, and the ops that only pass a value on.
#include <cmath>

#include "converter/lowering/faithful.h"
#include "converter/lowering/program.h"

namespace pare {
namespace {

constexpr std::string_view kCopies =
    "Identity Snapshot StopGradient PreventGradient CheckNumerics CheckNumericsV2 EnsureShape "
    "GuaranteeConst DeepCopy DebugIdentity DebugIdentityV2 ReadVariableOp Enter NextIteration "
    "LoopCond";

RegionFunction function_named(const Call& c, std::string_view attribute) {
  return std::bind_front(&Program::call, &c.program, c.attr.at(attribute).func().name());
}

// A branch that gets the node's inputs after the first.
RegionFunction branch(const Call& c, const std::string& function) {
  return [&c, function](Frame& frame, const Symbols&) {
    return c.program.call(function, frame, Symbols(c.symbols.begin() + 1, c.symbols.end()));
  };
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

}  // namespace

bool hands_on(const Call& call) {
  return is_one_of(call.op(), kCopies) ||
         is_one_of(call.op(), "IdentityN PartitionedCall StatefulPartitionedCall") ||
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
      {"Const", [](const Call& c) -> Lowered { return c.constant(c.program.constant_of(c.node)); }},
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
      {"While StatelessWhile",
       [](const Call& c) -> Lowered {
         return lower_loop(c.frame, c.symbols, function_named(c, "cond"),
                           function_named(c, "body"));
       }},
      {"If StatelessIf",
       [](const Call& c) -> Lowered {
         return lower_branches(c.frame, c[0], branch(c, c.attr.at("then_branch").func().name()),
                               branch(c, c.attr.at("else_branch").func().name()));
       }},
      {"Case StatelessCase",
       [](const Call& c) -> Lowered {
         c.symbol(0);
         return lower_cases(c, c.frame, 0);
       }},
  };
}

}  // namespace pare
