#include "tools/report/scores.h"

namespace pare {

Json to_json(const Scores& scores) {
  const auto share = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  Json json = {{"samples", scores.samples},
               {"top1", share(scores.top1)},
               {"reference_top1", share(scores.reference_top1)},
               {"agreement", share(scores.agreement)},
               {"relative_error", share(scores.relative_error)}};
  if (const std::optional<TaskScore> score = scores.task_score()) {
    const std::string key = name_of(score->metric);
    json[key] = score->value;
    json["reference_" + key] = share(score->baseline);
    for (const TaskScore& one : scores.task_scores)
      json["by_output"].push_back({{"output", one.output}, {key, one.value}});
  }
  return json;
}

std::string label_of(Metric metric) { return name_of(measure_of(metric)); }

std::string format_score(Metric metric, double value) {
  if (metric == Metric::kPsnr) return fmt::format("{:.2f} dB", value);
  return metric == Metric::kCosine || metric == Metric::kR2 ? fmt::format("{:.4f}", value)
                                                            : format_percent(value);
}

void print_scores(const Scores& scores, const std::string& reference) {
  const auto print = [](const char* name, std::optional<double> share, const std::string& note) {
    if (share) print_line(fmt::format("{:<14}{:>7}{}", name, format_percent(*share), note));
  };
  print_line(fmt::format("{:<14}{:>7}", "samples", scores.samples));
  print("top-1", scores.top1,
        scores.reference_top1
            ? fmt::format("  ({} for {})", format_percent(*scores.reference_top1), reference)
            : "");
  if (const std::optional<TaskScore> score = scores.task_score()) {
    const auto& [metric, output, value, baseline] = *score;
    print_line(fmt::format(
        "{:<14}{:>7}{}", label_of(metric), format_score(metric, value),
        baseline ? fmt::format("  ({} for {})", format_score(metric, *baseline), reference) : ""));
  }
  print("agreement", scores.agreement, "  with " + reference);
  print("output error", scores.relative_error, "  of the outputs' root mean square");
}

Json to_json(const std::vector<Judgement>& outputs) {
  Json list = Json::array();
  for (const auto& [loss, limit, outcome] : outputs) {
    list.push_back({{"output", loss.name},
                    {"part", loss.part.empty() ? Json() : Json(loss.part)},
                    {"measure", name_of(loss.measure)},
                    {"points_lost", loss.estimate.points},
                    {"at_most", loss.estimate.at_most},
                    {"limit", limit},
                    {"passed", outcome == Judgement::Outcome::kWithin}});
  }
  return list;
}

Json to_json(const Check& check) {
  if (check.basis.empty()) return nullptr;
  return {{"passed", check.passed()},
          {"basis", check.basis},
          {"failure", check.failure ? Json(*check.failure) : Json()},
          {"outputs", to_json(check.outputs)}};
}

void print_losses(const std::vector<Judgement>& outputs) {
  Table table({"output", "measure", "points lost", "at most (95%)", "limit"});
  for (const auto& [loss, limit, outcome] : outputs) {
    table.add_row({loss.part.empty() ? loss.name : loss.name + ", " + loss.part,
                   name_of(loss.measure), fmt::format("{:.2f}", loss.estimate.points),
                   fmt::format("{:.2f}", loss.estimate.at_most), fmt::format("{:g}", limit)});
  }
  table.print();
}

void print_check(const Check& check, const std::string& reference) {
  if (check.basis.empty()) return print_line("The loss was not measured, as any is accepted.");
  print_line(fmt::format("On {}:", check.basis));
  if (check.held_out) print_scores(*check.held_out, reference);
  print_losses(check.outputs);
  if (!check.held_out)
    print_line(
        "Seeded inputs show only a ruined model. Accuracy takes five or more samples in --data.");
}

}  // namespace pare
