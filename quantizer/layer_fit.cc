#include "quantizer/layer_fit.h"

#include <Eigen/Core>
#include <cmath>

#include "quantizer/range_search.h"
#include "training/data/parallel.h"

namespace pare {
namespace {

// Enough for the products to run at full speed, and few enough for a tile to stay in the cache.
constexpr int64_t kRowsPerTile = 128;

}  // namespace

std::vector<Rounder> rounders_for(const LayerMoments& moments, int threads) {
  std::vector<Rounder> rounders(moments.blocks.size());
  parallel_for(rounders.size(), threads,
               [&](size_t i, int) { rounders[i] = Rounder(moments.all[i], moments.half[i]); });
  return rounders;
}

void LayerFit::Tile::write(const Matrix& values, Matrix& matrix) const {
  for (int64_t i = 0; i < rows; ++i)
    std::copy_n(values.row(i), columns, matrix.row(first_row + i) + first_column);
}

LayerFit::LayerFit(const PatchLayer& layer, const LayerMoments& moments, RealLayer original,
                   int threads)
    : moments_(moments), original_(std::move(original)), fitted_(original_), threads_(threads) {
  const int64_t outputs = layer.outputs() / layer.groups();
  for (size_t i = 0; i < moments.blocks.size(); ++i) {
    const LayerMoments::Block& block = moments.blocks[i];
    for (int64_t row = 0; row < outputs; row += kRowsPerTile) {
      tiles_.push_back({i, block.group * outputs + row, std::min(kRowsPerTile, outputs - row),
                        block.first, block.size});
    }
  }
}

std::vector<float> LayerFit::spreads(const Matrix& patches, const Matrix& weights) const {
  const Matrix columns = patches.transposed();
  Matrix results(weights.rows, patches.rows);
  for (const Tile& tile : tiles_) {
    const int64_t first = moments_.blocks[tile.block].group * weights.columns + tile.first_column;
    add_product(tile.of(weights), columns.view().row_range(first, tile.columns),
                results.row(tile.first_row), results.columns, 1);
  }
  std::vector<float> all;
  for (int64_t row = 0; row < results.rows; ++row) {
    const Eigen::Map<const Eigen::ArrayXf> values(results.row(row), results.columns);
    all.push_back((values - values.mean()).matrix().norm());
  }
  return all;
}

// Rounding and least squares each lose a little of a layer's variance. A trained network makes up
// for that by itself, as weaker inputs also inhibit less, but not once its means are corrected. The
// loss then grows from layer to layer, and a deep network's last features fade to half their size.
void LayerFit::correct_variance(Matrix& weights) const {
  // A layer that has lost more is mostly noise, which is not worth amplifying.
  constexpr float kMostGain = 1.1F;
  const std::vector<float> wanted = spreads(moments_.exact_patches, original_.weights);
  const std::vector<float> found = spreads(moments_.quantized_patches, weights);
  std::vector<float> gains;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::isnormal(wanted[i] / found[i])) gains.push_back(wanted[i] / found[i]);
  }
  if (gains.empty()) return;
  const auto median = gains.begin() + std::ssize(gains) / 2;
  std::ranges::nth_element(gains, median);
  const float gain = std::clamp(*median, 1.0F, kMostGain);
  for (float& weight : weights.values) weight *= gain;
}

// The plan has left room in the output's scale for the original range, and no more.
Range LayerFit::within_plan(const Range& limit) const {
  const float peak = Range::of(original_.weights.values).peak();
  return {std::max(limit.min, -peak), std::min(limit.max, peak)};
}

