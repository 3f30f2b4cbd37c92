#pragma once

#include <array>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/delegates/hexagon/plan.h"
#include "runtime/interpreter/arena_planner.h"
#include "runtime/interpreter/delegate.h"
#include "runtime/ops/strided_loop.h"

namespace pare::hexagon {

// The DSP has 32-bit addresses, and shares them with its operating system.
inline constexpr int64_t kLargestTensorBytes = int64_t{1} << 28;
inline constexpr int64_t kLargestProgramBytes = int64_t{1} << 30;

// What the DSP adds to stored values of this type. Between bytes, adding 128 is the same as
// flipping the top bit.
constexpr int32_t dsp_offset(DataType type) { return type == DataType::kInt8 ? 128 : 0; }
// Copies bytes of a tensor to or from the DSP's form.
void convert_bytes(DataType type, const void* from, void* to, size_t count);

constexpr int64_t round_up(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

// All that the DSP needs to run one partition.
struct Program {
  std::vector<uint8_t> plan;
  std::array<size_t, kSpaceCount> space_bytes{};
  Table instructions{};
  // The instructions of each node. A node that only renames its input has none.
  std::vector<Table> node_instructions;
  // For reports.
  std::vector<std::string_view> node_kernels;
  // For each of the partition's inputs and outputs, where it lies in its space.
  std::vector<size_t> input_offsets;
  std::vector<size_t> output_offsets;
};

// A byte in memory that is not laid out yet.
struct Place {
  int block;
  int64_t offset = 0;

  Place operator+(int64_t bytes) const { return {block, offset + bytes}; }
};

// Bytes reached from a place by one step for each axis.
struct View {
  Place place;
  Strides steps;
};

// An instruction whose grid may have any number of axes.
struct Sweep {
  Opcode opcode;
  std::vector<int64_t> counts;
  int64_t length = 1;
  // The output, then the inputs.
  std::vector<View> views;
  Instruction::Parameters with{};
};

class ProgramBuilder {
 public:
  ProgramBuilder(const GraphView& graph, const Partition& partition);

  const GraphView& graph() const { return graph_; }

  // Tensors are dense, and start at a multiple of 64 bytes.
  Place place_of(TensorId tensor);
  // Lets `tensor` be the bytes at `place`, unless it has a place already. Returns whether it did.
  bool try_alias(TensorId tensor, Place place) { return places_.emplace(tensor, place).second; }
  Place temporary(int64_t bytes);

  template <typename Container>
  Table add_table(const Container& entries) {
    return add_bytes(std::as_bytes(std::span(entries)));
  }
  // The grid must have kGridAxes axes, which are kept as they are.
  void add_instruction(const Sweep& sweep);
  // For the node that is being added. The last name counts.
  void name_kernel(std::string_view name) { kernel_ = name; }
  // Credits the instructions so far to the next node.
  void end_node();

  Program finish() &&;

 private:
  struct Block {
    Space space;
    size_t offset;
    // Counts instructions. Only scratch memory needs it.
    Lifetime lifetime;
  };

  Table add_bytes(std::span<const std::byte> bytes);
  Place add_block(Space space, size_t offset, size_t bytes);
  std::vector<size_t> place_in_row(Space space, const std::vector<TensorId>& tensors);
  void lay_out_scratch();

  const GraphView& graph_;
  Program program_;
  std::vector<Block> blocks_;
  std::unordered_map<TensorId, Place> places_;
  // Until `finish`, operands' offsets count from the start of these blocks.
  std::vector<Instruction> instructions_;
  std::vector<std::vector<int>> operand_blocks_;
  std::vector<size_t> node_ends_;
  std::string_view kernel_;
};

}  // namespace pare::hexagon
