#include "tools/report/quantize_report.h"

#include <set>

#include "tools/report/model_summary.h"
#include "tools/report/scores.h"

namespace pare {
namespace {

std::string format_error(double share) { return fmt::format("{:.2f}%", 100 * share); }

void print_steps(const QuantizeReport& report) {
  if (report.calibration_samples == 0) return;
  print_line(fmt::format("Calibrated on {} samples; {} dead channels removed.",
                         report.calibration_samples, report.dead_channels));
  if (report.smoothed_tensors > 0)
    print_line(fmt::format("Smoothed the channels of {} tensors.", report.smoothed_tensors));
  for (const Trial& trial : report.trials) {
    print_line(fmt::format("Tried {}: error {} without, {} with; {}.", trial.step,
                           format_error(trial.error_without), format_error(trial.error_with),
                           trial.taken ? "used" : "not used"));
  }
  if (const std::optional<FineTuning>& tuning = report.fine_tuning) {
    print_line(fmt::format("Tried fine-tuning: {:.2f} points lost without, {:.2f} with; {}.",
                           tuning->before.points_lost(), tuning->after.points_lost(),
                           tuning->kept ? "used" : "not used"));
  }
}

// Many nodes with one reason share a row.
void print_exceptions(const std::vector<TypeFallback>& exceptions, size_t most) {
  if (exceptions.empty()) return;
  std::map<std::string, size_t> counts;
  for (const TypeFallback& node : exceptions) ++counts[node.reason];
  Table table({"node", "op", "runs in", "because"});
  std::set<std::string> summed_up;
  for (const TypeFallback& node : exceptions) {
    if (counts[node.reason] <= most) {
      table.add_row({node.node, node.op, name_of(node.type), node.reason});
    } else if (summed_up.insert(node.reason).second) {
      table.add_row({fmt::format("each of {} nodes", counts[node.reason]), "", name_of(node.type),
                     node.reason});
    }
  }
  print_line();
  table.print();
}

// How many layers and weights have each recipe.
void print_recipes(const ModelSummary& summary) {
  std::map<std::pair<std::string, std::string>, std::pair<int, int64_t>> counts;
  for (const ModelSummary::WeightedLayer& layer : summary.layers) {
    auto& [layers, weights] = counts[{layer.activations, layer.describe_storage()}];
    ++layers;
    weights += layer.weights;
  }
  if (counts.size() < 2) return;
  Table table({"activations", "weights", "layers", "share of weights"});
  for (const auto& [recipe, count] : counts) {
    table.add_row({recipe.first, recipe.second, std::to_string(count.first),
                   format_percent(share_of(count.second, summary.weights()))});
  }
  print_line();
  table.print();
}

void print_layers(const std::vector<LayerError>& layers, size_t most) {
  if (layers.empty()) return;
  const bool measured = layers[0].total.has_value();
  Table table({"layer, worst first", "op", measured ? "own error" : "weight error",
               measured ? "total error" : ""});
  for (const LayerError& layer : std::span(layers).first(std::min(most, layers.size())))
    table.add_row({layer.name, layer.op, format_error(layer.own),
                   layer.total ? format_error(*layer.total) : ""});
  print_line();
  table.print();
  if (layers.size() > most)
    print_line(fmt::format("and {} more; --all-layers lists them", layers.size() - most));
}

}  // namespace

Json to_json(const QuantizeResult& result) {
  const QuantizeReport& report = result.report;
  Json json = to_json(report.check.held_out.value_or(Scores{}));
  json["within_budget"] = report.check.passed();
  json["check"] = to_json(report.check);
  json.update(ends_to_json(result.model.main()));
  json["calibration_samples"] = report.calibration_samples;
  json["dead_channels"] = report.dead_channels;
  json["copied_channels"] = report.copied_channels;
  json["split_layers"] = report.split_layers;
  json["equalized_pairs"] = report.equalized_pairs;
  json["smoothed_tensors"] = report.smoothed_tensors;
  json["recipes"] = ModelSummary::of(result.model).to_json()["layers"];
  json["searched_ranges"] = report.searched_ranges;
  json["fine_tuning"] = nullptr;
  if (const std::optional<FineTuning>& tuning = report.fine_tuning)
    json["fine_tuning"] = {{"before", to_json(tuning->before)},
                           {"after", to_json(tuning->after)},
                           {"kept", tuning->kept}};
  json["warnings"] = report.warnings;
  for (const char* list : {"trials", "exceptions", "layers"}) json[list] = Json::array();
  for (const Trial& trial : report.trials) {
    json["trials"].push_back({{"step", trial.step},
                              {"error_without", trial.error_without},
                              {"error_with", trial.error_with},
                              {"taken", trial.taken}});
  }
  for (const TypeFallback& node : report.exceptions) {
    json["exceptions"].push_back({{"name", node.node},
                                  {"op", node.op},
                                  {"type", name_of(node.type)},
                                  {"reason", node.reason}});
  }
  for (const LayerError& layer : report.layers) {
    json["layers"].push_back({{"name", layer.name},
                              {"op", layer.op},
                              {"own_error", layer.own},
                              {"total_error", layer.total ? Json(*layer.total) : Json()}});
  }
  return json;
}

void print_report(const QuantizeResult& result, size_t most_layers) {
  print_signatures(result.model);
  print_steps(result.report);
  print_recipes(ModelSummary::of(result.model));
  print_exceptions(result.report.exceptions, most_layers);
  print_layers(result.report.layers, most_layers);
  print_line();
  print_check(result.report.check, "the float model");
}

}  // namespace pare
