#include "runtime/delegates/hexagon/dsp/check.h"

namespace pare::hexagon {
namespace {

// Keeps the sum of a few products of a count and a step inside 64 bits.
constexpr int32_t kLargestCount = 1 << 29;

constexpr bool is_count(int32_t count) { return count > 0 && count <= kLargestCount; }

constexpr uint32_t larger(uint32_t a, uint32_t b) { return a > b ? a : b; }

// What matters of some offsets.
struct Spread {
  uint32_t farthest = 0;
  uint32_t all_bits = 0;

  void add(const uint32_t* offsets, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) {
      farthest = larger(farthest, offsets[i]);
      all_bits |= offsets[i];
    }
  }
  bool is_aligned(uint32_t alignment) const { return (all_bits & (alignment - 1)) == 0; }
};

class Checker {
 public:
  Checker(const Instruction& instruction, const Spaces& spaces)
      : instruction_(instruction), with_(instruction.with), spaces_(spaces) {}

  bool passes() const {
    for (const int32_t count : instruction_.counts) {
      if (!is_count(count)) return false;
    }
    const Operand& output = instruction_.output;
    return is_count(length()) && output.space >= kOutputs && fits(output, length()) &&
           inputs_pass();
  }

 private:
  int32_t length() const { return instruction_.length; }

  bool inputs_pass() const {
    switch (instruction_.opcode) {
      case Opcode::kFill:
        return true;
      case Opcode::kCopy:
      case Opcode::kNormalize:
        return reads(length());
      case Opcode::kLookup:
        return holds(with_.lookup, 256, kVectorBytes) && reads(length());
      case Opcode::kMatrix:
        return is_word_aligned(instruction_.inputs[0]) &&
               layer_passes(vectors_for(length()), vectors_for(length()), 4, 4);
      case Opcode::kPixelMatrix:
        return has_routes() && length() <= kWordLanes && layer_passes(1, 1, 1, 1);
      case Opcode::kWidePixelMatrix:
        return has_routes() && layer_passes(4, 4, 1, 1);
      case Opcode::kSparseMatrix:
        return sparse_layer_passes();
      case Opcode::kDepthwise:
        return layer_passes(4, 2, 1, length());
      case Opcode::kMaxPool:
      case Opcode::kAveragePool:
      case Opcode::kSumPool:
        return is_count(with_.pool.runs) &&
               (with_.pool.runs == 1 || int64_t{with_.pool.runs} * length() <= kVectorBytes) &&
               reads_at(with_.pool.offsets, 1, with_.pool.runs * length());
      case Opcode::kAdd:
      case Opcode::kSubtract:
      case Opcode::kSquaredDifference:
      case Opcode::kMultiply:
      case Opcode::kPrelu:
      case Opcode::kMinimum:
      case Opcode::kMaximum:
        return reads(length()) && fits(instruction_.inputs[1], length());
      case Opcode::kResizeNearest:
      case Opcode::kResizeBilinear:
        return resize_passes();
      case Opcode::kSoftmax:
        return holds(with_.softmax.exps, 256 * sizeof(uint32_t), 4) && reads(length());
      case Opcode::kArgMax:
      case Opcode::kArgMin:
        return is_count(with_.search.count) && is_count(with_.search.step) &&
               reads(int64_t{with_.search.count - 1} * with_.search.step + 1);
    }
    return false;
  }

  bool layer_passes(int32_t accumulators, int32_t weight_vectors, int32_t alignment,
                    int32_t reach) const {
    const LayerParameters& layer = with_.layer;
    const uint64_t steps = layer.offsets.bytes / sizeof(int32_t);
    return length() <= kVectorBytes && reads_at(layer.offsets, alignment, reach) &&
           holds(layer.weights, steps * weight_vectors * kVectorBytes, kVectorBytes) &&
           holds(layer.scales, accumulators * sizeof(LaneScales), kVectorBytes);
  }