std::vector<Grid> LayerFit::refit_and_round(const std::vector<Rounder>& rounders,
                                            const LayerFormat& format, bool clip) {
  const Matrix& original = original_.weights;
  Matrix target(original.rows, original.columns);
  Matrix importance = target;
  parallel_for(tiles_.size(), threads_, [&](size_t index, int) {
    const Tile& tile = tiles_[index];
    tile.write(rounders[tile.block].refit(tile.of(original)), target);
  });
  correct_variance(target);
  parallel_for(tiles_.size(), threads_, [&](size_t index, int) {
    const Tile& tile = tiles_[index];
    for (int64_t row = tile.first_row; row < tile.first_row + tile.rows; ++row) {
      const int64_t first = row * original.columns + tile.first_column;
      // The refit of a pruned row is a dense one, whose range says little about the sparse row's.
      const bool pruned = is_pruned(std::span(original.values).subspan(first, tile.columns));
      for (int64_t i = 0; i < tile.columns; ++i) {
        float& weight = fitted_.weights.values[first + i];
        weight = pruned || weight == 0 ? weight : target.values[first + i];
        importance.values[first + i] = rounders[tile.block].variance(i);
      }
    }
  });
  const Range limit =
      within_plan(clip && !format.per_channel ? weight_limit(fitted_, importance, format)
                                              : LayerFormat::kNoLimit);
  const std::vector<Grid> grids = format.weight_grids(fitted_, limit, importance);

  const int64_t run = format.run_in(original);
  Matrix steps = std::move(importance);
  for (int64_t i = 0; i < std::ssize(grids); ++i)
    std::fill_n(&steps.values[i * run], run, grids[i].scale);
  std::vector<IntegerRange> limits;
  for (int64_t row = 0; row < original.rows; ++row)
    limits.push_back(format.steps_on(grids[row * original.columns / run]));
  parallel_for(tiles_.size(), threads_, [&](size_t index, int) {
    const Tile& tile = tiles_[index];
    tile.write(rounders[tile.block].round(tile.of(target), tile.of(original), tile.of(steps),
                                          std::span(limits).subspan(tile.first_row, tile.rows)),
               fitted_.weights);
  });
  return grids;
}

std::vector<Grid> LayerFit::round_to_nearest(const LayerFormat& format, bool may_scale) {
  if (may_scale) correct_variance(fitted_.weights);
  const std::vector<Grid> grids = format.weight_grids(fitted_, within_plan(LayerFormat::kNoLimit));
  const int64_t run = format.run_in(fitted_.weights);
  for (int64_t i = 0; i < std::ssize(grids); ++i) {
    const float scale = grids[i].scale;
    const IntegerRange limits = format.steps_on(grids[i]);
    for (float& weight : std::span(fitted_.weights.values).subspan(i * run, run))
      weight = scale * nearest_step(weight / scale, limits);
  }
  return grids;
}

std::vector<double> LayerFit::mean_errors(const std::vector<Moments>& moments) const {
  std::vector<double> errors(fitted_.bias.size());
  for (const Tile& tile : tiles_) {
    const std::vector<double> input = moments[tile.block].x_mean();
    const std::vector<double> error = moments[tile.block].y_mean();
    for (int64_t row = tile.first_row; row < tile.first_row + tile.rows; ++row) {
      const float* original = original_.weights.row(row) + tile.first_column;
      const float* fitted = fitted_.weights.row(row) + tile.first_column;
      double sum = 0;
      for (int64_t i = 0; i < tile.columns; ++i)
        sum += original[i] * (input[i] + error[i]) - fitted[i] * input[i];
      errors[row] += sum;
    }
  }
  return errors;
}

// A rare, huge activation that went astray in one sample can outweigh all else in a mean. Only the
// share of the correction that both halves of the samples agree on will hold for new ones.
void LayerFit::correct_bias() {
  const std::vector<double> errors = mean_errors(moments_.all);
  const std::vector<double> of_half =
      moments_.half[0].count() > 0 ? mean_errors(moments_.half) : errors;
  double gain = 0;
  double chance = 0;
  for (size_t i = 0; i < errors.size(); ++i) {
    gain += errors[i] * errors[i];
    chance += std::pow(of_half[i] - errors[i], 2);
  }
  const double share = gain > chance ? 1 - chance / gain : 0;
  for (size_t i = 0; i < errors.size(); ++i)
    fitted_.bias[i] += static_cast<float>(share * errors[i]);
}

}  // namespace pare
