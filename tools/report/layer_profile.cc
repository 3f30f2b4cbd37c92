#include "tools/report/layer_profile.h"

#include "runtime/base/text.h"

namespace pare {
namespace {

// Why the node did not run sparse, or did not run on the backend that was asked first.
std::string remarks_on(const NodeReport& report) {
  std::vector<std::string> remarks = report.refusals;
  if (!report.why_dense.empty()) remarks.push_back("not sparse: " + report.why_dense);
  return join(remarks, "; ");
}

void keep_least(std::vector<NodeReport>& least, const std::vector<NodeReport>& reports) {
  // A model with state may take another branch on each run.
  const auto place = [](const NodeReport& report) {
    return std::pair(report.subgraph, report.node);
  };
  if (!std::ranges::equal(least, reports, {}, place, place)) return;
  for (size_t i = 0; i < least.size(); ++i) {
    least[i].milliseconds = std::min(least[i].milliseconds, reports[i].milliseconds);
    keep_least(least[i].called, reports[i].called);
  }
}

std::vector<NodeReport> least_own_times(Interpreter& interpreter, int runs) {
  std::vector<NodeReport> least = interpreter.profile();
  for (int run = 1; run < runs; ++run) keep_least(least, interpreter.profile());
  return least;
}

}  // namespace

std::vector<NodeReport> least_times(Interpreter& interpreter, int runs) {
  std::vector<NodeReport> least = least_own_times(interpreter, runs);
  for (NodeReport& report : least) {
    for (const NodeReport& inner : report.called) report.milliseconds += inner.milliseconds;
  }
  return least;
}

LayerProfile::LayerProfile(Interpreter& interpreter, int runs, bool timed) : timed_(timed) {
  const auto add = [&](const NodeReport& report) {
    const Subgraph& graph = interpreter.model().subgraphs[report.subgraph];
    const Node& node = graph.nodes[report.node];
    layers_.push_back({graph.name_of(node), op_name(node), report});
  };
  for (const NodeReport& report : least_own_times(interpreter, runs)) {
    add(report);
    std::ranges::for_each(report.called, add);
  }
}

std::map<std::string, int64_t> LayerProfile::counters() const {
  std::map<std::string, int64_t> totals;
  for (const TimedLayer& layer : layers_) {
    for (const auto& [name, count] : layer.report.counters) totals[name] += count;
  }
  return totals;
}

Json LayerProfile::to_json() const {
  Json list = Json::array();
  for (const auto& [name, op, report] : layers_) {
    list.push_back({{"name", name},
                    {"op", op},
                    {"subgraph", report.subgraph},
                    {"backend", report.backend},
                    {"kernel", report.kernel},
                    {"step", report.step},
                    {"ms", timed_ ? Json(report.milliseconds) : Json()},
                    {"counters", report.counters},
                    {"why_dense", report.why_dense},
                    {"refusals", report.refusals}});
  }
  return list;
}

void LayerProfile::print() const {
  const std::map<std::string, int64_t> totals = counters();
  std::vector<std::string> headings = {"#", "layer", "op", "backend", "kernel"};
  if (timed_) headings.emplace_back("ms");
  for (const auto& [name, total] : totals) headings.push_back(name);
  Table table(headings);
  std::map<std::string, std::vector<std::string>> remarks;
  double milliseconds = 0;
  for (size_t i = 0; i < layers_.size(); ++i) {
    const auto& [name, op, report] = layers_[i];
    std::vector<std::string> row = {std::to_string(i), name,
                                    (report.subgraph == 0 ? "" : "  ") + op, report.backend,
                                    report.kernel};
    if (timed_) row.push_back(fmt::format("{:.3f}", report.milliseconds));
    for (const auto& [counter, total] : totals) {
      const auto found = report.counters.find(counter);
      row.push_back(found == report.counters.end() ? "" : std::to_string(found->second));
    }
    table.add_row(std::move(row));
    milliseconds += report.milliseconds;
    if (const std::string remark = remarks_on(report); !remark.empty())
      remarks[remark].push_back(std::to_string(i));
  }
  std::vector<std::string> sums = {"", "total", "", "", ""};
  if (timed_) sums.push_back(fmt::format("{:.3f}", milliseconds));
  for (const auto& [name, total] : totals) sums.push_back(std::to_string(total));
  table.add_row(std::move(sums));
  table.print();
  for (const auto& [remark, numbers] : remarks)
    print_line(fmt::format("# {}: {}", join(numbers), remark));
}

}  // namespace pare
