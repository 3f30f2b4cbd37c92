#pragma once

#include "quantizer/layer_moments.h"
#include "quantizer/rounding.h"
#include "quantizer/weights.h"

namespace pare {

// One for each block.
std::vector<Rounder> rounders_for(const LayerMoments& moments, int threads);

// One layer's weights and bias, from the moments of its inputs.
class LayerFit {
 public:
  LayerFit(const PatchLayer& layer, const LayerMoments& moments, RealLayer original, int threads);

  // Each gives the grids that the weights then lie on. With `clip`, outlying weights may saturate.
  std::vector<Grid> refit_and_round(const std::vector<Rounder>& rounders, const LayerFormat& format,
                                    bool clip);
  std::vector<Grid> round_to_nearest(const LayerFormat& format, bool may_scale);
  // Makes each channel's mean before the activation what it is in the float model.
  void correct_bias();

  const RealLayer& result() const { return fitted_; }

 private:
  // The weights by which some outputs read one block.
  struct Tile {
    size_t block;
    int64_t first_row;
    int64_t rows;
    int64_t first_column;
    int64_t columns;

    MatrixView of(const Matrix& matrix) const {
      return matrix.view().row_range(first_row, rows).column_range(first_column, columns);
    }
    void write(const Matrix& values, Matrix& matrix) const;
  };

  // For each output, in proportion to its standard deviation on these patches.
  std::vector<float> spreads(const Matrix& patches, const Matrix& weights) const;
  void correct_variance(Matrix& weights) const;
  Range within_plan(const Range& limit) const;
  // For each output, how far its mean is from the float layer's on these rows.
  std::vector<double> mean_errors(const std::vector<Moments>& moments) const;

  const LayerMoments& moments_;
  std::vector<Tile> tiles_;
  RealLayer original_;
  RealLayer fitted_;
  int threads_;
};

}  // namespace pare
