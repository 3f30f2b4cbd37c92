#include "runtime/delegates/hexagon/lowering/sparse_matrix.h"

#include <algorithm>
#include <numeric>

namespace pare::hexagon {
namespace {

// As the kernel reads it: byte 4 * i + j belongs to lane i.
struct Step {
  uint8_t places[kVectorBytes];
  int8_t weights[kVectorBytes];
};

// As counted in the kernel's compiled loops.
double packets_for_tile(int32_t points, int64_t offsets, double steps, int32_t outputs) {
  const int32_t whole_stores = outputs / kVectorBytes;
  const bool needs_masks =
      outputs % kVectorBytes > 0 && outputs != kWordLanes && outputs != 2 * kWordLanes;
  const double filling = static_cast<double>(offsets) * std::max(3 * points, 9);
  const double multiplying = steps * std::max(points + 1, 4);
  const double narrowing = vectors_for(outputs) * (15 + 2.6 * points);
  const double storing = (2.7 * whole_stores + (needs_masks ? 4.3 : 1)) * points;
  return 25 + filling + multiplying + narrowing + storing;
}

}  // namespace

SparseLayout::SparseLayout(const MatrixRows& rows) : rows_(rows), shape_(rows.shape) {
  const int32_t count = std::min(shape_.columns.period(), shape_.columns.outputs());
  for (int32_t column = 0; column < count; ++column) phases_.push_back(phase_from(column));
}

SparseLayout::Phase SparseLayout::phase_from(int32_t column) const {
  Phase phase{column, shape_.columns.outputs_like(column)};
  int64_t next_run = 0;
  int64_t next_offset = -1;
  rows_.for_each_tap(column, [&](int64_t at, int64_t tap) {
    // Taps that follow each other in memory share a vector.
    if (at != next_offset) next_run = round_up(next_run, kRunsPerVector);
    phase.taps.emplace_back(tap, next_run);
    for (next_offset = at; next_offset < at + shape_.in_channels; next_offset += kSparseRun) {
      if (next_run++ % kRunsPerVector == 0)
        phase.offsets.push_back(static_cast<int32_t>(next_offset));
    }
  });
  // A transposed convolution has outputs that no tap reaches, and the kernel needs one run.
  if (phase.offsets.empty()) phase.offsets.push_back(0);
  return phase;
}

// Calls visit(run, place in the run, weight) for all but the zeros. A weight that is too far from
// its zero point for int8 comes in parts.
template <typename Visit>
void SparseLayout::for_each_weight(const Phase& phase, int32_t channel, const Visit& visit) const {
  const int32_t inputs = shape_.in_channels;
  const int32_t zero_point = rows_.layer.weight_zero_point;
  for (const auto& [tap, first_run] : phase.taps) {
    const uint8_t* weights = rows_.weights(channel, tap);
    for (int32_t i = 0; i < inputs; ++i) {
      for (int32_t rest = weights[i] - zero_point; rest != 0;) {
        const int32_t part = std::clamp<int32_t>(rest, INT8_MIN, INT8_MAX);
        visit(first_run + i / kSparseRun, i % kSparseRun, part);
        rest -= part;
      }
    }
  }
}

// For one vector of outputs, which gets at least one step.
std::vector<int32_t> SparseLayout::steps_by_run(const Phase& phase, int32_t vector) const {
  std::vector<int32_t> steps(phase.offsets.size() * kRunsPerVector);
  std::vector<int32_t> counts(steps.size());
  const int32_t end = std::min((vector + 1) * kWordLanes, shape_.out_channels);
  for (int32_t channel = vector * kWordLanes; channel < end; ++channel) {
    std::ranges::fill(counts, 0);
    for_each_weight(phase, channel, [&](int64_t run, int64_t, int32_t) { ++counts[run]; });
    for (size_t run = 0; run < steps.size(); ++run)
      steps[run] = std::max(steps[run], (counts[run] + kWordBytes - 1) / kWordBytes);
  }
  if (std::ranges::max(steps) == 0) steps[0] = 1;
  return steps;
}

double SparseLayout::packets() const {
  constexpr double kPerInstruction = 600;
  const int32_t vectors = vectors_for(shape_.out_channels);
  double packets = 0;
  for (const Phase& phase : phases_) {
    double steps = 0;
    for (int32_t vector = 0; vector < vectors; ++vector) {
      const std::vector<int32_t> own = steps_by_run(phase, vector);
      steps += std::accumulate(own.begin(), own.end(), 0.0);
    }
    double per_row = 0;
    for (int32_t left = phase.count, points = 0; left > 0; left -= points) {
      points = sparse_tile_for(left, phase.count);
      per_row += packets_for_tile(points, std::ssize(phase.offsets), steps, shape_.out_channels);
    }
    packets += kPerInstruction + 2 * steps + per_row * rows_.count() * shape_.batch;
  }
  return packets;
}

LayerParameters SparseLayout::pack(ProgramBuilder& program, const Phase& phase) const {
  const int32_t vectors = vectors_for(shape_.out_channels);
  LayerBlock constants(rows_.layer, vectors);
  std::vector<int32_t> routes;
  std::vector<Step> steps;
  for (int32_t vector = 0; vector < vectors; ++vector) {
    const std::vector<int32_t> counts = steps_by_run(phase, vector);
    routes.push_back(std::accumulate(counts.begin(), counts.end(), 0));
    // For each run, the number of a lane's first weight among those of all steps.
    std::vector<size_t> starts;
    for (size_t run = 0; run < counts.size(); ++run) {
      starts.push_back(steps.size() * kWordBytes);
      steps.resize(steps.size() + counts[run]);
      routes.insert(routes.end(), counts[run], static_cast<int32_t>(run * kSparseRunBytes));
    }
    const int32_t first = vector * kWordLanes;
    for (int32_t lane = 0; lane < std::min(kWordLanes, shape_.out_channels - first); ++lane) {
      std::vector<size_t> next = starts;
      int64_t sum = 0;
      for_each_weight(phase, first + lane, [&](int64_t run, int64_t place, int32_t weight) {
        const size_t slot = next[run]++;
        const size_t byte = static_cast<size_t>(lane) * kWordBytes + slot % kWordBytes;
        steps[slot / kWordBytes].places[byte] = static_cast<uint8_t>(place);
        steps[slot / kWordBytes].weights[byte] = static_cast<int8_t>(weight);
        sum += weight;
      });
      constants.set_lane(vector, lane, first + lane, sum);
    }
  }
  const Table offsets = program.add_table(phase.offsets);
  LayerParameters parameters = constants.finish(program, offsets, program.add_table(steps));
  parameters.routes = program.add_table(routes);
  return parameters;
}

void SparseLayout::add_to(ProgramBuilder& program) const {
  const int32_t period = shape_.columns.period();
  for (const Phase& phase : phases_) {
    // The kernel rounds its start up to a whole vector.
    const View workspace{program.temporary(workspace_for(std::ssize(phase.offsets)) + kVectorBytes),
                         {0, 0, 0}};
    sweep(program, {Opcode::kSparseMatrix,
                    {shape_.batch, rows_.count(), phase.count},
                    shape_.out_channels,
                    {rows_.output(phase.first, period), rows_.input(period), workspace},
                    {.layer = pack(program, phase)}});
  }
}

}  // namespace pare::hexagon
