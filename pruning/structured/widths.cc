#include "pruning/structured/widths.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/multiplies.h"

namespace pare {
namespace {

std::map<int32_t, double> shares_of(const std::optional<ChannelAxis>& axis) {
  std::map<int32_t, double> shares;
  if (!axis) return shares;
  for (const Channel& channel : axis->channels) {
    if (channel.group != Channel::kPinned)
      shares[channel.group] += 1 / static_cast<double>(axis->channels.size());
  }
  return shares;
}

// Kernels work on whole vectors of channels, so a count between two multiples gains little.
int32_t step_of(int32_t size) {
  constexpr int32_t kWidestVector = 16;
  constexpr int32_t kFewestSteps = 8;
  int32_t step = kWidestVector;
  while (step > 1 && step * kFewestSteps > size) step /= 2;
  return step;
}

}  // namespace

int64_t total_multiplies(const Model& model) {
  int64_t sum = 0;
  for (const Subgraph& graph : model.subgraphs) {
    for (const Node& node : graph.nodes) sum += multiplies_of(graph, node);
  }
  return sum;
}

WidthPlanner::WidthPlanner(const Model& model, const std::vector<PrunableLayer>& layers,
                           const ChannelMap& map)
    : map_(map) {
  const Subgraph& graph = model.main();
  int64_t elsewhere = total_multiplies(model);
  for (const Node& node : graph.nodes) {
    const int64_t multiplies = multiplies_of(graph, node);
    if (multiplies == 0) continue;
    elsewhere -= multiplies;
    const bool mixes_channels = node.op == Op::CONV_2D || node.op == Op::FULLY_CONNECTED;
    work_.push_back({static_cast<double>(multiplies), shares_of(map.activations[node.outputs[0]]),
                     mixes_channels ? shares_of(map.activations[node.inputs[0]]) : Shares()});
  }
  work_.push_back({static_cast<double>(elsewhere)});
  for (const ChannelGroup& group : map.groups) {
    sizes_.push_back(group.size);
    std::vector<Shares>& outputs = readers_outputs_.emplace_back();
    for (const ChannelReader& reader : group.readers)
      outputs.push_back(
          shares_of(map.activations[layers[reader.layer].first_node(model).outputs[0]]));
  }
}

// The count itself if the group cannot be narrower without going altogether.
int32_t WidthPlanner::narrower(size_t group, int32_t count) const {
  const int32_t step = step_of(sizes_[group]);
  return count <= step || map_.groups[group].readers.empty() ? count : (count - 1) / step * step;
}

double WidthPlanner::remaining_share(const Shares& shares,
                                     const std::vector<int32_t>& counts) const {
  double remaining = 1;
  for (const auto& [group, share] : shares)
    remaining -= share * (sizes_[group] - counts[group]) / sizes_[group];
  return remaining;
}

double WidthPlanner::multiplies_with(std::vector<int32_t> counts) const {
  // What only a branch that is gone has read goes with it.
  constexpr double kNothing = 1e-9;
  for (auto group = std::ssize(counts) - 1; group >= 0; --group) {
    const std::vector<Shares>& readers = readers_outputs_[group];
    const auto is_gone = [&](const Shares& outputs) {
      return remaining_share(outputs, counts) < kNothing;
    };
    if (!readers.empty() && std::ranges::all_of(readers, is_gone)) counts[group] = 0;
  }
  double sum = 0;
  for (const Work& work : work_)
    sum += work.multiplies * remaining_share(work.outputs, counts) *
           remaining_share(work.inputs, counts);
  return sum;
}

double WidthPlanner::most_removable() const {
  std::vector<int32_t> counts = sizes_;
  for (size_t group = 0; group < counts.size(); ++group) {
    while (narrower(group, counts[group]) < counts[group])
      counts[group] = narrower(group, counts[group]);
  }
  const double all = multiplies_with(sizes_);
  return all > 0 ? 1 - multiplies_with(counts) / all : 0;
}

std::vector<int32_t> WidthPlanner::plan(double share,
                                        const std::vector<std::vector<double>>& losses) const {
  std::vector<int32_t> counts = sizes_;
  const double goal = (1 - share) * multiplies_with(sizes_);
  while (true) {
    const double present = multiplies_with(counts);
    if (present <= goal) return counts;
    std::vector<int32_t> best = counts;
    double lowest_price = INFINITY;
    const auto consider = [&](size_t group, int32_t count) {
      if (count == counts[group]) return;
      std::vector<int32_t> moved = counts;
      moved[group] = count;
      const double saved = present - std::max(multiplies_with(moved), goal);
      const double price = (losses[group][count] - losses[group][counts[group]]) / saved;
      if (saved <= 0 || !(price < lowest_price)) return;
      lowest_price = price;
      best = std::move(moved);
    };
    for (size_t group = 0; group < counts.size(); ++group) {
      consider(group, narrower(group, counts[group]));
      if (map_.groups[group].is_residual_branch) consider(group, 0);
    }
    if (best == counts) return counts;
    counts = std::move(best);
  }
}

}  // namespace pare