  bool sparse_layer_passes() const {
    const LayerParameters& layer = with_.layer;
    const Operand& workspace = instruction_.inputs[1];
    const int64_t workspace_bytes = workspace_for(layer.offsets.bytes / sizeof(int32_t));
    const uint32_t vectors = vectors_for(length());
    const uint32_t words = layer.routes.bytes / sizeof(uint32_t);
    // The kernel rounds the workspace's start up, into the vector that `fits` keeps spare.
    if (!reads_at(layer.offsets, 1, 1) || workspace.space != kScratch ||
        !fits(workspace, workspace_bytes) || words < vectors ||
        !holds(layer.routes, words * sizeof(uint32_t), alignof(uint32_t)) ||
        !holds(layer.weights, uint64_t{words - vectors} * 2 * kVectorBytes, kVectorBytes) ||
        !holds(layer.scales, uint64_t{vectors} * sizeof(LaneScales), kVectorBytes)) {
      return false;
    }
    const uint32_t* next = words_of(layer.routes);
    uint32_t steps_left = words - vectors;
    Spread runs;
    for (uint32_t vector = 0; vector < vectors; ++vector) {
      const uint32_t steps = *next++;
      if (steps == 0 || steps > steps_left) return false;
      runs.add(next, steps);
      next += steps;
      steps_left -= steps;
    }
    return runs.is_aligned(kSparseRunBytes) && runs.farthest < workspace_bytes;
  }

  bool has_routes() const { return holds(with_.layer.routes, 2 * kVectorBytes, kVectorBytes); }

  bool resize_passes() const {
    int64_t reach = length();
    for (int axis = 1; axis < kGridAxes; ++axis) {
      const Table table = axis == 1 ? with_.resize.rows : with_.resize.columns;
      const uint64_t count = instruction_.counts[axis];
      if (!holds(table, count * sizeof(ResizeTap), alignof(ResizeTap))) return false;
      // A weight is no offset, so it is passed over.
      const uint32_t* fields = words_of(table);
      uint32_t farthest = 0;
      for (uint32_t i = 0; i < count; ++i, fields += sizeof(ResizeTap) / sizeof(uint32_t))
        farthest = larger(farthest, larger(fields[0], fields[1]));
      reach += farthest;
    }
    return reads(reach);
  }

  // Whether `reach` bytes can be read from each of the offsets on. Negative ones count as huge.
  bool reads_at(Table offsets, uint32_t alignment, int32_t reach) const {
    const uint32_t count = offsets.bytes / sizeof(uint32_t);
    if (count == 0 || !holds(offsets, count * sizeof(uint32_t), alignof(uint32_t))) return false;
    Spread spread;
    spread.add(words_of(offsets), count);
    return spread.is_aligned(alignment) && reads(int64_t{spread.farthest} + reach);
  }

  bool reads(int64_t reach) const { return fits(instruction_.inputs[0], reach); }

  bool fits(const Operand& operand, int64_t reach) const {
    if (operand.space >= kSpaceCount) return false;
    int64_t first = operand.offset;
    int64_t last = operand.offset;
    for (int axis = 0; axis < kGridAxes; ++axis) {
      const int64_t span = int64_t{instruction_.counts[axis] - 1} * operand.steps[axis];
      if (span < 0) {
        first += span;
      } else {
        last += span;
      }
    }
    return first >= 0 && last + reach + kVectorBytes <= int64_t{spaces_[operand.space].size};
  }

  bool holds(Table table, uint64_t bytes, uint32_t alignment) const {
    return table.bytes == bytes && is_in_plan(table, alignment, spaces_);
  }

  const uint32_t* words_of(Table table) const {
    return static_cast<const uint32_t*>(spaces_[kPlan].data) + table.offset / sizeof(uint32_t);
  }

  static bool is_word_aligned(const Operand& operand) {
    return (operand.offset | operand.steps[0] | operand.steps[1] | operand.steps[2]) % 4 == 0;
  }

  const Instruction& instruction_;
  const Instruction::Parameters& with_;
  const Spaces& spaces_;
};

}  // namespace

bool is_in_plan(Table table, uint32_t alignment, const Spaces& spaces) {
  return (table.offset & (alignment - 1)) == 0 &&
         uint64_t{table.offset} + table.bytes <= spaces[kPlan].size;
}

bool is_safe(const Instruction& instruction, const Spaces& spaces) {
  return Checker(instruction, spaces).passes();
}

}  // namespace pare::hexagon
