#include "runtime/delegates/hexagon/lowering/program.h"

#include <algorithm>
#include <numeric>

namespace pare::hexagon {
namespace {

Operand& operand_of(Instruction& instruction, size_t index) {
  return index == 0 ? instruction.output : instruction.inputs[index - 1];
}

void require_room(int64_t bytes) {
  require(bytes <= kLargestProgramBytes,
          "it needs over {} MiB of memory on the DSP. Use smaller inputs, or another backend",
          kLargestProgramBytes >> 20);
}

}  // namespace

void convert_bytes(DataType type, const void* from, void* to, size_t count) {
  const auto flip = static_cast<uint8_t>(dsp_offset(type));
  if (flip == 0) return copy_bytes(to, from, count);
  const auto* bytes = static_cast<const uint8_t*>(from);
  std::transform(bytes, bytes + count, static_cast<uint8_t*>(to),
                 [=](uint8_t byte) { return byte ^ flip; });
}

ProgramBuilder::ProgramBuilder(const GraphView& graph, const Partition& partition) : graph_(graph) {
  program_.input_offsets = place_in_row(kInputs, partition.inputs);
  program_.output_offsets = place_in_row(kOutputs, partition.outputs);
}

std::vector<size_t> ProgramBuilder::place_in_row(Space space,
                                                 const std::vector<TensorId>& tensors) {
  std::vector<size_t> offsets;
  size_t& end = program_.space_bytes[space];
  for (const TensorId tensor : tensors) {
    const size_t bytes = graph_.value(tensor).bytes();
    places_.emplace(tensor, add_block(space, offsets.emplace_back(end), bytes));
    end += round_up(bytes, kVectorBytes);
  }
  return offsets;
}

Place ProgramBuilder::add_block(Space space, size_t offset, size_t bytes) {
  const int now = static_cast<int>(instructions_.size());
  blocks_.push_back(
      {space, offset, {static_cast<size_t>(round_up(bytes, kVectorBytes)), now, now}});
  return {static_cast<int>(blocks_.size()) - 1};
}

Place ProgramBuilder::temporary(int64_t bytes) {
  require_room(bytes);
  return add_block(kScratch, 0, bytes);
}

Place ProgramBuilder::place_of(TensorId tensor) {
  if (const auto found = places_.find(tensor); found != places_.end()) return found->second;
  const Value& value = graph_.value(tensor);
  if (!graph_.is_constant(tensor)) return places_[tensor] = temporary(value.bytes());
  std::vector<uint8_t> bytes(value.bytes());
  convert_bytes(value.type, graph_.constant(tensor).data.data(), bytes.data(), bytes.size());
  return places_[tensor] = add_block(kPlan, add_table(bytes).offset, bytes.size());
}

Table ProgramBuilder::add_bytes(std::span<const std::byte> bytes) {
  std::vector<uint8_t>& plan = program_.plan;
  const size_t offset = plan.size();
  require_room(offset + bytes.size());
  plan.resize(round_up(offset + bytes.size(), kVectorBytes));
  copy_bytes(plan.data() + offset, bytes.data(), bytes.size());
  return {static_cast<uint32_t>(offset), static_cast<uint32_t>(bytes.size())};
}

void ProgramBuilder::add_instruction(const Sweep& sweep) {
  Instruction instruction{
      .opcode = sweep.opcode, .length = static_cast<int32_t>(sweep.length), .with = sweep.with};
  std::ranges::copy(sweep.counts, instruction.counts);
  std::vector<int>& blocks = operand_blocks_.emplace_back();
  for (const auto& [place, steps] : sweep.views) {
    Operand& operand = operand_of(instruction, blocks.size());
    operand = {blocks_[place.block].space, static_cast<uint32_t>(place.offset)};
    std::ranges::copy(steps, operand.steps);
    blocks.push_back(place.block);
    blocks_[place.block].lifetime.last = static_cast<int>(instructions_.size());
  }
  instructions_.push_back(instruction);
}

void ProgramBuilder::end_node() {
  node_ends_.push_back(instructions_.size());
  program_.node_kernels.push_back(kernel_);
}

void ProgramBuilder::lay_out_scratch() {
  std::vector<Lifetime> lifetimes;
  for (const Block& block : blocks_) {
    if (block.space == kScratch) lifetimes.push_back(block.lifetime);
  }
  const ArenaPlan arena = plan_arena(lifetimes);
  auto offset = arena.offsets.begin();
  for (Block& block : blocks_) {
    if (block.space == kScratch) block.offset = *offset++;
  }
  program_.space_bytes[kScratch] = arena.bytes;
}

Program ProgramBuilder::finish() && {
  lay_out_scratch();
  for (size_t i = 0; i < instructions_.size(); ++i) {
    for (size_t operand = 0; operand < operand_blocks_[i].size(); ++operand)
      operand_of(instructions_[i], operand).offset += blocks_[operand_blocks_[i][operand]].offset;
  }
  program_.instructions = add_table(instructions_);
  uint32_t offset = program_.instructions.offset;
  for (const size_t count : node_ends_) {
    const auto end =
        static_cast<uint32_t>(program_.instructions.offset + count * sizeof(Instruction));
    program_.node_instructions.push_back({offset, end - offset});
    offset = end;
  }
  std::array<size_t, kSpaceCount>& sizes = program_.space_bytes;
  sizes[kPlan] = program_.plan.size();
  for (size_t& size : sizes) size = round_up(size, kVectorBytes) + kVectorBytes;
  require_room(static_cast<int64_t>(std::accumulate(sizes.begin(), sizes.end(), size_t{0})));
  return std::move(program_);
}

}  // namespace pare::hexagon
