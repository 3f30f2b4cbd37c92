#pragma once

#include "runtime/delegates/hexagon/lowering/layer.h"

namespace pare::hexagon {

// Lays out a layer of one group for the sparse kernel. For each 32 outputs and each run of 32 input
// channels, that takes one step for every four weights of the output that has the most there.
class SparseLayout {
 public:
  explicit SparseLayout(const MatrixRows& rows);

  // An estimate.
  double packets() const;
  void add_to(ProgramBuilder& program) const;

 private:
  // The columns of output that share their taps.
  struct Phase {
    int32_t first;
    int32_t count;
    // Of the vectors of input that a point reads.
    std::vector<int32_t> offsets;
    // The filter's index of each tap, and the number of its first run in the workspace.
    std::vector<std::pair<int64_t, int64_t>> taps;
  };

  Phase phase_from(int32_t column) const;
  template <typename Visit>
  void for_each_weight(const Phase& phase, int32_t channel, const Visit& visit) const;
  std::vector<int32_t> steps_by_run(const Phase& phase, int32_t vector) const;
  LayerParameters pack(ProgramBuilder& program, const Phase& phase) const;

  const MatrixRows& rows_;
  const MatrixShape& shape_;
  std::vector<Phase> phases_;
};

}  // namespace pare::hexagon
