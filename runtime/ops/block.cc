// SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND, which move each position of a block to its own batch.
#include <algorithm>

#include "runtime/ops/registry.h"
#include "runtime/ops/strided_loop.h"

namespace pare {
namespace {

bool is_to_batch(const OpContext& context) { return context.node->op == Op::SPACE_TO_BATCH_ND; }

void infer_blocks(const OpContext& context) {
  Shape shape = context.in().shape;
  const Shape block = context.shape_operand(1);
  const Shape margins = context.shape_operand(2);  // padding one way, and cropping the other
  const int64_t area = element_count(block);
  require(area > 0 && block.size() < shape.size() && margins.size() == 2 * block.size(),
          "it needs a constant block shape, and two margins for each of its axes");
  const auto divide = [](int64_t size, int64_t divisor) {
    require(size % divisor == 0, "a dimension of {} does not divide by {}", size, divisor);
    return size / divisor;
  };
  if (shape[0] != kDynamic)
    shape[0] = to_dimension(is_to_batch(context) ? shape[0] * area : divide(shape[0], area));
  for (size_t i = 0; i < block.size(); ++i) {
    int32_t& size = shape[i + 1];
    const int64_t margin = int64_t{margins[2 * i]} + margins[2 * i + 1];
    if (std::min({size, margins[2 * i], margins[2 * i + 1]}) == kDynamic) {
      size = kDynamic;
    } else {
      size = to_dimension(is_to_batch(context) ? divide(size + margin, block[i])
                                               : int64_t{size} * block[i] - margin);
    }
  }
  context.set_output(context.in().type, shape);
}

// One strided copy for each position in the block.
Kernel prepare_blocks(const OpContext& context) {
  const bool to_batch = is_to_batch(context);
  const Shape& space = to_batch ? context.in().shape : context.out().shape;
  const Shape& batch = to_batch ? context.out().shape : context.in().shape;
  const Shape block = context.shape_operand(1);
  const Shape margins = context.shape_operand(2);
  const Strides block_strides = strides_of(block);
  constexpr int64_t kLargestBlock = 1 << 16;
  require(element_count(block) <= kLargestBlock, "its block is too large");
  std::vector<StridedCopy> copies;
  for (int64_t position = 0; position < element_count(block); ++position) {
    Shape region = space;
    StridedCopy::View in_space{strides_of(space)};
    StridedCopy::View in_batch{strides_of(batch)};
    in_batch.offset = position * space[0] * in_batch.strides[0];
    for (size_t i = 0; i < block.size(); ++i) {
      const int64_t start = position / block_strides[i] % block[i] - margins[2 * i];
      const int64_t skipped = (std::max<int64_t>(-start, 0) + block[i] - 1) / block[i];
      const int64_t first = start + skipped * block[i];
      region[i + 1] =
          to_dimension((std::max<int64_t>(space[i + 1] - first, 0) + block[i] - 1) / block[i]);
      in_space.offset += first * in_space.strides[i + 1];
      in_space.strides[i + 1] *= block[i];
      in_batch.offset += skipped * in_batch.strides[i + 1];
    }
    copies.emplace_back(region, size_of(context.in().type), to_batch ? in_space : in_batch,
                        to_batch ? in_batch : in_space);
  }
  return [&x = context.in(), &y = context.out(), to_batch, copies] {
    if (to_batch) fill_with_zero(y);
    for (const StridedCopy& copy : copies) copy(x.data, y.data);
  };
}

}  // namespace

std::vector<OpDef> block_ops() {
  return {
      {Op::SPACE_TO_BATCH_ND, infer_blocks, prepare_blocks, operands(1, 2)},
      {Op::BATCH_TO_SPACE_ND, infer_blocks, prepare_blocks, operands(1, 2)},
  };
}

}  // namespace pare
