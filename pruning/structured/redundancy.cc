#include "pruning/structured/redundancy.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "training/data/parallel.h"
#include "training/kernels.h"

namespace pare {
namespace {

constexpr int64_t kRowsPerChannel = 8;
constexpr int64_t kFewestRows = 16'384;
// The rows of one reader take at most 400 MB.
constexpr int64_t kMostValues = 100'000'000;

// This share of a channel's variance counts as its own. With few rows, any channel would seem to be
// predicted by the others, and rounding leaves a little in any case.
float own_share(int64_t channels, int64_t rows) {
  constexpr float kLeast = 1e-4F;
  constexpr float kPerChannelPerRow = 0.1F;
  return kLeast + kPerChannelPerRow * static_cast<float>(channels) / static_cast<float>(rows);
}

// Calls visit(tap, place), with the place's number among those of a channel.
template <typename Visit>
void for_each_copy(const PrunableLayer& layer, const ChannelReader& reader, const Visit& visit) {
  for (int64_t tap = 0; tap < layer.layer.fan_in(); tap += layer.layer.group_channels()) {
    for (size_t copy = 0; copy < reader.places[0].size(); ++copy) visit(tap, copy);
  }
}

Matrix part_of(const Matrix& square, const std::vector<int32_t>& rows,
               const std::vector<int32_t>& columns) {
  Matrix part(std::ssize(rows), std::ssize(columns));
  for (int64_t i = 0; i < part.rows; ++i) {
    for (int64_t j = 0; j < part.columns; ++j) part.row(i)[j] = square.row(rows[i])[columns[j]];
  }
  return part;
}

// One reader's covariance, as channel after channel is chosen.
class Residuals {
 public:
  explicit Residuals(const ReaderStatistics& reader)
      : covariance_(reader.covariance), variances_(reader.costs.size(), 1) {
    for (int64_t i = 0; i < covariance_.rows; ++i) variances_[i] = covariance_.row(i)[i];
  }

  // What the chosen channels do not predict of it.
  float variance(size_t channel) const { return variances_[channel]; }

  void choose(int32_t channel) {
    const float pivot = std::exchange(variances_[channel], 0);
    if (covariance_.rows == 0 || !(pivot > 0)) return;
    std::vector<float> column(covariance_.row(channel), covariance_.row(channel + 1));
    for (const std::vector<float>& earlier : factor_) {
      const float share = earlier[channel];
      for (size_t i = 0; i < column.size(); ++i) column[i] -= share * earlier[i];
    }
    const float scale = 1 / std::sqrt(pivot);
    for (size_t i = 0; i < column.size(); ++i) {
      column[i] *= scale;
      variances_[i] = std::max(variances_[i] - column[i] * column[i], 0.0F);
    }
    factor_.push_back(std::move(column));
  }

