// The FastRPC entry point.
#include "runtime/delegates/hexagon/dsp/check.h"
#include "runtime/delegates/hexagon/dsp/kernels.h"

// The only imports, from the DSP's operating system. Where it lacks them, it shares HVX by itself.
extern "C" {
__attribute__((weak, visibility("default"))) int qurt_hvx_lock(int mode);
__attribute__((weak, visibility("default"))) int qurt_hvx_unlock();
}

namespace pare::hexagon {
namespace {

constexpr int kWideVectorMode = 1;

void run_plane(const Job& job) {
  switch (job.opcode) {
    case Opcode::kFill:
      return run_fill(job);
    case Opcode::kCopy:
      return run_copy(job);
    case Opcode::kLookup:
      return run_lookup(job);
    case Opcode::kMatrix:
      return run_matrix(job);
    case Opcode::kPixelMatrix:
    case Opcode::kWidePixelMatrix:
      return run_pixel_matrix(job);
    case Opcode::kSparseMatrix:
      return run_sparse_matrix(job);
    case Opcode::kDepthwise:
      return run_depthwise(job);
    case Opcode::kMaxPool:
      return run_max_pool(job);
    case Opcode::kAveragePool:
    case Opcode::kSumPool:
      return run_summing_pool(job);
    case Opcode::kAdd:
    case Opcode::kSubtract:
    case Opcode::kSquaredDifference:
      return run_common_scale(job);
    case Opcode::kMultiply:
    case Opcode::kPrelu:
      return run_product(job);
    case Opcode::kMinimum:
    case Opcode::kMaximum:
      return run_extreme(job);
    case Opcode::kResizeNearest:
      return run_resize_nearest(job);
    case Opcode::kResizeBilinear:
      return run_resize_bilinear(job);
    case Opcode::kSoftmax:
      return run_softmax(job);
    case Opcode::kNormalize:
      return run_normalize(job);
    case Opcode::kArgMax:
    case Opcode::kArgMin:
      return run_search(job);
  }
}

// An operand that the kernel does not use is unchecked, and may name any space.
template <typename Byte>
Cursor<Byte> locate(const Operand& operand, const Spaces& spaces, int32_t plane) {
  auto* space = static_cast<Byte*>(spaces[operand.space % kSpaceCount].data);
  return {space + operand.offset + plane * operand.steps[0], operand.steps[1], operand.steps[2]};
}

void execute(const Instruction& instruction, const Spaces& spaces) {
  for (int32_t plane = 0; plane < instruction.counts[0]; ++plane) {
    run_plane({instruction.opcode, instruction.counts[1], instruction.counts[2], instruction.length,
               locate<uint8_t>(instruction.output, spaces, plane),
               locate<const uint8_t>(instruction.inputs[0], spaces, plane),
               locate<const uint8_t>(instruction.inputs[1], spaces, plane), instruction.with,
               static_cast<const uint8_t*>(spaces[kPlan].data)});
  }
}

bool is_aligned(const fastrpc::Buffer& buffer, size_t alignment) {
  return buffer.data &&
         ((reinterpret_cast<uintptr_t>(buffer.data) | buffer.size) & (alignment - 1)) == 0;
}

int run(const fastrpc::Argument* arguments) {
  const fastrpc::Buffer& header = arguments[0].buffer;
  if (header.size < sizeof(Request) || !is_aligned(header, alignof(Request)))
    return fastrpc::kBadParameter;
  const Request request = *static_cast<const Request*>(header.data);
  if (request.version != kPlanVersion) return kWrongVersion;

  Spaces spaces;
  for (uint32_t space = 0; space < kSpaceCount; ++space) {
    spaces[space] = arguments[1 + space].buffer;
    if (!is_aligned(spaces[space], kVectorBytes)) return fastrpc::kBadParameter;
  }
  const Table list = request.instructions;
  if (list.bytes % sizeof(Instruction) != 0 || !is_in_plan(list, alignof(Instruction), spaces))
    return kBadPlan;
  const auto* instructions = reinterpret_cast<const Instruction*>(
      static_cast<const uint8_t*>(spaces[kPlan].data) + list.offset);
  const uint32_t count = list.bytes / sizeof(Instruction);
  for (uint32_t i = 0; i < count; ++i) {
    if (!is_safe(instructions[i], spaces)) return kBadPlan;
  }

  if (qurt_hvx_lock && qurt_hvx_lock(kWideVectorMode) != 0) return kNoVectorUnit;
  for (uint32_t i = 0; i < count; ++i) execute(instructions[i], spaces);
  if (qurt_hvx_unlock) qurt_hvx_unlock();
  return fastrpc::kSuccess;
}

}  // namespace

extern "C" __attribute__((visibility("default"))) int pare_skel_handle_invoke(
    uint64_t /*handle*/, uint32_t scalars, fastrpc::Argument* arguments) {
  switch (scalars) {
    case fastrpc::kOpen.scalars():
      arguments[fastrpc::kOpen.inputs].handle = 1;  // there is no state for a handle to name
      return fastrpc::kSuccess;
    case fastrpc::kClose.scalars():
      return fastrpc::kSuccess;
    case kRun.scalars():
      return run(arguments);
    default:
      return fastrpc::kUnsupported;
  }
}

}  // namespace pare::hexagon
