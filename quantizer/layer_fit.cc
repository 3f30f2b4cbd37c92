#include "quantizer/layer_fit.h"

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

std::vector<Grid> LayerFit::refit_and_round(const std::vector<Rounder>& rounders,
                                            const LayerFormat& format, bool clip) {
  const Matrix& original = original_.weights;
  Matrix target(original.rows, original.columns);
  Matrix importance = target;
  parallel_for(tiles_.size(), threads_, [&](size_t index, int) {
    const Tile& tile = tiles_[index];
    tile.write(rounders[tile.block].refit(tile.of(original)), target);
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
  // The plan has left room in the output's scale for the original range, and no more.
  const float peak = Range::of(original.values).peak();
  Range limit = clip && !format.per_channel ? weight_limit(fitted_, importance, format)
                                            : LayerFormat::kNoLimit;
  limit = {std::max(limit.min, -peak), std::min(limit.max, peak)};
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

std::vector<Grid> LayerFit::round_to_nearest(const LayerFormat& format) {
  const std::vector<Grid> grids = format.weight_grids(original_);
  const int64_t run = format.run_in(fitted_.weights);
  for (int64_t i = 0; i < std::ssize(grids); ++i) {
    const float scale = grids[i].scale;
    const IntegerRange limits = format.steps_on(grids[i]);
    for (float& weight : std::span(fitted_.weights.values).subspan(i * run, run))
      weight = scale * nearest_step(weight / scale, limits);
  }
  return grids;
}

void LayerFit::correct_bias() {
  for (const Tile& tile : tiles_) {
    const std::vector<double> input = moments_.all[tile.block].x_mean();
    const std::vector<double> error = moments_.all[tile.block].y_mean();
    for (int64_t row = tile.first_row; row < tile.first_row + tile.rows; ++row) {
      const float* original = original_.weights.row(row) + tile.first_column;
      const float* fitted = fitted_.weights.row(row) + tile.first_column;
      double shift = 0;
      for (int64_t i = 0; i < tile.columns; ++i)
        shift += original[i] * (input[i] + error[i]) - fitted[i] * input[i];
      fitted_.bias[row] += static_cast<float>(shift);
    }
  }
}

}  // namespace pare
