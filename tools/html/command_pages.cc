#include "tools/html/command_pages.h"

#include <fmt/format.h>

#include <filesystem>

#include "converter/pipeline/pipeline.h"
#include "runtime/base/text.h"
#include "tools/html/chart.h"
#include "tools/html/worst_samples.h"
#include "tools/report/model_summary.h"
#include "tools/report/scores.h"
#include "tools/verify/divergence.h"
#include "training/data/plain_text.h"

namespace pare {
namespace {

using Rows = std::vector<std::vector<Page::Cell>>;

// A message about the source at `path`. It may also name other files, such as a checkpoint's.
std::string without_folders(const std::string& message, const std::string& path) {
  std::vector<std::string> words = split(replaced(message, path, file_name(path)), ' ');
  for (std::string& word : words) {
    const size_t start = word.find_first_not_of("'(");
    const size_t slash = word.rfind('/');
    if (slash == std::string::npos) continue;
    // Tensors have slashes in their names too.
    if (std::error_code ignored;
        std::filesystem::is_directory(word.substr(start, slash - start), ignored))
      word.erase(start, slash + 1 - start);
  }
  return join(words, " ");
}

// `other` words the second value, as in "was".
std::vector<Page::Figure> figures_of(const ModelFile& file, const ModelFile* baseline_file,
                                     const std::optional<Scores>& scores,
                                     const std::string& other) {
  using Format = std::string (*)(const ModelFile&);
  const auto figure = [&](const char* label, Format format, const char* note) {
    return Page::Figure{label, format(file), baseline_file ? other + format(*baseline_file) : note};
  };
  std::vector<Page::Figure> figures = {
      figure(
          "Size", [](const ModelFile& one) { return format_bytes(one.bytes); }, ""),
      figure(
          "Zeros",
          [](const ModelFile& one) {
            return format_percent(ModelSummary::of(one.model).sparsity());
          },
          "of all weights"),
      figure(
          "Multiplies",
          [](const ModelFile& one) {
            return fmt::format("{}", fmt::group_digits(ModelSummary::of(one.model).multiplies()));
          },
          "")};
  if (!scores) return figures;
  const std::string samples = fmt::format("on {} samples", scores->samples);
  if (scores->top1) {
    const std::optional<double>& reference = scores->reference_top1;
    figures.push_back({"Top-1", format_percent(*scores->top1),
                       reference ? other + format_percent(*reference) : samples});
  }
  if (const std::optional<TaskScore> score = scores->task_score()) {
    const auto& [metric, output, value, baseline] = *score;
    figures.push_back({label_of(metric), format_score(metric, value),
                       baseline ? other + format_score(metric, *baseline) : samples});
  }
  if (scores->agreement)
    figures.push_back({"Agreement", format_percent(*scores->agreement), samples});
  if (scores->relative_error)
    figures.push_back({"Output error", format_percent(*scores->relative_error), samples});
  return figures;
}

template <typename Point, typename Height>
std::string curve_of(const std::string& title, const std::vector<Point>& curve, Height height) {
  std::vector<ChartPoint> points;
  for (const Point& point : curve)
    points.push_back({static_cast<double>(point.step), std::invoke(height, point)});
  return draw_chart(title, "step", points);
}

void add_losses(Page& page, const std::vector<Judgement>& outputs) {
  if (outputs.empty()) return;
  Rows rows;
  for (const auto& [loss, limit, outcome] : outputs) {
    rows.push_back({{loss.part.empty() ? loss.name : loss.name + ", " + loss.part},
                    {name_of(loss.measure)},
                    {fmt::format("{:.2f}", loss.estimate.points), loss.estimate.points / limit},
                    {fmt::format("{:.2f}", loss.estimate.at_most)},
                    {fmt::format("{:g}", limit)}});
  }
  page.add_heading("Loss by output");
  page.add_table({"Output", "Measure", "Points lost", "At most (95%)", "Limit"}, rows);
}

}  // namespace

Page changed_page(const std::string& verb, const ModelFile& before, const ModelFile& after,
                  const Check& check) {
  const std::string outcome = check.passed() ? verb : "Over budget, so not written:";
  Page page(outcome + " " + file_name(after.path),
            fmt::format("From {}. {}", file_name(before.path),
                        check.basis.empty() ? "The loss was not measured."
                                            : "Checked on " + check.basis + "."));
  page.add_figures(figures_of(after, &before, check.held_out, "was "));
  add_losses(page, check.outputs);
  if (check.held_out)
    add_worst_samples(page, after.model, &before.model, check.samples, *check.held_out);
  return page;
}

ModelFile ModelFile::loaded(const std::string& path, const Model& model) {
  return {path, model, tflite_bytes(path, model)};
}

Page prune_page(const ModelFile& before, const ModelFile& after, const PruneReport& report,
                const std::vector<Array>& inputs) {
  Page page = changed_page("Pruned", before, after, report.check);
  page.add_text(describe(report));
  if (!report.curve.empty()) {
    page.add_heading("Fine-tuning");
    const auto percent = [](const PruneReport::CurvePoint& point) { return 100 * point.sparsity; };
    page.add_pictures({curve_of("Sparsity, %", report.curve, percent),
                       curve_of("Loss", report.curve, &TrainingPoint::loss),
                       curve_of("Learning rate", report.curve, &TrainingPoint::rate)});
  }
  if (!report.trials.empty()) {
    std::vector<ChartPoint> points;
    for (const auto& [sparsity, drop] : report.trials) points.push_back({100 * sparsity, drop});
    page.add_heading("Search");
    page.add_pictures({draw_chart("Points lost", "sparsity, %", points)});
  }
  const NodePlaces places = NodePlaces::measure(after.model, {});
  std::vector<ErrorColumn> errors;
  if (places.timed)
    errors.push_back({"Change, one input", layer_errors({after.model}, {before.model}, inputs)});
  add_model_sections(page, after.model, places, errors);
  return page;
}

Page quantize_page(const ModelFile& before, const ModelFile& after, const QuantizeReport& report,
                   const NodePlaces& places) {
  Page page = changed_page("Quantized", before, after, report.check);
  for (const std::string& warning : report.warnings) page.add_text("Warning: " + warning);
  if (const std::optional<FineTuning>& tuning = report.fine_tuning) {
    page.add_heading(tuning->kept ? "Fine-tuning" : "Fine-tuning, which did not help");
    page.add_pictures({curve_of("Loss", tuning->curve, &TrainingPoint::loss),
                       curve_of("Learning rate", tuning->curve, &TrainingPoint::rate)});
  }
  ErrorColumn own{report.calibration_samples > 0 ? "Own error" : "Weight error"};
  ErrorColumn total{"Total error"};
  for (const LayerError& layer : report.layers) {
    own.by_layer[layer.name] = layer.own;
    if (layer.total) total.by_layer[layer.name] = *layer.total;
  }
  std::vector<ErrorColumn> errors = {own, total};
  std::erase_if(errors, [](const ErrorColumn& column) { return column.by_layer.empty(); });
  add_model_sections(page, after.model, places, errors);
  return page;
}

Page verify_page(const ModelFile& file, const BackendChoice& backend, const Verdict& verdict) {
  std::string meaning(meaning_of(verdict.counterpart));
  std::ranges::replace(meaning, '\n', ' ');
  Page page((verdict.checks.all_passed() ? "Passed: " : "Failed: ") + file_name(file.path),
            meaning);
  page.add_figures(
      figures_of(file, verdict.other ? &*verdict.other : nullptr, verdict.scores, "against "));
  page.add_heading("Checks");
  Rows rows;
  for (const auto& [name, passed, detail] : verdict.checks.all()) {
    rows.push_back({{name},
                    {.text = passed ? "pass" : "FAIL", .dot = passed ? "#2f9e63" : "#e5484d"},
                    {detail}});
  }
  page.add_table({"Check", "Result", "Measured"}, rows);
  if (const std::optional<Divergence>& first = verdict.comparison.divergence)
    page.add_text(first->describe());
  page.add_heading("Outputs");
  rows.clear();
  for (const Difference& output : verdict.comparison.outputs) {
    rows.emplace_back();
    for (const std::string& text : cells_of(output)) rows.back().push_back({text});
  }
  page.add_table({"Output", "Max error", "RMS error", "Agreement"}, rows);
  add_losses(page, verdict.comparison.losses);
  if (verdict.scores)
    add_worst_samples(page, file.model, verdict.other ? &verdict.other->model : nullptr,
                      verdict.samples, *verdict.scores);
  std::vector<ErrorColumn> errors;
  if (!verdict.layer_errors.empty()) errors.push_back({"Error, worst input", verdict.layer_errors});
  add_model_sections(page, file.model, NodePlaces::measure(file.model, backend), errors);
  return page;
}

Page eval_page(const ModelFile& file, const std::optional<ModelFile>& other, const Samples& samples,
               const Scores& scores, const std::vector<Judgement>& losses) {
  Page page(file_name(file.path), fmt::format("On {}{}.", count_of(samples.size(), "sample"),
                                              other ? ", against " + file_name(other->path) : ""));
  page.add_figures(figures_of(file, other ? &*other : nullptr, scores, "against "));
  add_losses(page, losses);
  add_worst_samples(page, file.model, other ? &other->model : nullptr, samples, scores);
  return page;
}

Page inspect_page(const ModelFile& file, const NodePlaces& places) {
  Page page(file_name(file.path), file.model.description);
  const ModelSummary summary = ModelSummary::of(file.model);
  std::vector<Page::Figure> figures = figures_of(file, {}, {}, "");
  figures.push_back({"Weights", fmt::format("{}", fmt::group_digits(summary.weights()))});
  page.add_figures(figures);
  add_model_sections(page, file.model, places);
  return page;
}

Page survey_page(const std::string& path, const Survey& survey, const std::string& problem) {
  Page page(file_name(path),
            "It does not convert with these flags. " + without_folders(problem, path));
  Rows rows;
  for (const auto& [op, count] : survey.op_counts) {
    const auto nodes = survey.unsupported.find(op);
    rows.push_back({{op},
                    {std::to_string(count)},
                    {nodes == survey.unsupported.end() ? "" : join(nodes->second, ", ", 10)}});
  }
  page.add_table({"Op", "Count", "Cannot be converted"}, rows);
  return page;
}

NodePlaces places_on(const Model& model, const Target* target) {
  if (!target || !target->delegate)
    return NodePlaces::measure(model, {target ? target->name : "auto"});
  const DelegateRules& rules = *target->delegate;
  NodePlaces places = NodePlaces::unmeasured(
      model, "CPU",
      fmt::format("Backends follow from the {} delegate's rules. Nothing was run.", rules.family));
  const std::set<NodeId> taken = Delegation::of(model.main(), rules).taken();
  for (NodeReport& report : places.nodes) {
    if (taken.contains(report.node)) report.backend = lowercase(rules.family);
  }
  return places;
}

}  // namespace pare
