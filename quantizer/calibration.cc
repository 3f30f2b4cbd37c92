#include "quantizer/calibration.h"

#include <bit>
#include <cmath>
#include <map>

#include "quantizer/rules.h"
#include "runtime/api/backends.h"
#include "training/data/interpreter_pool.h"
#include "training/data/parallel.h"
#include "training/data/progress.h"

namespace pare {
namespace {

// A bin is the sign, the exponent and the four highest bits of the mantissa.
constexpr int kBinShift = 19;
constexpr size_t kBins = size_t{1} << (32 - kBinShift);
constexpr int64_t kBinnedPerSample = 4096;
constexpr size_t kMostRowValues = 1 << 18;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Running extremes of each column of rows that are long enough for vector loops.
class Extremes {
 public:
  void add(std::span<const float> values, size_t channels) {
    if (low_.empty()) {
      const size_t width = channels * ((63 + channels) / channels);
      low_.assign(width, kInfinity);
      high_.assign(width, -kInfinity);
    }
    float* __restrict low = low_.data();
    float* __restrict high = high_.data();
    int unordered = 0;
    for (size_t start = 0; start < values.size(); start += low_.size()) {
      const float* row = &values[start];
      for (size_t i = 0, size = std::min(low_.size(), values.size() - start); i < size; ++i) {
        low[i] = row[i] < low[i] ? row[i] : low[i];
        high[i] = row[i] > high[i] ? row[i] : high[i];
        unordered |= std::isnan(row[i]);
      }
    }
    has_nan_ |= unordered != 0;
  }

  bool has_nan() const { return has_nan_; }

  void merge_into(std::vector<Range>& channels) const {
    for (size_t i = 0; i < low_.size(); ++i)
      channels[i % channels.size()].include(has_nan_ ? Range{-kInfinity, kInfinity}
                                                     : Range{low_[i], high_[i]});
  }

 private:
  std::vector<float> low_;
  std::vector<float> high_;
  bool has_nan_ = false;
};

size_t channel_count(const Tensor& tensor) {
  return tensor.shape.empty() || tensor.signature().back() < 1 ? 1 : tensor.shape.back();
}

size_t bin_of(float value) { return std::bit_cast<uint32_t>(value) >> kBinShift; }

void add_counts(const std::vector<uint32_t>& counts, std::vector<uint32_t>& total) {
  total.resize(std::max(total.size(), counts.size()));
  for (size_t bin = 0; bin < counts.size(); ++bin) total[bin] += counts[bin];
}

// A node that looks for the greatest or the least value along an axis.
struct Contest {
  int axis;
  bool least_wins;

  static std::optional<Contest> of(const Subgraph& graph, const Node& node) {
    if (node.op == Op::SOFTMAX || node.op == Op::LOG_SOFTMAX) return Contest{-1, false};
    if (node.op != Op::ARG_MAX && node.op != Op::ARG_MIN) return {};
    const Tensor& axis = graph.tensors[node.inputs[1]];
    if (!axis.is_constant()) return {};
    return Contest{axis.values().to_vector<int32_t>().at(0), node.op == Op::ARG_MIN};
  }

  void add_winners(const Value& value, TensorStatistics& seen) const {
    if (value.rank() == 0 || value.size() == 0) return;
    const int along = normalize_axis(axis, value.rank());
    const int64_t length = value.shape[along];
    const int64_t step = element_count(value.shape, along + 1, value.rank());
    seen.winners.resize(kBins);
    seen.longest_row = std::max(seen.longest_row, length);
    for (int64_t row = 0; row < value.size() / length; ++row) {
      const float* first = value.as<float>() + row / step * length * step + row % step;
      Range range;
      for (int64_t i = 0; i < length; ++i) range.include(first[i * step]);
      ++seen.winners[bin_of(least_wins ? range.min : range.max)];
    }
  }
};

// One worker's share. The interpreter gives the tensors to observe as its outputs.
class Observer {
 public:
  explicit Observer(Interpreter& interpreter)
      : interpreter_(interpreter), tallies_(interpreter.outputs().size()) {
    const Model& model = interpreter.model();
    std::map<TensorId, Tally*> by_tensor;
    for (size_t i = 0; i < tallies_.size(); ++i) by_tensor[model.main().outputs[i]] = &tallies_[i];
    for (const Node& node : model.main().nodes) {
      if (!by_tensor.contains(node.input(0))) continue;
      Tally& tally = *by_tensor.at(node.input(0));
      tally.keeps_rows = tally.keeps_rows || node.op == Op::SOFTMAX;
      if (const auto contest = Contest::of(model.main(), node)) tally.contests.push_back(*contest);
    }
  }

  void observe(const std::vector<Array>& inputs) {
    const Subgraph& graph = interpreter_.model().main();
    interpreter_.resize_inputs(shapes_of(inputs));
    if (!streams(graph)) interpreter_.reset_variables();
    for (size_t i = 0; i < inputs.size(); ++i)
      interpreter_.set_input(i, fit_to_input(inputs[i], graph.tensors[graph.inputs[i]]));
    interpreter_.run();
    for (size_t i = 0; i < tallies_.size(); ++i) {
      const Value& value = *interpreter_.outputs()[i];
      tallies_[i].add({value.as<float>(), static_cast<size_t>(value.size())},
                      channel_count(graph.tensors[graph.outputs[i]]));
      for (const Contest& contest : tallies_[i].contests)
        contest.add_winners(value, tallies_[i].seen);
    }
  }

