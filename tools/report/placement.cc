#include "tools/report/placement.h"

#include "runtime/base/log.h"
#include "runtime/base/text.h"

namespace pare {

Placement Placement::of(Interpreter& interpreter, const std::string& backend) {
  const Subgraph& graph = interpreter.model().main();
  Placement placement;
  for (const NodeReport& report : interpreter.placement()) {
    ++placement.counts[report.backend];
    if (backend == "auto" ? report.backend == "reference" : report.backend != backend) {
      placement.fallbacks.push_back(fmt::format("{} runs on {} ({})",
                                                graph.describe(graph.nodes[report.node]),
                                                report.backend, join(report.refusals, "; ")));
    }
  }
  for (const auto& delegate : interpreter.options().delegates) {
    if (!delegate->device().empty()) placement.devices[delegate->name()] = delegate->device();
    placement.emulated = placement.emulated || delegate->is_emulated();
  }
  return placement;
}

void Placement::merge(const Placement& other) {
  for (const auto& [backend, count] : other.counts) counts[backend] += count;
  fallbacks.insert(fallbacks.end(), other.fallbacks.begin(), other.fallbacks.end());
  devices.insert(other.devices.begin(), other.devices.end());
  emulated = emulated || other.emulated;
}

std::string Placement::summary() const {
  std::vector<std::string> parts;
  for (const auto& [backend, count] : counts) parts.push_back(fmt::format("{} {}", backend, count));
  return parts.empty() ? "none" : join(parts);
}

void Placement::add_to(Json& result) const {
  result["backends"] = counts;
  result["devices"] = devices;
  result["emulated"] = emulated;
}

bool Placement::report(bool strict) const {
  constexpr size_t kMostListed = 5;
  for (const auto& [backend, device] : devices) log_info("{} runs on the {}", backend, device);
  log_info("nodes by backend: {}", summary());
  if (fallbacks.empty()) return true;
  const std::string list = join(fallbacks, "\n  ", kMostListed);
  if (strict) {
    log_warning("--strict forbids fallbacks, but:\n  {}", list);
  } else {
    log_info("fallbacks:\n  {}", list);
  }
  return !strict;
}

}  // namespace pare
