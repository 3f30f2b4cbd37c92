#include "tools/report/pruning.h"

#include "tools/report/scores.h"

namespace pare {
namespace {

const char* name_of(PruneReport::Method method) {
  if (method == PruneReport::Method::kMagnitude) return "magnitude";
  return method == PruneReport::Method::kRefit ? "refit" : "fine-tuning";
}

Json to_json(const std::optional<PruneReport::Structure>& structure) {
  if (!structure) return nullptr;
  Json groups = Json::array();
  for (const auto& [name, before, after] : structure->groups)
    groups.push_back({{"name", name}, {"channels_before", before}, {"channels", after}});
  return {{"multiplies_before", structure->multiplies_before},
          {"multiplies", structure->multiplies},
          {"groups", groups}};
}

void print_layers(const PruneReport& report) {
  if (report.structure) {
    Table table({"layer", "channels or heads", "left"});
    for (const auto& [name, before, after] : report.structure->groups)
      table.add_row({name, std::to_string(before), std::to_string(after)});
    return table.print();
  }
  Table table({"layer", "shape", "weights", "zeros", "sparsity"});
  for (const PruneReport::PrunedLayer& layer : report.layers) {
    const std::string through =
        layer.factor_width ? fmt::format(", factored through {}", *layer.factor_width) : "";
    table.add_row({layer.name, to_string(layer.shape) + through, std::to_string(layer.weights),
                   std::to_string(layer.zeros), format_percent(layer.sparsity())});
  }
  table.print();
}

}  // namespace

std::string describe(const PruneReport& report) {
  if (report.structure) {
    return fmt::format("Removed channels by {}: {} of the layers' weights, {} of multiplies",
                       name_of(report.method), format_percent(report.sparsity()),
                       format_percent(report.sparsity(Budget::kMultiplies)));
  }
  return fmt::format(
      "Pruned by {} in the pattern {}: {} of the chosen layers' weights, {} of multiplies",
      name_of(report.method), report.pattern.to_string(), format_percent(report.sparsity()),
      format_percent(report.sparsity(Budget::kMultiplies)));
}

Json to_json(const PruneReport& report, const PrunedFile& file) {
  Json layers = Json::array();
  for (const PruneReport::PrunedLayer& layer : report.layers) {
    layers.push_back({{"name", layer.name},
                      {"op", layer.op},
                      {"shape", layer.shape},
                      {"weights", layer.weights},
                      {"zeros", layer.zeros},
                      {"sparsity", layer.sparsity()},
                      {"multiplies", layer.multiplies},
                      {"factor_width", layer.factor_width ? Json(*layer.factor_width) : Json()}});
  }
  Json curve = Json::array();
  for (const PruneReport::CurvePoint& point : report.curve) {
    curve.push_back({{"step", point.step},
                     {"loss", point.loss},
                     {"rate", point.rate},
                     {"sparsity", point.sparsity}});
  }
  Json trials = Json::array();
  for (const auto& [sparsity, drop] : report.trials)
    trials.push_back({{"sparsity", sparsity}, {"drop", drop}});
  const Check& check = report.check;
  return {{"file", check.passed() ? Json(file.path) : Json()},
          {"rejected", file.rejected_path.empty() ? Json() : Json(file.rejected_path)},
          {"bytes_before", file.bytes_before},
          {"bytes", file.bytes},
          {"method", name_of(report.method)},
          {"pattern", report.structure ? "structured" : report.pattern.to_string()},
          {"sparsity", report.sparsity(report.structure ? Budget::kMultiplies : Budget::kWeights)},
          {"structure", to_json(report.structure)},
          {"multiplies_skipped", report.sparsity(Budget::kMultiplies)},
          {"held_out", check.held_out ? to_json(*check.held_out) : Json()},
          {"drop", check.points_lost() ? Json(*check.points_lost()) : Json()},
          {"within_budget", check.passed()},
          {"check", to_json(check)},
          {"rewrites", report.rewrites},
          {"layers", layers},
          {"steps", report.steps_taken},
          {"kept_step", report.kept_step ? Json(*report.kept_step) : Json()},
          {"curve", curve},
          {"trials", trials}};
}

void print_pruning(const PruneReport& report, const PrunedFile& file) {
  for (const std::string& rewrite : report.rewrites) print_line(rewrite);
  print_layers(report);
  print_line("\n" + describe(report));
  if (report.kept_step == 0) {
    print_line(fmt::format("None of {} steps of fine-tuning did better, so its start is kept",
                           report.steps_taken));
  }
  if (report.check.passed()) {
    print_line(fmt::format("{}: {} (was {})", file.path, format_bytes(file.bytes),
                           format_bytes(file.bytes_before)));
  }
  print_line();
  print_check(report.check, "the model before pruning");
}

}  // namespace pare
