#include "tools/html/model_sections.h"

#include "runtime/ops/constant_value.h"
#include "tools/html/graph_picture.h"
#include "tools/report/layer_profile.h"
#include "tools/report/model_summary.h"
#include "tools/report/placement.h"
#include "training/data/seeded_inputs.h"

namespace pare {
namespace {

// More would make a page that browsers struggle with.
constexpr size_t kMostNodes = 3000;
constexpr int kTimedRuns = 5;

std::string colour_of(const std::string& backend) {
  static const std::map<std::string, std::string> kColours = {
      {"simd", "#7fd6b0"}, {"xnnpack", "#8fbcf7"}, {"hexagon", "#cba8f5"}};
  const auto found = kColours.find(backend);
  return found == kColours.end() ? "#f7bd7f" : found->second;
}

Page::Cell error_cell(const ErrorColumn& column, const std::string& layer, double largest) {
  const auto found = column.by_layer.find(layer);
  if (found == column.by_layer.end()) return {};
  return {fmt::format("{:.3g}%", 100 * found->second), found->second / largest};
}

void add_layers(Page& page, const Model& model, std::span<const NodeReport> nodes, bool timed,
                const std::vector<ErrorColumn>& errors) {
  std::map<std::string, ModelSummary::WeightedLayer> weighted;
  for (const auto& layer : ModelSummary::of(model).layers) weighted.emplace(layer.name, layer);
  std::vector<std::string> headings = {"Layer", "Op", "Weights", "Zeros"};
  std::vector<double> largest;
  for (const ErrorColumn& column : errors) {
    headings.push_back(column.heading);
    largest.push_back(0);
    for (const auto& [name, error] : column.by_layer)
      largest.back() = std::max(largest.back(), error);
  }
  if (timed) headings.emplace_back("Time, ms");
  headings.emplace_back("Backend");
  double slowest = 0;
  for (const NodeReport& report : nodes) slowest = std::max(slowest, report.milliseconds);

  std::vector<std::vector<Page::Cell>> rows;
  for (const NodeReport& report : nodes) {
    const Node& node = model.main().nodes[report.node];
    const std::string name = model.main().name_of(node);
    std::vector<Page::Cell> row = {{name}, {op_name(node)}, {}, {}};
    if (const auto found = weighted.find(name); found != weighted.end()) {
      const ModelSummary::WeightedLayer& layer = found->second;
      row[2] = {fmt::format("{} {}, on {}", to_string(layer.shape), layer.describe_storage(),
                            layer.activations)};
      row[3] = {format_percent(layer.sparsity()), layer.sparsity()};
    }
    for (size_t i = 0; i < errors.size(); ++i)
      row.push_back(error_cell(errors[i], name, largest[i]));
    if (timed && report.milliseconds == 0) row.emplace_back();
    if (timed && report.milliseconds > 0)
      row.push_back({fmt::format("{:.3f}", report.milliseconds), report.milliseconds / slowest});
    row.push_back({.text = report.backend, .dot = colour_of(report.backend)});
    rows.push_back(std::move(row));
  }
  page.add_table(headings, rows);
}

void add_graph(Page& page, const Subgraph& graph, std::span<const NodeReport> nodes) {
  std::map<std::string, int> counts;
  std::vector<PaintedNode> painted;
  for (const NodeReport& report : nodes) {
    ++counts[report.backend];
    painted.push_back({report.node, colour_of(report.backend)});
  }
  std::vector<std::vector<Page::Cell>> legend;
  for (const auto& [backend, count] : counts)
    legend.push_back({{.text = backend, .dot = colour_of(backend)}, {std::to_string(count)}});
  page.add_table({"Backend", "Nodes"}, legend);
  page.add_text("Point at a node for its name.");
  page.add_pictures({draw_graph(graph, painted)});
}

}  // namespace

NodePlaces NodePlaces::measure(const Model& model, const BackendChoice& backend) try {
  Interpreter interpreter = make_interpreter(model, backend);
  if (Placement::of(interpreter, backend.name).emulated)
    return {interpreter.placement(), false, "The DSP was emulated, so nothing is timed."};
  run_fitted(interpreter, seeded_inputs(model, 0));
  return {least_times(interpreter, kTimedRuns), true,
          fmt::format("Times are the least of {} runs on this machine, with --threads {}. Nodes "
                      "that run as one step are charged to one of them.",
                      kTimedRuns, backend.threads)};
} catch (const Error& error) {
  return unmeasured(model, "not run", fmt::format("The model was not run: {}.", error.what()));
}

NodePlaces NodePlaces::unmeasured(const Model& model, const std::string& backend,
                                  std::string method) {
  NodePlaces places{.method = std::move(method)};
  const Constants constants(model.main());
  for (NodeId id = 0; id < std::ssize(model.main().nodes); ++id) {
    if (!constants.unpacks(model.main().nodes[id]))
      places.nodes.push_back({.node = id, .backend = backend});
  }
  return places;
}

void add_model_sections(Page& page, const Model& model, const NodePlaces& places,
                        const std::vector<ErrorColumn>& errors) {
  const auto shown = std::span(places.nodes).first(std::min(places.nodes.size(), kMostNodes));
  page.add_heading("Layers");
  page.add_text(places.method);
  if (shown.size() < places.nodes.size())
    page.add_text(fmt::format("These are the first {} of {}.", shown.size(), places.nodes.size()));
  add_layers(page, model, shown, places.timed, errors);
  page.add_heading("Graph");
  add_graph(page, model.main(), shown);
}

}  // namespace pare
