#include "tools/verify/comparison.h"

#include <algorithm>

#include "runtime/base/log.h"
#include "tools/report/scores.h"
#include "tools/verify/divergence.h"
#include "training/data/progress.h"
#include "training/data/tasks/task_meter.h"

namespace pare {
namespace {

enum class Precision { kFloat32, kFloat16, kEightBits };

Precision precision_of(const Model& model) {
  Precision coarsest = Precision::kFloat32;
  for (const Subgraph& graph : model.subgraphs) {
    for (const Tensor& tensor : graph.tensors) {
      if (tensor.type == DataType::kFloat16) coarsest = std::max(coarsest, Precision::kFloat16);
      if (tensor.is_quantized() || tensor.type == DataType::kInt4) return Precision::kEightBits;
    }
  }
  return coarsest;
}

// Rounding to a grid turns the least difference before it into a whole step.
bool rounds_activations(const Model& model) {
  return std::ranges::count(model.main().nodes, Op::FAKE_QUANT, &Node::op) > 0;
}

bool matches_reference_exactly(const Side& side) {
  const std::vector<NodeReport> nodes = make_interpreter(side.model, side.backend).placement();
  return std::ranges::all_of(nodes, [](const NodeReport& node) {
    return node.backend == "reference" || node.backend == "hexagon";
  });
}

// Pairs outputs by name if both sides use the same names, and by position otherwise.
std::vector<size_t> output_order(const Subgraph& graph, const Subgraph& other) {
  require(
      graph.inputs.size() == other.inputs.size() && graph.outputs.size() == other.outputs.size(),
      "the two models have {} and {} inputs, and {} and {} outputs. Give the same --input and "
      "--output flags as when converting",
      graph.inputs.size(), other.inputs.size(), graph.outputs.size(), other.outputs.size());
  std::vector<size_t> by_name;
  std::vector<size_t> by_position;
  for (const TensorId id : graph.outputs) {
    by_name.push_back(
        std::ranges::find(other.outputs, graph.tensors[id].name,
                          [&](TensorId output) { return other.tensors[output].name; }) -
        other.outputs.begin());
    by_position.push_back(by_position.size());
  }
  return std::ranges::is_permutation(by_name, by_position) ? by_name : by_position;
}

// The outputs that a gate on classes speaks for: those that a softmax or an argmax makes, or else
// the first that has several values in a row.
std::vector<bool> class_outputs(const Subgraph& graph, const std::vector<Difference>& outputs,
                                const Criteria& criteria) {
  std::vector<bool> gated(outputs.size());
  if (criteria.gates_top1) gated[0] = true;
  if (!criteria.given.min_agreement) return gated;
  const std::vector<OutputRole> roles = output_roles(graph);
  for (size_t i = 0; i < roles.size(); ++i) {
    const OutputKind kind = roles[i].kind;
    if (kind == OutputKind::kProbabilities || kind == OutputKind::kLogProbabilities ||
        kind == OutputKind::kChoices)
      gated[i] = true;
  }
  const auto first = std::ranges::find_if(outputs, &Difference::has_choices);
  if (std::ranges::count(gated, true) == 0 && first != outputs.end())
    gated[first - outputs.begin()] = true;
  return gated;
}

void judge_outputs(const Model& model, const std::vector<OutputLoss>& losses, const Cases& cases,
                   const Criteria& criteria, Comparison& result) {
  // What passes a gate on classes may still be a constant, or boxes that only look like classes.
  constexpr double kRuined = 90;
  const std::vector<bool> gated = class_outputs(model.main(), result.outputs, criteria);
  const std::vector<std::optional<double>> drops = criteria.drops.for_outputs_of(model);
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    const Difference& output = result.outputs[i];
    const bool keeps_usual = !criteria.given.bounds_error() && !gated[i] && !drops[i];
    std::optional<std::string> problem = criteria.given.judge(output);
    if (!problem && keeps_usual) problem = criteria.usual.judge(output);
    const auto loss = std::ranges::find(losses, i, &OutputLoss::output);
    if (loss != losses.end() && (drops[i] || !criteria.given.bounds_error())) {
      Judgement judgement = Judgement::of(*loss, drops[i]);
      if (gated[i] && !drops[i]) judgement = Judgement::of(*loss, kRuined);
      result.losses.push_back(judgement);
      if (!problem && judgement.outcome != Judgement::Outcome::kWithin)
        problem = judgement.describe_failure(cases.description);
    }
    if (problem) result.problems.push_back(fmt::format("output '{}': {}", output.name(), *problem));
  }
}

}  // namespace

std::string_view meaning_of(Counterpart counterpart) {
  switch (counterpart) {
    case Counterpart::kRecording:
      return "This checks conversion and runtime against outputs made elsewhere, on those inputs "
             "only.";
    case Counterpart::kSource:
      return "This checks rewrites, storage and the backend. Both sides share Pare's reading of "
             "each op:\n  only --expect, with outputs from TensorFlow, checks that.";
    case Counterpart::kOtherModel:
      return "This shows how far the two files differ on these inputs, not which of them is right.";
    default:
      return "This checks the backend against another on the same file, not the file against its "
             "source.";
  }
}