 private:
  const Matrix& covariance_;
  std::vector<float> variances_;
  std::vector<std::vector<float>> factor_;
};

}  // namespace

ReaderStatistics ReaderStatistics::weigh(const Model& model, const PrunableLayer& layer,
                                         const ChannelReader& reader,
                                         const Importance* importance) {
  const Matrix weights = layer.read(model);
  ReaderStatistics result{std::vector<float>(reader.places.size())};
  for (int64_t output = 0; output < weights.rows; ++output) {
    const float scale = importance ? importance->curvature.scales[output] : 1;
    const auto cost = static_cast<float>(importance ? importance->weight : 1) * scale * scale;
    for_each_copy(layer, reader, [&](int64_t tap, size_t copy) {
      for (size_t channel = 0; channel < reader.places.size(); ++channel) {
        const float weight = weights.row(output)[tap + reader.places[channel][copy]];
        result.costs[channel] += cost * weight * weight;
      }
    });
  }
  return result;
}

void ReaderStatistics::observe(Watcher& dense, const PrunableLayer& layer,
                               const ChannelReader& reader) {
  const Views& views = dense.views();
  const Watcher::Reader inputs = dense.inputs_of(layer);
  const int64_t width = layer.layer.group_channels();
  const auto channels = std::ssize(reader.places);
  const auto copies = std::ssize(reader.places[0]);
  const int64_t wanted = std::min(std::max(kRowsPerChannel * channels, kFewestRows),
                                  kMostValues / channels / copies + 1);
  const int64_t view_count = std::min<int64_t>(views.size(), wanted);
  const int64_t per_view =
      std::clamp<int64_t>(wanted / view_count, 1, inputs(0, 0)[0].size() / width);
  const int64_t positions = view_count * per_view;
  // All positions of one copy, then of the next.
  Matrix rows(copies * positions, channels);
  parallel_for(view_count, dense.threads(), [&](size_t view, int worker) {
    const Array input = inputs(worker, view)[0];
    const std::vector<int64_t> chosen = views.choose(view, input.size() / width, per_view);
    require(!chosen.empty(), "its input is empty");
    for (int64_t i = 0; i < per_view; ++i) {
      const float* values = &input.as<float>()[chosen[i % chosen.size()] * width];
      for (int64_t copy = 0; copy < copies; ++copy) {
        float* row = rows.row(copy * positions + static_cast<int64_t>(view) * per_view + i);
        for (int64_t c = 0; c < channels; ++c) row[c] = values[reader.places[c][copy]];
      }
    }
  });
  means = Matrix(copies, channels);
  for (int64_t copy = 0; copy < copies; ++copy) {
    float* mean = means.row(copy);
    add_rows(rows.row(copy * positions), channels, positions, mean);
    for (int64_t c = 0; c < channels; ++c) mean[c] /= static_cast<float>(positions);
    for (int64_t i = copy * positions; i < (copy + 1) * positions; ++i)
      std::transform(rows.row(i), rows.row(i + 1), mean, rows.row(i), std::minus<>());
  }
  covariance = product(rows.view().transposed(), rows.view(), dense.threads());
  for (float& value : covariance.values) value /= static_cast<float>(rows.rows);
  require(std::ranges::all_of(covariance.values, [](float value) { return std::isfinite(value); }),
          "its activations are not finite. Check the model and the range of the data");
  raise_diagonal(covariance, own_share(channels, rows.rows));
}

void ReaderStatistics::fold(Model& model, const PrunableLayer& layer, const ChannelReader& reader,
                            const std::vector<bool>& kept, int threads) const {
  std::vector<int32_t> staying;
  std::vector<int32_t> going;
  for (int32_t i = 0; i < std::ssize(kept); ++i) (kept[i] ? staying : going).push_back(i);
  if (going.empty()) return;
  const bool has_samples = covariance.rows > 0;
  // Row i predicts the i-th channel that goes from those that stay.
  const Matrix prediction = has_samples ? Cholesky(part_of(covariance, staying, staying))
                                              .divide(part_of(covariance, going, staying))
                                        : Matrix(std::ssize(going), std::ssize(staying));
  Matrix weights = layer.read(model);
  Tensor& bias = model.main().tensors[layer.first_node(model).inputs[2]];
  std::vector<float> biases = bias.values().to_vector<float>();
  for_each_copy(layer, reader, [&](int64_t tap, size_t copy) {
    const auto weight = [&](int64_t output, int32_t channel) -> float& {
      return weights.row(output)[tap + reader.places[channel][copy]];
    };
    const auto mean = [&](int32_t channel) {
      return has_samples ? means.row(static_cast<int64_t>(copy))[channel] : 0;
    };
    Matrix lost(weights.rows, std::ssize(going));
    for (int64_t output = 0; output < weights.rows; ++output) {
      for (int64_t i = 0; i < lost.columns; ++i) {
        lost.row(output)[i] = std::exchange(weight(output, going[i]), 0);
        biases[output] += lost.row(output)[i] * mean(going[i]);
      }
    }
    if (staying.empty()) return;
    const Matrix gained = product(lost.view(), prediction.view(), threads);
    for (int64_t output = 0; output < weights.rows; ++output) {
      for (int64_t i = 0; i < gained.columns; ++i) {
        weight(output, staying[i]) += gained.row(output)[i];
        biases[output] -= gained.row(output)[i] * mean(staying[i]);
      }
    }
  });
  bias.data = Buffer::adopt(std::move(biases));
  layer.write(model, weights);
}

ChannelRanking ChannelRanking::of(const std::vector<ReaderStatistics>& readers) {
  const size_t size = readers[0].costs.size();
  std::vector<Residuals> residuals(readers.begin(), readers.end());
  ChannelRanking ranking;
  while (ranking.order.size() < size) {
    std::vector<double> costs(size);
    for (size_t r = 0; r < readers.size(); ++r) {
      for (size_t i = 0; i < size; ++i)
        costs[i] += double{readers[r].costs[i]} * residuals[r].variance(i);
    }
    ranking.losses.push_back(std::accumulate(costs.begin(), costs.end(), 0.0));
    for (const int32_t chosen : ranking.order) costs[chosen] = -1;
    const auto next = static_cast<int32_t>(std::ranges::max_element(costs) - costs.begin());
    ranking.order.push_back(next);
    for (Residuals& one : residuals) one.choose(next);
  }
  ranking.losses.push_back(0);
  return ranking;
}

std::vector<bool> ChannelRanking::first(int32_t count) const {
  std::vector<bool> kept(order.size());
  for (int32_t i = 0; i < count; ++i) kept[order[i]] = true;
  return kept;
}

}  // namespace pare
