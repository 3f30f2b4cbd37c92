#include "quantizer/range_search.h"

#include <cmath>
#include <functional>

namespace pare {
namespace {

// Draws in one end at a time, for as long as `error` finds a better place for it.
Range shrink(const Range& full, const std::function<double(const Range&)>& error) {
  constexpr int kTries = 24;
  constexpr float kFactor = 0.92F;
  Range best = full;
  double least = error(best);
  for (float Range::*end : {&Range::max, &Range::min, &Range::max}) {
    Range trial = best;
    trial.*end = full.*end;
    for (int i = 0; i < kTries && trial.*end != 0; ++i) {
      trial.*end *= kFactor;
      const double found = error(trial);
      if (found > 2 * least) break;
      if (found < least) std::tie(best, least) = std::pair(trial, found);
    }
  }
  return best;
}

// The expected squared error of a value: zero is exact, and the rest are clipped or rounded.
double squared_error(float value, const Range& range, double step) {
  const double clipped = value - std::clamp(value, range.min, range.max);
  return value == 0 ? 0 : clipped * clipped + step * step / 12;
}

Range clipped_range(const TensorStatistics& seen) {
  Range full = seen.range();
  if (seen.histogram.empty()) return full;
  full.include(0);
  std::vector<std::pair<float, uint32_t>> bins;
  for (size_t bin = 0; bin < seen.histogram.size(); ++bin) {
    const float centre = TensorStatistics::bin_centre(bin);
    if (seen.histogram[bin] > 0 && std::isnormal(centre))
      bins.emplace_back(std::clamp(centre, full.min, full.max), seen.histogram[bin]);
  }
  return shrink(full, [&](const Range& range) {
    const double step = range.width() / Grid::kSteps;
    double sum = 0;
    for (const auto& [value, count] : bins) sum += count * squared_error(value, range, step);
    return sum;
  });
}

std::vector<float> softmax_rows(std::vector<float> rows, size_t width, float beta) {
  for (size_t start = 0; start < rows.size(); start += width) {
    const std::span row(&rows[start], width);
    const float most = std::ranges::max(row);
    float sum = 0;
    for (float& value : row) sum += value = std::exp(beta * (value - most));
    for (float& value : row) value /= sum;
  }
  return rows;
}

// Very negative logits all give a probability of nothing, and steps spent on them cause ties at
// the top. Clipping is measured; rounding noise is predicted, since measuring it would be noisy.
Range logit_range(const TensorStatistics& seen, float beta) {
  const size_t width = seen.channels.size();
  const std::vector<float> exact = softmax_rows(seen.rows, width, beta);
  double sensitivity = 0;  // the squared norm of the softmax's Jacobian
  for (size_t start = 0; start < exact.size(); start += width) {
    const std::span row(&exact[start], width);
    double squares = 0;
    for (const double p : row) squares += p * p;
    for (const double p : row) sensitivity += p * p * (1 - 2 * p + squares);
  }
  Range full = seen.range();
  full.include(0);
  Range best = shrink(full, [&](const Range& range) {
    std::vector<float> logits = seen.rows;
    for (float& value : logits) value = std::clamp(value, range.min, range.max);
    const std::vector<float> clipped = softmax_rows(std::move(logits), width, beta);
    const double step = beta * range.width() / Grid::kSteps;
    double sum = sensitivity * step * step / 12;
    for (size_t i = 0; i < exact.size(); ++i) sum += std::pow(clipped[i] - exact[i], 2);
    return sum;
  });
  // The rows are only some of the samples, and others may be surer. Cutting off their winners is
  // worth the risk only if it gains a whole bit.
  if (2 * best.width() > full.max - best.min) best.max = full.max;
  return best;
}

}  // namespace

std::vector<Range> activation_ranges(const Subgraph& graph,
                                     const std::vector<TensorStatistics>& statistics, bool clip) {
  constexpr size_t kFewestRows = 64;
  const auto is_searchable = [&](TensorId id) {
    return std::isnormal(statistics[id].range().width()) &&
           std::ranges::count(graph.outputs, id) + std::ranges::count(graph.inputs, id) == 0;
  };
  std::vector<Range> ranges;
  for (TensorId id = 0; id < std::ssize(statistics); ++id)
    ranges.push_back(clip && is_searchable(id) ? clipped_range(statistics[id])
                                               : statistics[id].range());

  const std::vector<NodeId> producers = graph.producers();
  const std::vector<std::vector<NodeId>> consumers = graph.consumers();
  for (const Node& node : graph.nodes) {
    if (node.op != Op::SOFTMAX) continue;
    TensorId id = node.inputs[0];
    const TensorStatistics& seen = statistics[id];
    if (!is_searchable(id) || seen.channels.size() < 2 ||
        seen.rows.size() < kFewestRows * seen.channels.size()) {
      continue;
    }
    const Range range = logit_range(seen, node.options.as<fb::SoftmaxOptions>().beta());
    while (is_searchable(id) && consumers[id].size() == 1) {
      ranges[id] = range;
      const Node& producer = graph.nodes[producers[id]];
      if (producer.op != Op::RESHAPE && producer.op != Op::SQUEEZE) break;
      id = producer.inputs[0];
    }
  }
  return ranges;
}

std::vector<Range> ranges_with_room(const std::vector<TensorStatistics>& statistics) {
  // The step is then rounded up to a power of two, which leaves more.
  constexpr float kRoom = 1.5F;
  std::vector<Range> ranges;
  for (const TensorStatistics& seen : statistics)
    ranges.push_back({kRoom * seen.range().min, kRoom * seen.range().max});
  return ranges;
}

Range weight_limit(const RealLayer& layer, const Matrix& importance, const LayerFormat& format) {
  const std::vector<float>& weights = layer.weights.values;
  Range full = Range::of(weights);
  full.include(0);
  const bool centred = format.is_centred(weights);
  const auto as_stored = [&](const Range& range) {
    return centred ? Range{-range.max, range.max} : range;
  };
  if (centred) full = {0, full.peak()};
  return as_stored(shrink(full, [&](const Range& trial) {
    const Range range = as_stored(trial);
    const double step = range.width() / Grid::kSteps;
    double sum = 0;
    for (size_t i = 0; i < weights.size(); ++i)
      sum += importance.values[i] * squared_error(weights[i], range, step);
    return sum;
  }));
}

}  // namespace pare