Tolerance default_tolerance(const Side& side, const std::optional<Side>& other,
                            Counterpart counterpart) {
  const Precision precision =
      std::max(precision_of(side.model), other ? precision_of(other->model) : Precision::kFloat32);
  if (counterpart == Counterpart::kOtherBackend) {
    if (precision == Precision::kEightBits && matches_reference_exactly(side) &&
        matches_reference_exactly(*other))
      return {.max_error = 0};
    return precision == Precision::kEightBits
               ? Tolerance{.rms_error = 0.15}
               : Tolerance{.max_error = rounds_activations(side.model) ? 0.1 : 1e-3};
  }
  if (precision == Precision::kEightBits) return {.rms_error = 0.3};
  if (precision == Precision::kFloat16 || rounds_activations(side.model) ||
      (other && rounds_activations(other->model)))
    return {.rms_error = 0.05};
  return {.max_error = 1e-3};
}

Comparison Comparison::run(const Side& side, const std::optional<Side>& other, const Cases& cases,
                           const Criteria& criteria) {
  const Subgraph& graph = side.model.main();
  const std::vector<size_t> order = output_order(graph, other ? other->model.main() : graph);
  Interpreter interpreter = make_interpreter(side.model, side.backend);
  std::optional<Interpreter> other_interpreter;
  if (other) other_interpreter.emplace(make_interpreter(other->model, other->backend));

  Comparison result;
  const std::vector<OutputRole> roles = output_roles(graph);
  for (size_t i = 0; i < roles.size(); ++i) {
    result.outputs.emplace_back(graph.tensors[graph.outputs[i]].name,
                                roles[i].kind == OutputKind::kShares);
  }
  LossMeter meter(graph, other ? other->model.main() : graph, cases.is_seeded);
  TaskMeter task(side.model, &side.model, cases);
  double worst_error = -1;
  Progress progress("comparing", static_cast<int64_t>(cases.count));
  for (size_t i = 0; i < cases.count; progress.update(static_cast<int64_t>(++i))) {
    const std::vector<Array> inputs = cases.inputs(i);
    const std::vector<Array> got = run_real(interpreter, inputs);
    const std::vector<Array> theirs =
        other ? run_real(*other_interpreter, inputs) : cases.expected(i);
    std::vector<Array> expected;
    bool has_defect = false;
    for (size_t output = 0; output < got.size(); ++output) {
      expected.push_back(theirs[order[output]]);
      result.outputs[output].add(got[output], expected.back());
      Difference alone("");
      alone.add(got[output], expected.back());
      has_defect |= !alone.defect().empty();
      const double error = alone.defect().empty() ? alone.rms_error() : INFINITY;
      if (error <= worst_error) continue;
      result.worst_case = i;
      worst_error = error;
    }
    const bool has_label = !cases.label || criteria.judges_by_labels;
    if (!has_defect)
      meter.add(got, expected, has_label ? class_to_keep(cases, i, graph, expected) : std::nullopt);
    if (!has_defect || cases.metric == Metric::kMap) task.add(i, got, expected);
  }
  // A detector pads its list with zeros.
  const bool has_found_nothing = other && !detection_candidates(graph).empty() &&
                                 std::ranges::all_of(result.outputs, &Difference::is_all_zeros);
  require(!has_found_nothing && !std::ranges::all_of(result.outputs, &Difference::is_empty),
          "on {} every output is empty, so nothing was compared. Give inputs that it finds "
          "something in, with --data",
          cases.description);
  if (criteria.given.min_agreement &&
      std::ranges::none_of(result.outputs, &Difference::has_choices))
    log_warning("--min-agreement has no effect, since no output chooses among classes");
  require(
      cases.metric.value_or(Metric::kTop1) == Metric::kTop1 || !task.scores().empty() ||
          std::isinf(worst_error),
      "on {} there is nothing for --metric to score. Give inputs that the model finds something in",
      cases.description);
  judge_outputs(side.model, task.applied_to(meter.losses()), cases, criteria, result);
  if (!result.problems.empty() && other) {
    result.divergence =
        find_divergence(side, *other, cases.inputs(result.worst_case),
                        criteria.given.bounds_error() ? criteria.given : criteria.usual);
  }
  return result;
}

Json Comparison::to_json() const {
  Json json = {{"outputs", Json::array()}, {"first_diverging_layer", nullptr}};
  for (const Difference& output : outputs) {
    const auto measured = [&](double value) {
      return output.defect().empty() ? Json(value) : Json();
    };
    json["outputs"].push_back({{"name", output.name()},
                               {"max_error", measured(output.max_error())},
                               {"rms_error", measured(output.rms_error())},
                               {"agreement", measured(output.agreement())}});
  }
  json["losses"] = pare::to_json(losses);
  if (divergence) json["first_diverging_layer"] = divergence->layer;
  return json;
}

std::vector<std::string> cells_of(const Difference& output) {
  if (!output.defect().empty()) return {output.name(), "-", "-", "-"};
  return {output.name(), fmt::format("{:.3g}", output.max_error()),
          fmt::format("{:.3g}", output.rms_error()), format_percent(output.agreement())};
}

void Comparison::print() const {
  Table table({"output", "max error", "RMS error", "agreement"});
  for (const Difference& output : outputs) table.add_row(cells_of(output));
  table.print();
  const auto has_lost = [](const Judgement& one) { return !one.loss.is_unchanged; };
  if (std::ranges::any_of(losses, has_lost)) print_losses(losses);
  if (divergence) print_line(divergence->describe());
}

}  // namespace pare