  void merge_into(std::vector<TensorStatistics>& all) const {
    const Subgraph& graph = interpreter_.model().main();
    for (size_t i = 0; i < tallies_.size(); ++i) {
      TensorStatistics seen = tallies_[i].seen;
      seen.channels.resize(channel_count(graph.tensors[graph.outputs[i]]));
      tallies_[i].extremes.merge_into(seen.channels);
      seen.has_nan = tallies_[i].extremes.has_nan();
      all[graph.outputs[i]].merge(seen);
    }
  }

 private:
  struct Tally {
    Extremes extremes;
    bool keeps_rows = false;
    std::vector<Contest> contests;
    // All but what `extremes` has.
    TensorStatistics seen;

    void add(std::span<const float> values, size_t channels) {
      constexpr size_t kRowsPerSample = 64;
      extremes.add(values, channels);
      // A prime stride goes through all channels and columns.
      constexpr size_t kStride = 7919;
      size_t at = seen.count;
      seen.histogram.resize(kBins);
      for (int64_t i = std::min(std::ssize(values), kBinnedPerSample); i > 0; --i) {
        at += kStride;
        if (at >= values.size()) at %= values.size();
        ++seen.histogram[bin_of(values[at])];
      }
      const size_t row_count = values.size() / channels;
      std::vector<float>& rows = seen.rows;
      for (size_t row = 0; keeps_rows && row < row_count && rows.size() < kMostRowValues;
           row += row_count / kRowsPerSample + 1) {
        rows.insert(rows.end(), &values[row * channels], &values[row * channels] + channels);
      }
      seen.count += static_cast<int64_t>(row_count);
    }
  };

  Interpreter& interpreter_;
  std::vector<Tally> tallies_;
};

}  // namespace

Range TensorStatistics::range() const {
  Range all;
  for (const Range& channel : channels) all.include(channel);
  return all;
}

void TensorStatistics::merge(const TensorStatistics& other) {
  channels.resize(std::max(channels.size(), other.channels.size()));
  for (size_t i = 0; i < other.channels.size(); ++i) channels[i].include(other.channels[i]);
  has_nan = has_nan || other.has_nan;
  count += other.count;
  add_counts(other.histogram, histogram);
  rows.insert(rows.end(), other.rows.begin(), other.rows.end());
  add_counts(other.winners, winners);
  longest_row = std::max(longest_row, other.longest_row);
}

void TensorStatistics::merge_unseen(const TensorStatistics& other) {
  const std::vector<Range> before = channels;
  merge(other);
  if (before.empty() || before.size() != channels.size()) return;
  float squares = 0;
  for (size_t c = 0; c < before.size(); ++c) {
    const float width = channels[c].width();
    const float growth = std::isnormal(width) ? 1 - before[c].width() / width : 0;
    squares += growth * growth;
  }
  surprise = std::sqrt(squares / static_cast<float>(before.size()));
}

void TensorStatistics::clamp(const Range& bound) {
  const auto clamped = [&](float value) { return std::clamp(value, bound.min, bound.max); };
  for (Range& channel : channels) {
    if (!channel.empty()) channel = {clamped(channel.min), clamped(channel.max)};
  }
  for (float& value : rows) value = clamped(value);
}

void TensorStatistics::scale(const std::vector<float>& factors) {
  for (size_t i = 0; i < std::min(channels.size(), factors.size()); ++i)
    channels[i] = {channels[i].min * factors[i], channels[i].max * factors[i]};
  scale_effects(factors);
  histogram.clear();
}

void TensorStatistics::scale_effects(const std::vector<float>& factors) {
  for (size_t i = 0; i < std::min(effects.size(), factors.size()); ++i)
    effects[i] /= factors[i] * factors[i];
}

float TensorStatistics::bin_centre(size_t bin) {
  return std::bit_cast<float>(static_cast<uint32_t>((2 * bin + 1) << (kBinShift - 1)));
}

std::vector<TensorStatistics> calibrate(const Model& model, const std::vector<TensorId>& observed,
                                        const Samples& samples, int threads) {
  Model exposed = model;
  Subgraph& graph = exposed.main();
  graph.outputs = observed;
  if (observed.empty()) return std::vector<TensorStatistics>(graph.tensors.size());
  if (streams(graph)) threads = 1;
  InterpreterPool interpreters(exposed, threads);
  std::vector<std::unique_ptr<Observer>> observers(threads);
  Progress progress("calibrating", static_cast<int64_t>(samples.size()));
  parallel_for(samples.size(), threads, [&](size_t index, int worker) {
    const std::vector<Array> inputs = samples.inputs(index);
    if (!observers[worker])
      observers[worker] = std::make_unique<Observer>(interpreters.of(worker, inputs));
    with_context([&] { return samples.name(index); }, [&] { observers[worker]->observe(inputs); });
    if (worker == 0) progress.update(static_cast<int64_t>(index));
  });
  std::vector<TensorStatistics> statistics(graph.tensors.size());
  for (const auto& observer : observers)
    if (observer) observer->merge_into(statistics);
  return statistics;
}

}  // namespace pare
